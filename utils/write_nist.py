#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Write calibrated log-likelihood ratios (exp/NAME/metrics/SYSTEM/llrs) as a NIST results file.

sre04 and sre08 decide at the threshold that the experiment's costs imply. sre16 suits 2016 and
every later year: it repeats the trial list's own header and fields, and adds the ratio.
"""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dfasv.cli.score_tools import new_file
from dfasv.commands import Parser, run
from dfasv.errors import UserError
from dfasv.formats.corpora.nist import OWN_LIST
from dfasv.formats.datadir import DataDir
from dfasv.formats.files import replacing
from dfasv.formats.tables import read_lines
from dfasv.formats.trials import Trials, read_scores, read_trials
from dfasv.maths.metrics import CostOptions
from dfasv.pipeline import conf
from dfasv.pipeline.experiment import Experiment
from dfasv.pipeline.stamps import STAMP


def named_trials(trials: Trials) -> Iterator[tuple[str, str, str]]:
    """Each trial's model, segment and side."""
    for model_number, test_number in zip(trials.model, trials.test, strict=True):
        model, test = trials.models[model_number], trials.tests[test_number]
        if test.endswith((":a", ":b")):
            yield model, test[:-2], test[-1]
        else:
            yield model, test, "a"


def lines_since_2016(data: Path, trials: Trials, ratios: np.ndarray) -> Iterator[str]:
    if (data / OWN_LIST).exists():
        header, *listed = (line for _, line in read_lines(data / OWN_LIST))
    else:
        header = "modelid\tsegmentid\tside"
        listed = ["\t".join(trial) for trial in named_trials(trials)]
    if len(listed) != len(trials):
        raise UserError(f"{data / OWN_LIST} does not fit {trials.source}; run stage 1 again")
    yield f"{header}\tLLR"
    for fields, ratio in zip(listed, ratios, strict=True):
        yield f"{fields}\t{ratio:.6f}"


def lines_with_decisions(given: Namespace, trials: Trials, ratios: np.ndarray) -> Iterator[str]:
    genders = DataDir(given.data / "enroll").genders
    threshold = costs_of(given).threshold
    if not genders.keys() >= set(trials.models):
        raise UserError(
            f"{given.form} needs each model's gender; add genders to the corpus, or use sre16"
        )
    for (model, segment, side), ratio in zip(named_trials(trials), ratios, strict=True):
        test = f"{segment} {side}" if given.form == "sre08" else segment
        decision = "t" if ratio > threshold else "f"
        kind = f"{given.train_type} n {given.test_type}"
        yield f"{kind} {genders[model]} {model} {test} {decision} {ratio:.6f}"


def costs_of(given: Namespace) -> CostOptions:
    """The experiment's own costs, so that a remembered --conf counts."""
    data = given.data.resolve()
    folders = [*given.llrs.resolve().parents, data.parent.parent / "exp" / data.name]
    roots = [folder for folder in folders if (folder / "experiment.json").exists()]
    experiment = Experiment.at(roots[0]) if roots else None
    return conf.resolve(CostOptions, experiment, conf.given_flags(given, CostOptions.conf))


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument("data", type=Path, help="data/NAME")
    parser.add_argument("llrs", type=Path)
    parser.add_argument("output", type=new_file)
    parser.add_argument("--form", choices=("sre04", "sre08", "sre16"), required=True)
    parser.add_argument(
        "--train-type", default="1side", help="the training condition (default: 1side)"
    )
    parser.add_argument("--test-type", default="1side", help="the test condition (default: 1side)")
    conf.add_flags(parser, CostOptions)
    given = parser.parse()
    if given.llrs.name == "scores" and (given.llrs.parent / STAMP).exists():
        raise UserError(f"{given.llrs} is not calibrated; give exp/NAME/metrics/SYSTEM/llrs")
    trials = read_trials(given.data / "trials")
    ratios = read_scores(given.llrs, trials)
    if given.form == "sre16":
        lines = lines_since_2016(given.data, trials, ratios)
    else:
        lines = lines_with_decisions(given, trials, ratios)
    with replacing(given.output) as stream:
        stream.writelines(f"{line}\n".encode() for line in lines)


if __name__ == "__main__":
    run(main)
