"""Discriminative feedback adaptation of a speaker vector.

As in the paper, the model is tried on the speaker's own speech and on that of its cohort, and
only the samples that it gets wrong pull on it, by their squared error (Eqs. 2-5). A score is
linear in the model, so the loss is a quadratic in pieces, and each iteration solves one piece.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dfasv.maths.backends import Backend, enroll, unit
from dfasv.settings import Options, setting

MOST_HALVINGS = 20


@dataclass(frozen=True)
class FeedbackOptions(Options):
    conf = "feedback"
    vectors_per_speaker: int = setting(3, "J, the hardest vectors of each cohort speaker", least=1)
    stiffness: float = setting(0.3, "the cost of moving the model, against the errors", least=1e-4)
    positive_weight: float = setting(1.0, "of the speaker's own samples; negatives have 1", least=0)
    max_iters: int = setting(20, "the cap on iterations", least=0)


class Samples(NamedTuple):
    vectors: np.ndarray  # (N, K) the part of each test that the adapted coefficients multiply
    errors: np.ndarray  # (N,) each score less the score that the sample should reach


def positives(backend: Backend, own: np.ndarray, copies: np.ndarray) -> Samples:
    """The speaker's prepared vectors, and degraded copies of them, which are not in the model.

    A model always likes the speech that made it. So each vector is scored on a model of the
    others, and so are its copies: `copies` is (n, copies of each, K). A sample is wrong if it
    scores below the average of the originals. A single vector has only its copies to offer.
    """
    count, dim = own.shape
    if count > 1:
        others = (own.sum(axis=0) - own) / (count - 1)
        models = backend.models(others, np.full(count, count - 1))
        samples = np.concatenate([own[:, None], copies], axis=1)
    else:
        models, samples = enroll(backend, own)[None], copies
    if samples.size == 0:
        return Samples(np.empty((0, dim)), np.empty(0))
    tests = backend.tests(samples.reshape(-1, dim))
    scores = np.einsum("nw,ncw->nc", models, tests.reshape(count, -1, tests.shape[1]))
    goal = scores[:, 0].mean() if count > 1 else scores.mean()
    return Samples(tests[:, :dim], scores.ravel() - goal)


def negatives(
    backend: Backend, model: np.ndarray, cohort: Sequence[np.ndarray], usual: float, each: int
) -> Samples:
    """The hardest prepared vectors of each cohort speaker. Such a sample is wrong if it scores
    above `usual`, the average of all background speakers, which takes the place of the UBM."""
    hardest = []
    for speaker in cohort:
        tests = backend.tests(speaker)
        hardest.append(tests[np.argsort(-tests @ model, kind="stable")[:each]])
    tests = np.concatenate(hardest)
    return Samples(tests[:, : cohort[0].shape[1]], tests @ model - usual)


def feedback(
    model: np.ndarray, positive: Samples, negative: Samples, options: FeedbackOptions
) -> tuple[np.ndarray, list[tuple[float, int, int]]]:
    """The adapted model, and each iteration's loss and mis-verified positives and negatives."""
    sizes = [len(positive.errors), len(negative.errors)]
    is_negative = np.repeat([False, True], sizes)
    weights = np.repeat([options.positive_weight / max(sizes[0], 1), 1 / sizes[1]], sizes)
    # With these signs a sample's d is `start + slopes @ move`, and it is wrong if d is above 0.
    start = np.concatenate([-positive.errors, negative.errors])
    slopes = np.concatenate([-positive.vectors, negative.vectors])
    # The same stiffness should suit every back end, whatever the length of its vectors.
    stiffness = options.stiffness * np.mean(np.sum(slopes**2, axis=1))

    def loss(move: np.ndarray) -> float:
        errors = np.maximum(start + slopes @ move, 0)
        return float(weights @ errors**2 + stiffness * move @ move)

    dim = slopes.shape[1]
    move, history = np.zeros(dim), []
    for iteration in range(options.max_iters + 1):
        wrong = start + slopes @ move > 0
        value = loss(move)
        history.append((value, int(wrong[~is_negative].sum()), int(wrong[is_negative].sum())))
        if iteration == options.max_iters:
            break
        # Ridge regression on the samples that are now wrong gives Newton's step.
        weighted = slopes[wrong].T * weights[wrong]
        curvature = weighted @ slopes[wrong] + stiffness * np.eye(dim)
        step = np.linalg.solve(curvature, -weighted @ start[wrong]) - move
        for halvings in range(MOST_HALVINGS):
            moved = move + step / 2**halvings
            if loss(moved) < value:
                break
        else:
            break  # No step lowers the loss.
        move = moved

    # The model only turns, so that all speakers' scores stay on one scale.
    adapted = model.copy()
    adapted[:dim] = unit(model[:dim] + move) * np.linalg.norm(model[:dim])
    return adapted, history
