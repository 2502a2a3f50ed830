#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 8: calibrate and measure every fresh system, with a bootstrap over speakers.

Scores become log-likelihood ratios (metrics/SYSTEM/llrs) by a fit on another labelled experiment,
or else by cross-validation in which no trial's speakers were seen.
"""

from dfasv.commands import Parser, run
from dfasv.errors import UserError
from dfasv.evaluation.borrowing import borrowed_calibration
from dfasv.evaluation.measuring import key_of, measure
from dfasv.formats.files import write_json
from dfasv.maths.calibration import CalibrationOptions
from dfasv.maths.metrics import CostOptions
from dfasv.maths.significance import BootstrapOptions
from dfasv.pipeline.built import CALIBRATION
from dfasv.pipeline.options import LISTS
from dfasv.pipeline.scorefiles import save_scores
from dfasv.pipeline.stage import Stage

CROSS_VALIDATED = "Calibration is by cross-validation on these trials, with disjoint speakers."
UNCALIBRATED = "There are too few labelled speakers to cross-validate a calibration."


def require_scores(stage: Stage) -> None:
    """Stop unless the systems that were asked for have fresh scores.

    A default system that was never scored is not missed, as long as another is fresh.
    """
    given, scored = stage.arguments, stage.inspector.scored()
    named = given.sweep or any(getattr(given, option) for option in LISTS)
    none_is_fresh = not stage.inspector.fresh_systems()
    for design in stage.designs:
        if design.name in scored or named or none_is_fresh:
            stage.inspector.require(stage.experiment.scores(design.name))


def main() -> None:
    parser = Parser(__doc__)
    kinds = CalibrationOptions, CostOptions, BootstrapOptions
    parser.add_argument("--calibrate-on", metavar="NAME", help="another experiment, or none")
    stage = Stage(8, parser, *kinds, algorithms=["evaluation/measuring"])
    experiment = stage.experiment
    options = [stage.settings(kind) for kind in kinds]
    require_scores(stage)
    other = stage.arguments.calibrate_on or experiment.recall().get("calibrate_on", "none")
    if other == experiment.root.name:
        raise UserError("--calibrate-on takes another experiment; leave it out to cross-validate")

    outputs, jobs = [], []
    for condition in stage.conditions:
        for name in stage.inspector.fresh_systems(condition.name):
            borrowed = None if other == "none" else borrowed_calibration(experiment, other, name)
            scores = experiment.scores(name, condition.name)
            folder = experiment.metrics(name, condition.name)
            inputs = [condition.data, scores]
            arguments = {"borrowed": [other, borrowed.record()] if borrowed else None}
            if output := stage.begin(folder, inputs, options, arguments=arguments):
                outputs.append(output)
                version = stage.inspector.identity(condition.data)
                jobs.append((condition, version, scores, borrowed, options))
    if stage.arguments.calibrate_on:
        experiment.remember(calibrate_on=other)

    lent = f"Calibration was trained on the trials of the experiment {other}."
    for i, measured in stage.runner.unordered(measure, jobs):
        output = outputs[i]
        condition, version, _, borrowed, _ = jobs[i]
        remark = lent if borrowed else CROSS_VALIDATED
        if measured.ratios is None:
            remark = UNCALIBRATED
        else:
            save_scores(output, key_of(condition, version).trials, measured.ratios, "llrs")
        if measured.calibration:
            write_json(output.file(CALIBRATION), measured.calibration.record())
        output.notes.update(subsets=measured.rows, remarks=[remark])
        output.save({"bootstrap": measured.replicates})
        output.finish()


if __name__ == "__main__":
    run(main)
