#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && exec "$python" "$0" "$@"'
"""Stage 8: calibrate and measure every fresh system, with a bootstrap over speakers.

Scores become log-likelihood ratios (metrics/SYSTEM/llrs) by a fit on another labelled experiment,
or else by cross-validation in which no trial's speakers were seen.
"""

from typing import Any

import numpy as np

from dfasv.errors import UserError
from dfasv.maths import calibration
from dfasv.maths.calibration import CalibrationOptions
from dfasv.maths.evaluation import summary
from dfasv.maths.metrics import CostOptions, Detection
from dfasv.maths.significance import BootstrapOptions, bootstrap
from dfasv.running.commands import Parser, run
from dfasv.running.layout import Experiment
from dfasv.running.measuring import borrowed_calibration, key_of, scored_systems
from dfasv.running.scorefiles import load_scores, save_scores, with_lowest
from dfasv.running.stage import Stage


def measure(
    experiment: Experiment,
    name: str,
    weights: list[float] | None,
    fitting: CalibrationOptions,
    costs: CostOptions,
    resampling: BootstrapOptions,
) -> tuple[Any, ...]:
    key, scores = key_of(experiment.trials), load_scores(experiment, name)
    is_target, heard, ratios = key.trials.is_target, ~np.isnan(scores), None
    if weights:
        ratios = calibration.apply(np.array(weights), scores[:, None])
    elif 0 < is_target[heard].sum() < heard.sum():
        known = scores[heard, None], is_target[heard]
        weights = calibration.fit(*known, fitting).tolist()  # for new recordings
        if (
            held_out := calibration.cross_validate(*known, key.speakers[:, heard], fitting)
        ) is not None:
            ratios = scores.copy()
            ratios[heard] = held_out
    rows, replicates = {}, {}
    for subset, chosen in key.subsets.items():
        detection = Detection(with_lowest(scores)[chosen], is_target[chosen])
        rows[subset] = summary(
            detection, costs, None if ratios is None else with_lowest(ratios)[chosen]
        )
        replicates[subset] = bootstrap(detection, key.speakers[:, chosen], costs, resampling)
    return weights, ratios, rows, replicates


def main() -> None:
    parser, kinds = Parser(__doc__), (CalibrationOptions, CostOptions)
    parser.add_argument(
        "--calibrate-on", metavar="NAME", help="another experiment, or none; it is remembered"
    )
    stage = Stage(8, parser, *kinds)
    experiment, arguments = stage.experiment, stage.arguments
    options = [stage.settings(kind) for kind in (*kinds, BootstrapOptions)]
    scored = scored_systems(stage.inspector)
    named = arguments.enroll or arguments.enroll_seconds or arguments.adapter or arguments.norm
    for system in stage.systems:
        if system.name in scored or named or all(scored.values()):
            stage.inspector.require(experiment.scores(system.name))

    other = arguments.calibrate_on or experiment.recall().get("calibrate_on", "none")
    if other == experiment.root.name:
        raise UserError("--calibrate-on takes another experiment; leave it out to cross-validate")
    outputs, jobs = [], []
    for name in (name for name, stale in scored.items() if not stale):
        weights = None if other == "none" else borrowed_calibration(stage.inspector, other, name)
        inputs = [experiment.data, experiment.scores(name)]
        if output := stage.begin(
            experiment.metrics(name), inputs, options, borrowed=weights and [other, weights]
        ):
            outputs.append(output)
            jobs.append((experiment, name, weights, *options))
    if arguments.calibrate_on:
        experiment.remember(calibrate_on=other)
    for i, (weights, ratios, rows, replicates) in stage.runner.unordered(measure, jobs):
        how = (
            "by cross-validation on these trials, with disjoint speakers"
            if other == "none"
            else f"on the trials of the experiment {other}"
        )
        remark = (
            f"Calibration was trained {how}."
            if ratios is not None
            else "There are too few labelled speakers to cross-validate a calibration."
        )
        outputs[i].notes.update(calibration=weights, subsets=rows, remarks=[remark])
        outputs[i].save({"bootstrap": replicates})
        if ratios is not None:
            save_scores(outputs[i], key_of(experiment.trials).trials, ratios, "llrs")
        outputs[i].finish()


if __name__ == "__main__":
    run(main)
