"""Logistic regression from one or more systems' scores to log-likelihood ratios.

A few target trials look like any impostor's, as when the speaker changes microphone. So the
likelihood ratio has a floor, which also keeps those trials from flattening the slope.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from dfasv.maths.metrics import has_both_kinds
from dfasv.settings import Options, setting

MOST_OF_A_CLASS = 100_000  # trials; a few weights need no more
MOST_ITERATIONS = 100
SMALL_GAIN = 1e-9  # The fit ends when a step lowers the loss by less than this.


@dataclass(frozen=True)
class CalibrationOptions(Options):
    conf = "calibration"
    prior: float = setting(0.5, "the weight of target trials in the fit", least=1e-4, most=0.9999)
    floor: float = setting(
        0.02, "the least likelihood ratio; 0 for a straight line", least=0, most=0.5
    )
    folds: int = setting(5, "groups of speakers in cross-validation", least=2, most=20)


class _Point(NamedTuple):
    """How well one choice of weights fits the trials."""

    loss: float
    posterior: np.ndarray  # (N,) the probability that each trial is a target
    slope: np.ndarray  # (N,) of each log-ratio in its linear score: 1, or near 0 on the floor


def _sample(is_target: np.ndarray) -> np.ndarray:
    """The rows to fit on. They are drawn at random, as every n-th row may be of one model only."""
    random = np.random.default_rng(0)
    targets = random.permutation(np.flatnonzero(is_target))[:MOST_OF_A_CLASS]
    others = random.permutation(np.flatnonzero(~is_target))[:MOST_OF_A_CLASS]
    return np.concatenate([targets, others])


def fit(
    scores: np.ndarray, is_target: np.ndarray, options: CalibrationOptions, ridge: float = 0
) -> np.ndarray:
    """(N, systems) -> [a weight for each system, offset, floor], by Gauss-Newton.

    Labels are softened as Platt did, so that a short list without errors gives finite ratios.
    `ridge` draws the weights towards 0, for inputs that are many or nearly alike.
    """
    rows = _sample(is_target)
    scores, is_target = scores[rows], is_target[rows]
    # The fit works on standardized scores, with a last column of ones for the offset.
    centre, scale = scores.mean(axis=0), scores.std(axis=0) + 1e-12
    x = np.column_stack([(scores - centre) / scale, np.ones(len(scores))])
    penalty = np.append(np.full(scores.shape[1], ridge), 0)  # The offset is free.

    prior = options.prior
    targets, others = is_target.sum(), (~is_target).sum()
    label = np.where(is_target, (targets + 1) / (targets + 2), 1 / (others + 2))
    importance = np.where(is_target, prior / targets, (1 - prior) / others)

    def point_at(w: np.ndarray) -> _Point:
        plain_ratio = np.exp(np.clip(x @ w, -300, 300))
        ratio = options.floor + plain_ratio
        odds = ratio * (prior / (1 - prior))
        cross_entropy = importance @ (np.log1p(odds) - label * np.log(odds))
        loss = cross_entropy + penalty @ w**2 / 2
        return _Point(float(loss), odds / (1 + odds), plain_ratio / ratio)

    w = np.zeros(x.shape[1])
    here = point_at(w)
    for _ in range(MOST_ITERATIONS):
        p, slope = here.posterior, here.slope
        curvature = (x.T * (importance * p * (1 - p) * slope**2)) @ x + np.diag(penalty)
        downhill = x.T @ (importance * (label - p) * slope) - penalty * w
        step = np.linalg.lstsq(curvature, downhill, rcond=1e-12)[0]
        reached = point_at(w + step)
        while reached.loss > here.loss + 1e-12:
            step /= 2
            reached = point_at(w + step)
        gain = here.loss - reached.loss
        w, here = w + step, reached
        if gain < SMALL_GAIN:
            break

    # The weights and the offset are taken back to the scores' own units.
    weights = w[:-1] / scale
    offset = w[-1] - w[:-1] @ (centre / scale)
    return np.array([*weights, offset, options.floor])


def apply(fitted: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """(N,) log(floor + exp(weights · scores + offset)), for (N, systems) and a result of `fit`."""
    weights, offset, floor = fitted[:-2], fitted[-2], fitted[-1]
    return floored(scores @ weights + offset, floor)


def floored(line: np.ndarray, floor: np.ndarray | float) -> np.ndarray:
    """log(floor + exp(line))."""
    # The floor may be 0, and a test without speech has a score of NaN.
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.logaddexp(np.log(floor), line)


def cross_validate(
    scores: np.ndarray, is_target: np.ndarray, speakers: np.ndarray, options: CalibrationOptions
) -> np.ndarray | None:
    """Each trial's ratio, from a fit that saw neither of its speakers in either role.

    `speakers` is (2, N): the model's and the test's. The result is None if some fit would be left
    without target trials or without nontarget trials.
    """
    fold_of = _deal_into_folds(speakers, is_target, options.folds)
    # A trial belongs to a pair of folds, whichever of its speakers is in which.
    low, high = np.sort(fold_of[speakers], axis=0)
    ratios = np.empty(len(scores))
    for a, b in combinations_with_replacement(range(options.folds), 2):
        held_out = (low == a) & (high == b)
        if not held_out.any():
            continue
        seen = (low != a) & (low != b) & (high != a) & (high != b)
        if not has_both_kinds(is_target[seen]):
            return None
        fitted = fit(scores[seen], is_target[seen], options)
        ratios[held_out] = apply(fitted, scores[held_out])
    return ratios


def _deal_into_folds(speakers: np.ndarray, is_target: np.ndarray, folds: int) -> np.ndarray:
    """Each speaker's fold. Dealing them out in order of their target trials balances the folds."""
    count = speakers.max() + 1
    target_trials = np.bincount(speakers[0, is_target], minlength=count)
    busiest_first = np.argsort(-target_trials, kind="stable")
    fold_of = np.empty(count, int)
    fold_of[busiest_first] = np.arange(count) % folds
    return fold_of
