#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 7: score every trial, the model against its anti-model, on C Gaussians (Eqs. 1, 6).
"""

from functools import cache

import numpy as np

from dfasv.commands import Parser, run
from dfasv.formats.trials import read_trials
from dfasv.pipeline.assembly import Trained
from dfasv.pipeline.models import StoredModels
from dfasv.pipeline.output import Result
from dfasv.pipeline.scorefiles import save_scores
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.trial_blocks import Block, trial_blocks
from dfasv.pipeline.vector_store import StoredSpeech


def score_block(
    trained: Trained, stored: StoredSpeech, models: StoredModels, block: Block, number: int
) -> Result:
    system = trained.scorer
    tests = stored.segments(block.tests, block.gender)
    claimed = [models.model(name, block.gender, system) for name in block.tried]
    scores = system.score_trials(claimed, tests, list(block.tried.values()), block.gender)
    return Result({"blocks": {str(number): np.concatenate(scores)}})


def main() -> None:
    stage = Stage(7, Parser(__doc__), algorithms=["maths/scoring"])
    read = cache(read_trials)  # Several systems share a list, which may be long.
    for requested, condition in stage.tasks():
        design = requested.unnormalized
        enroll, test = condition.enroll, condition.test
        layout = stage.layout(design)
        inputs = [condition.trials, enroll.data, *layout.speech(test), layout.models(enroll)]
        if output := stage.begin_scores(design, condition, inputs):
            trained = Trained(design, output)
            trials = read(condition.trials)
            stored = stage.speech(design, test)
            models = stage.models(layout.models(enroll))
            genders = stage.speech(design, enroll).genders(trained.groups)
            blocks, rows = trial_blocks(trials, genders, stored.frame_counts())
            output.run(score_block, [(trained, stored, models, b, n) for n, b in enumerate(blocks)])
            scores = np.full(len(trials), np.nan)
            if blocks:
                scores[rows] = np.concatenate(list(output.take("blocks").values()))
            save_scores(output, trials, scores)
            output.finish()


if __name__ == "__main__":
    run(main)
