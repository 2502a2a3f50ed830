"""Cut a trial list into jobs, so that dense lists reuse what they load and sparse ones cost only
their own trials."""

from typing import NamedTuple

import numpy as np

from dfasv.formats.trials import Trials
from dfasv.pipeline.jobs import batches, by_weight

BLOCK_MODELS, BLOCK_FRAMES = 64, 100_000


class Block(NamedTuple):
    gender: str
    tests: list[str]
    tried: dict[str, np.ndarray]  # model -> its trials, as places in `tests`


def trial_blocks(
    trials: Trials, genders: dict[str, str], counts: dict[str, int]
) -> tuple[list[Block], np.ndarray]:
    """The blocks, and the row in the list of each of their trials in turn.

    `genders` has each model's gender, and `counts` each test's frames of speech. A test without
    speech is in no block.
    """
    frames = np.array([counts[test] for test in trials.tests])
    order = np.lexsort((trials.test, trials.model))  # the rows by model, and then by test
    has_speech = frames[trials.test[order]] > 0
    order = order[has_speech]
    starts = np.searchsorted(trials.model[order], np.arange(1, len(trials.models)))
    rows_of = np.split(order, starts)
    tests_of = [trials.test[rows] for rows in rows_of]
    blocks = []
    placed = [np.empty(0, order.dtype)]
    for gender in sorted(set(genders.values())):
        own = [m for m, model in enumerate(trials.models) if genders[model] == gender]
        for models in batches(own, BLOCK_MODELS):
            needed = np.unique(np.concatenate([tests_of[m] for m in models]))
            lengths = dict(zip(needed.tolist(), frames[needed].tolist(), strict=True))
            for tests in by_weight(lengths, BLOCK_FRAMES):
                tried = {}
                numbers = np.array(tests)
                for m in models:
                    first, last = np.searchsorted(tests_of[m], [tests[0], tests[-1] + 1])
                    if first < last:
                        places = np.searchsorted(numbers, tests_of[m][first:last])
                        tried[trials.models[m]] = places
                        placed.append(rows_of[m][first:last])
                blocks.append(Block(gender, [trials.tests[t] for t in tests], tried))
    return blocks, np.concatenate(placed)
