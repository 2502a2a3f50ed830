#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && exec "$python" "$0" "$@"'
"""Stage 7, for local/best.sh: one system as the plain average of others' normalized scores.

It needs no labels. utils/fuse.py learns weights from a labelled list instead.
"""

import numpy as np

from dfasv.formats.trials import read_trials
from dfasv.running.commands import Parser, listed, run
from dfasv.running.scorefiles import load_scores, save_scores
from dfasv.running.stage import Stage, check_name


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument("--name", required=True, help="the fused system's name")
    parser.add_argument("--members", required=True, type=listed(str), help="systems, as in a,b,c")
    stage = Stage(7, parser)
    experiment, name, members = stage.experiment, stage.arguments.name, stage.arguments.members
    check_name("--name", name)
    inputs = [experiment.trials, *map(experiment.scores, members)]
    if output := stage.begin(experiment.scores(name), inputs, members=members):
        scores = np.mean([load_scores(experiment, member) for member in members], axis=0)
        save_scores(output, read_trials(experiment.trials), scores)
        output.finish()


if __name__ == "__main__":
    run(main)
