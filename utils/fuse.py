#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && exec "$python" "$0" "$@"'
"""Fuse score files into calibrated log-likelihood ratios; with one file, just calibrate it.

With --train, the weights come from another labelled list. Without, the trials' own labels are
used by cross-validation with disjoint speakers, which suits reporting only.
"""

from pathlib import Path

import numpy as np

from dfasv.errors import UserError
from dfasv.formats.trials import Trials, read_key, read_scores, read_trials, write_trials
from dfasv.maths import calibration
from dfasv.maths.calibration import CalibrationOptions
from dfasv.running import conf
from dfasv.running.commands import Parser, run
from dfasv.running.score_tools import new_file, settings, speakers_of


def columns(paths: list[Path], trials: Trials) -> np.ndarray:
    return np.column_stack([read_scores(path, trials) for path in paths])


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument("trials", type=Path)
    parser.add_argument("scores", type=Path, nargs="+")
    parser.add_argument("output", type=new_file)
    parser.add_argument(
        "--train",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="a key, then each system's scores on it",
    )
    conf.add_flags(parser, CalibrationOptions)
    given = parser.parse()
    options = settings(given, CalibrationOptions)
    trials = (read_trials if given.train else read_key)(given.trials)
    scores, ratios = columns(given.scores, trials), None
    if given.train:
        if len(given.train) != 1 + len(given.scores):
            raise UserError(
                "--train takes a key and one score file for each system, in the same order"
            )
        key = read_key(given.train[0])
        taught = {(key.models[m], key.tests[t]) for m, t in zip(key.model, key.test, strict=True)}
        if any(
            (trials.models[m], trials.tests[t]) in taught
            for m, t in zip(trials.model, trials.test, strict=True)
        ):
            raise UserError(
                f"{given.train[0]} shares trials with {given.trials}; train on another list, or "
                "leave out --train"
            )
        weights = calibration.fit(columns(given.train[1:], key), key.is_target, options)
        ratios = calibration.apply(weights, scores)
        print("trained on another list; weights, offset and floor:", *weights.round(4))
    elif (
        ratios := calibration.cross_validate(scores, trials.is_target, speakers_of(trials), options)
    ) is not None:
        print("trained by cross-validation on these trials, with disjoint speakers")
    else:
        raise UserError(f"{given.trials}: too few speakers to cross-validate; give --train")
    write_trials(given.output, trials, ratios)


if __name__ == "__main__":
    run(main)
