#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

EER, minDCF and minCllr of any score file ('model test score') against a key.

Scores are joined to the key by id. A trial without a score is an error.
"""

from pathlib import Path

from dfasv.cli.score_tools import (
    add_bootstrap,
    add_columns,
    print_rows,
    read_detections,
    replicates,
    settings,
)
from dfasv.commands import Parser, run
from dfasv.maths.evaluation import intervals, summary
from dfasv.maths.metrics import CostOptions
from dfasv.pipeline import conf


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument("key", type=Path, help="'model test target|nontarget'")
    parser.add_argument("scores", type=Path)
    parser.add_argument("--llr", action="store_true", help="calibrated: add actual DCF and Cllr")
    add_columns(parser)
    add_bootstrap(parser)
    conf.add_flags(parser, CostOptions)
    given = parser.parse()
    costs = settings(given, CostOptions)
    key, [detection] = read_detections(given, given.scores)
    row = summary(detection, costs, detection.scores if given.llr else None)
    if given.bootstrap:
        row |= intervals(replicates(detection, key, costs, given.bootstrap))
    if not given.llr:
        del row["act_dcf"], row["cllr"]
    print_rows([row])


if __name__ == "__main__":
    run(main)
