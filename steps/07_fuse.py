#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 7, for local/best.sh: the system `best`, the plain average of the variants' scores.

It needs no labels. utils/fuse.py learns weights from a labelled list instead.
"""

from dataclasses import replace

import numpy as np

from dfasv.formats.trials import read_trials
from dfasv.running.commands import Parser, listed, run
from dfasv.running.layout import System
from dfasv.running.scorefiles import load_scores, save_scores
from dfasv.running.stage import Stage


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument("--members", required=True, type=listed(str), help="variants, as in a,b,c")
    stage = Stage(7, parser)
    experiment = stage.experiment
    for system in (s for s in stage.systems if s.norm):
        method = System(system.enroll).name
        fused = System("best" if method == "map" else f"best-{method}", system.seconds)
        members = [replace(system, variant=variant).name for variant in stage.arguments.members]
        inputs = [experiment.trials, *map(experiment.scores, members)]
        folder = experiment.scores(fused.name)
        if output := stage.begin(folder, inputs, members=members, fused=vars(fused)):
            scores = np.mean([load_scores(experiment, member) for member in members], axis=0)
            save_scores(output, read_trials(experiment.trials), scores)
            output.finish()


if __name__ == "__main__":
    run(main)
