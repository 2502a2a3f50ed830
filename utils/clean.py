#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Free most of an experiment's disk space, by deleting features that can be made again.

Models, speakers, scores and the report stay, and verifying and exporting go on working. The next
./run.sh makes the features again, and trains nothing again.
"""

from dfasv.commands import Parser, run
from dfasv.pipeline.built import choose_system
from dfasv.pipeline.cleaning import clean
from dfasv.pipeline.experiment import Experiment
from dfasv.pipeline.locking import lock
from dfasv.pipeline.migration import migrate


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument("exp", help="exp/NAME")
    experiment = Experiment.at(parser.parse().exp)
    choose_system(experiment, None)  # This refuses what is not a finished experiment.
    lock(experiment.root)
    migrate(experiment)
    print(f"freed {clean(experiment) / 1e6:,.1f} MB")


if __name__ == "__main__":
    run(main)
