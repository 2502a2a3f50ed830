#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Fuse score files into calibrated log-likelihood ratios; with one file, just calibrate it.

With --train, the weights come from another labelled list. Without, the trials' own labels are
used by cross-validation with disjoint speakers, which suits reporting only.
"""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dfasv.cli.score_tools import add_columns, new_file, read_score_files, settings, speakers_of
from dfasv.commands import Parser, run
from dfasv.errors import UserError
from dfasv.formats.trials import Trials, read_key, read_trials, write_trials
from dfasv.maths import calibration
from dfasv.maths.calibration import CalibrationOptions
from dfasv.pipeline import conf


def side_by_side(paths: list[Path], trials: Trials, given: Namespace) -> np.ndarray:
    return np.column_stack(read_score_files(paths, trials, given.columns))


def named_pairs(trials: Trials) -> Iterator[tuple[str, str]]:
    numbers = zip(trials.model, trials.test, strict=True)
    return ((trials.models[model], trials.tests[test]) for model, test in numbers)


def weights_from(
    given: Namespace, trials: Trials, scores: np.ndarray, options: CalibrationOptions
) -> np.ndarray:
    train = given.train
    if len(train) != 1 + scores.shape[1]:
        raise UserError("--train takes a key and one score file for each system, in the same order")
    key = read_key(train[0], given.key_columns)
    if not set(named_pairs(key)).isdisjoint(named_pairs(trials)):
        raise UserError(
            f"{train[0]} shares trials with {trials.source}; "
            "train on another list, or leave out --train"
        )
    weights = calibration.fit(side_by_side(train[1:], key, given), key.is_target, options)
    print("trained on another list; weights, offset and floor:", *weights.round(4))
    return weights


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument("trials", type=Path)
    parser.add_argument("scores", type=Path, nargs="+")
    parser.add_argument("output", type=new_file)
    meaning = "a key, then each system's scores on it"
    parser.add_argument("--train", type=Path, nargs="+", metavar="FILE", help=meaning)
    add_columns(parser)
    conf.add_flags(parser, CalibrationOptions)
    given = parser.parse()
    options = settings(given, CalibrationOptions)
    read = read_trials if given.train else read_key
    trials = read(given.trials, given.key_columns)
    scores = side_by_side(given.scores, trials, given)
    if given.train:
        ratios = calibration.apply(weights_from(given, trials, scores, options), scores)
    else:
        speakers = speakers_of(trials)
        held_out = calibration.cross_validate(scores, trials.is_target, speakers, options)
        if held_out is None:
            raise UserError(f"{given.trials}: too few speakers to cross-validate; give --train")
        print("trained by cross-validation on these trials, with disjoint speakers")
        ratios = held_out
    write_trials(given.output, trials, ratios)


if __name__ == "__main__":
    run(main)
