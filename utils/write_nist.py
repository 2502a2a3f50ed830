#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Write calibrated log-likelihood ratios (exp/NAME/metrics/SYSTEM/llrs) as a NIST results file.

sre04 and sre08 decide at the threshold that the costs imply; sre16 has no decision column.
"""

from pathlib import Path

from dfasv.errors import UserError
from dfasv.formats.datadir import DataDir
from dfasv.formats.files import replacing
from dfasv.formats.trials import read_scores, read_trials
from dfasv.maths.metrics import CostOptions
from dfasv.running import conf
from dfasv.running.commands import Parser, run
from dfasv.running.score_tools import new_file, settings
from dfasv.running.stamps import STAMP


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
    trials, genders = read_trials(given.data / "trials"), DataDir(given.data / "enroll").genders
    ratios, threshold = read_scores(given.llrs, trials), settings(given, CostOptions).threshold
    if given.form != "sre16" and not genders:
        raise UserError(
            f"{given.form} needs each model's gender; add genders to the corpus, or use sre16"
        )
    with replacing(given.output) as stream:
        stream.write(b"modelid\tsegmentid\tside\tLLR\n" * (given.form == "sre16"))
        for m, t, ratio in zip(trials.model, trials.test, ratios, strict=True):
            model, test = trials.models[m], trials.tests[t]
            segment, side = (test[:-2], test[-1]) if test.endswith((":a", ":b")) else (test, "a")
            if given.form == "sre16":
                line = f"{model}\t{segment}\t{side}\t{ratio:.6f}\n"
            else:
                trial = f"{genders[model]} {model} {segment}" + f" {side}" * (given.form == "sre08")
                line = (
                    f"{given.train_type} n {given.test_type} {trial} "
                    f"{'t' if ratio > threshold else 'f'} {ratio:.6f}\n"
                )
            stream.write(line.encode())


if __name__ == "__main__":
    run(main)
