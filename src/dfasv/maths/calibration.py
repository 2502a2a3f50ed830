"""Logistic regression from one or more systems' scores to log-likelihood ratios."""

from dataclasses import dataclass

import numpy as np

from dfasv.settings import Options, setting


@dataclass(frozen=True)
class CalibrationOptions(Options):
    conf = "calibration"
    prior: float = setting(0.3, "the weight of target trials in the fit", least=1e-4, most=0.9999)
    folds: int = setting(5, "groups of speakers in cross-validation", least=2, most=20)


def fit(scores: np.ndarray, is_target: np.ndarray, prior: float) -> np.ndarray:
    """(N, systems) -> [a weight for each system, offset], by Newton's method.

    Labels are softened as Platt did, so that a short list without errors gives finite ratios.
    """
    centre, scale = scores.mean(axis=0), scores.std(axis=0) + 1e-12
    x = np.column_stack([(scores - centre) / scale, np.ones(len(scores))])
    targets, others = is_target.sum(), (~is_target).sum()
    label = np.where(is_target, (targets + 1) / (targets + 2), 1 / (others + 2))
    weight = np.where(is_target, prior / targets, (1 - prior) / others)

    def loss(w: np.ndarray) -> float:
        odds = x @ w
        return float(weight @ (np.logaddexp(0, odds) - label * odds))

    w = np.zeros(x.shape[1])
    value = loss(w)
    for _ in range(100):
        p = 0.5 + 0.5 * np.tanh(0.5 * (x @ w))
        curvature = (x.T * (weight * p * (1 - p))) @ x
        step = np.linalg.lstsq(curvature, x.T @ (weight * (label - p)), rcond=1e-12)[0]
        while (reached := loss(w + step)) > value + 1e-12:
            step /= 2
        w, value = w + step, reached
        if np.abs(step).max() < 1e-5:
            break
    return np.append(
        w[:-1] / scale, w[-1] - w[:-1] @ (centre / scale) - np.log(prior / (1 - prior))
    )


def apply(weights: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return scores @ weights[:-1] + weights[-1]


def cross_validate(
    scores: np.ndarray, is_target: np.ndarray, speakers: np.ndarray, options: CalibrationOptions
) -> np.ndarray | None:
    """Each trial's ratio, from a fit that saw neither of its speakers in either role.

    `speakers` is (2, N): the model's and the test's. None if too few remain to fit on.
    """
    count = speakers.max() + 1
    # Dealing out the speakers in order of their target trials balances the folds.
    order = np.argsort(-np.bincount(speakers[0, is_target], minlength=count), kind="stable")
    low, high = np.sort((np.argsort(order) % options.folds)[speakers], axis=0)
    ratios = np.empty(len(scores))
    for pair in np.unique(low * options.folds + high):
        a, b = divmod(pair, options.folds)
        seen = (low != a) & (low != b) & (high != a) & (high != b)
        if is_target[seen].all() or not is_target[seen].any():
            return None
        held_out = (low == a) & (high == b)
        rows = np.flatnonzero(seen)
        ratios[held_out] = apply(
            fit(*_thinned(scores, is_target, rows), options.prior), scores[held_out]
        )
    return ratios


def _thinned(
    scores: np.ndarray, is_target: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A few weights need no more than 100,000 trials of each class."""
    classes = (rows[is_target[rows]], rows[~is_target[rows]])
    kept = np.concatenate([part[:: -(-len(part) // 100_000)] for part in classes])
    return scores[kept], is_target[kept]
