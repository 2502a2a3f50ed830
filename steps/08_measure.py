#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 8: calibrate and measure every fresh system, with a bootstrap over speakers.

Scores become log-likelihood ratios (metrics/SYSTEM/llrs) by a fit on another labelled experiment,
or else by cross-validation in which no trial's speakers were seen.
"""

from dfasv.errors import UserError
from dfasv.maths.calibration import CalibrationOptions
from dfasv.maths.metrics import CostOptions
from dfasv.maths.significance import BootstrapOptions
from dfasv.running.commands import Parser, run
from dfasv.running.measuring import borrowed_calibration, key_of, measure, scored_systems
from dfasv.running.scorefiles import save_scores
from dfasv.running.stage import Stage

CROSS_VALIDATED = "Calibration is by cross-validation on these trials, with disjoint speakers."
UNCALIBRATED = "There are too few labelled speakers to cross-validate a calibration."


def main() -> None:
    parser, kinds = Parser(__doc__), (CalibrationOptions, CostOptions, BootstrapOptions)
    parser.add_argument("--calibrate-on", metavar="NAME", help="another experiment, or none")
    stage = Stage(8, parser, *kinds)
    experiment, given = stage.experiment, stage.arguments
    options = [stage.settings(kind) for kind in kinds]
    scored = scored_systems(stage.inspector)
    named = given.enroll or given.enroll_seconds or given.adapter or given.norm
    for system in stage.systems:  # a default system that was never scored is not missed
        if system.name in scored or named or all(scored.values()):
            stage.inspector.require(experiment.scores(system.name))

    other = given.calibrate_on or experiment.recall().get("calibrate_on", "none")
    if other == experiment.root.name:
        raise UserError("--calibrate-on takes another experiment; leave it out to cross-validate")
    outputs, jobs = [], []
    for name in (name for name, stale in scored.items() if not stale):
        weights = None if other == "none" else borrowed_calibration(stage.inspector, other, name)
        inputs = [experiment.data, experiment.scores(name)]
        borrowed = (other, weights) if weights else None
        if output := stage.begin(experiment.metrics(name), inputs, options, borrowed=borrowed):
            outputs.append(output)
            jobs.append((experiment, name, weights, options))
    if given.calibrate_on:
        experiment.remember(calibrate_on=other)

    lent = f"Calibration was trained on the trials of the experiment {other}."
    for i, (notes, replicates, ratios) in stage.runner.unordered(measure, jobs):
        remark = UNCALIBRATED if ratios is None else CROSS_VALIDATED if other == "none" else lent
        outputs[i].notes.update(notes, remarks=[remark])
        outputs[i].save({"bootstrap": replicates})
        if ratios is not None:
            save_scores(outputs[i], key_of(experiment.trials).trials, ratios, "llrs")
        outputs[i].finish()


if __name__ == "__main__":
    run(main)
