#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Compare two score files on one key: the metrics, their difference, agreement and McNemar's test.

With --bootstrap, a difference is significant where its interval leaves out 0.
"""

from pathlib import Path

from dfasv.cli.score_tools import (
    add_bootstrap,
    add_columns,
    print_rows,
    read_detections,
    replicates,
    settings,
    speakers_of,
)
from dfasv.commands import Parser, run
from dfasv.maths.evaluation import agreement, intervals
from dfasv.maths.metrics import CostOptions, eer, min_dcf
from dfasv.pipeline import conf


def main() -> None:
    parser = Parser(__doc__)
    for name in ("key", "first", "second"):
        parser.add_argument(name, type=Path)
    add_columns(parser)
    add_bootstrap(parser)
    conf.add_flags(parser, CostOptions)
    given = parser.parse()
    costs = settings(given, CostOptions)
    key, pair = read_detections(given, given.first, given.second)
    metrics = [{"eer": eer(*each.rates), "min_dcf": min_dcf(*each.rates, costs)} for each in pair]
    metrics.append({name: metrics[1][name] - metrics[0][name] for name in metrics[0]})
    if given.bootstrap:
        speakers = speakers_of(key)
        first, second = (replicates(each, speakers, costs, given.bootstrap) for each in pair)
        for row, resampled in zip(metrics, (first, second, second - first), strict=True):
            row |= intervals(resampled)
    names = "first", "second", "difference"
    print_rows([{"system": name, **row} for name, row in zip(names, metrics, strict=True)])
    print()
    print_rows(agreement(pair[0], pair[1], costs))


if __name__ == "__main__":
    run(main)
