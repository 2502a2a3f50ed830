#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 8: results.tsv, report.html, and each figure and table as a file in report/.

Every fresh system is in it. A figure of either paper appears once its systems have been scored.
"""

from dfasv.commands import Parser, run
from dfasv.errors import UserError
from dfasv.formats.files import digest
from dfasv.pipeline.code import LIBRARY
from dfasv.pipeline.experiment import portable
from dfasv.pipeline.stage import Stage


def main() -> None:
    stage = Stage(8, Parser(__doc__))
    experiment, scored = stage.experiment, stage.inspector.scored()
    names = [name for name, stale in scored.items() if not stale]
    left_out = [f"{name} is left out: {stale.reason}." for name, stale in scored.items() if stale]
    if not names:
        raise UserError("no system has fresh scores; run ./run.sh from its first stage")
    notes = left_out + list(experiment.recall().get("remarks", {}).values())

    folder, files = experiment.root, sorted((LIBRARY / "evaluation" / "report").glob("*.*"))
    inputs = [experiment.data, *map(experiment.metrics, names)]
    # Figures and settings are in the stamps, and may change where no file does.
    stamps = digest([[s.options, s.notes] for s in stage.inspector.lineage(inputs).values()])
    if output := stage.begin(
        folder, inputs, scripts=files, arguments={"remarks": notes, "stamps": stamps}
    ):
        from dfasv.evaluation.report.writing import write_report

        output.notes["summary"] = write_report(output, stage.inspector, names, notes)
        output.finish()
    summary = (output or stage.inspector.require(folder)).notes["summary"]
    print("", summary, *left_out, f"The report is {portable(folder / 'report.html')}", sep="\n")


if __name__ == "__main__":
    run(main)
