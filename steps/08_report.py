#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 8: results.tsv, report.html, and each figure and table as a file in report/.

Every fresh system is in it. A figure of either paper appears once its systems have been scored.
"""

from typing import Any

from dfasv.commands import Parser, run
from dfasv.errors import UserError
from dfasv.evaluation.choosing import parse_choice
from dfasv.formats.files import digest
from dfasv.pipeline.code import LIBRARY
from dfasv.pipeline.experiment import MAIN, Experiment, portable
from dfasv.pipeline.inspector import Inspector
from dfasv.pipeline.stage import Stage


def fresh_systems(stage: Stage) -> tuple[dict[str, list[str]], list[str]]:
    """The systems of each condition that has any, and a sentence about each that is stale."""
    names: dict[str, list[str]] = {}
    left_out = []
    for condition in stage.conditions:
        where = "" if condition.name == MAIN else f" under {condition.name}"
        for name, stale in stage.inspector.scored(condition.name).items():
            if not stale:
                names.setdefault(condition.name, []).append(name)
            elif condition.name == MAIN or name in names.get(MAIN, []):
                left_out.append(f"{name} is left out{where}: {stale.reason}.")
    if MAIN not in names:
        raise UserError("no system has fresh scores; run ./run.sh from its first stage")
    return names, left_out


def chosen_labels(stage: Stage, names: list[str]) -> dict[str, str]:
    if stage.arguments.show is not None:
        stage.experiment.remember(show=list(parse_choice(stage.arguments.show, names).items()))
    remembered = stage.experiment.recall().get("show", [])
    return {name: label for name, label in remembered if name in names}


def split_results(experiment: Experiment) -> list[dict[str, Any]]:
    """The metrics of each system on each split of --sweep folders.seed, where they are fresh."""
    remembered = experiment.recall()
    rows = []
    for name in dict.fromkeys(remembered.get("splits", {}).values()):
        split = experiment.sibling(name)
        if split.recall().get("conf") != remembered.get("conf"):
            continue
        inspector = Inspector(split)
        for system in inspector.scored():
            if not inspector.stale(split.metrics(system)):
                measured = inspector.require(split.metrics(system)).notes["subsets"]["all"]
                rows.append({"system": system} | {m: measured[m] for m in ("eer", "min_dcf")})
    return rows


def main() -> None:
    parser = Parser(__doc__)
    meaning = "the systems in the figures and the LaTeX, as in map,best:Ours; or all"
    parser.add_argument("--show", metavar="LIST", help=meaning)
    stage = Stage(8, parser)
    experiment = stage.experiment
    names, left_out = fresh_systems(stage)
    labels = chosen_labels(stage, names[MAIN])
    splits = split_results(experiment)
    notes = left_out + list(experiment.recall().get("remarks", {}).values())

    folder = experiment.root
    files = sorted((LIBRARY / "evaluation" / "report").glob("*.*"))
    files.append(LIBRARY / "evaluation" / "plots.py")
    inputs = [experiment.data, *(experiment.metrics(s, c) for c in names for s in names[c])]
    # Figures and settings are in the stamps, and may change where no file does.
    stamps = digest([[s.options, s.notes] for s in stage.inspector.lineage(inputs).values()])
    content = {"remarks": notes, "show": list(labels.items()), "splits": splits, "stamps": stamps}
    if output := stage.begin(folder, inputs, scripts=files, arguments=content):
        from dfasv.evaluation.report.writing import write_report

        output.notes["summary"] = write_report(
            output, stage.inspector, names, labels, notes, splits
        )
        output.finish()
    summary = (output or stage.inspector.require(folder)).notes["summary"]
    print("", summary, *left_out, f"The report is {portable(folder / 'report.html')}", sep="\n")


if __name__ == "__main__":
    run(main)
