#!/usr/bin/env -S bash -c '. "${0%/*}/../path.sh" && dfasv_start "$0" "$@"'
"""Stage 7: score every trial, the model against its anti-model, on C Gaussians (Eqs. 1, 6)."""

from functools import cache

import numpy as np

from dfasv.formats.trials import read_trials
from dfasv.maths.scoring import score_pair
from dfasv.running import store
from dfasv.running.commands import Parser, run
from dfasv.running.layout import Experiment, System
from dfasv.running.output import Result
from dfasv.running.scorefiles import save_scores
from dfasv.running.stage import Stage
from dfasv.running.trial_blocks import Block, trial_blocks


def score_block(experiment: Experiment, system: System, block: Block, number: int) -> Result:
    ubm = store.ubm(experiment, block.ubm)
    tests = store.utterances(experiment, "test", block.ubm, block.tests)
    scores = [
        score_pair(tests.take(tried), ubm, *store.model_pair(experiment, system, model))
        for model, tried in block.tried.items()
    ]
    return Result({"blocks": {f"{number:08}": np.concatenate(scores)}})


def main() -> None:
    stage = Stage(7, Parser(__doc__))
    experiment = stage.experiment
    read, plan = cache(read_trials), cache(trial_blocks)
    for system in (system.unnormalized for system in stage.systems):
        data = [experiment.trials, experiment.data / "enroll"]
        inputs = [*data, *experiment.speech("test"), experiment.models(system)]
        if output := stage.begin(experiment.scores(system.name), inputs, **vars(system)):
            trials = read(experiment.trials)
            blocks, rows = plan(experiment, trials)
            jobs = [(experiment, system, block, n) for n, block in enumerate(blocks)]
            output.run(score_block, jobs, ["blocks"])
            scores, parts = np.full(len(trials), np.nan), output.folder / "blocks.scp"
            if blocks:
                scores[rows] = np.concatenate(list(store.archive(parts).values()))
            save_scores(output, trials, scores)
            output.finish()


if __name__ == "__main__":
    run(main)
