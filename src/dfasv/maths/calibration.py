"""Logistic regression from one or more systems' scores to log-likelihood ratios.

A few target trials look like any impostor's, as when the speaker changes microphone. So the
likelihood ratio has a floor, which also keeps those trials from flattening the slope.
"""

from dataclasses import dataclass

import numpy as np

from dfasv.settings import Options, setting

MOST_OF_A_CLASS = 100_000  # trials; a few weights need no more


@dataclass(frozen=True)
class CalibrationOptions(Options):
    conf = "calibration"
    prior: float = setting(0.5, "the weight of target trials in the fit", least=1e-4, most=0.9999)
    floor: float = setting(
        0.02, "the least likelihood ratio; 0 for a straight line", least=0, most=0.5
    )
    folds: int = setting(5, "groups of speakers in cross-validation", least=2, most=20)


def fit(
    scores: np.ndarray, is_target: np.ndarray, options: CalibrationOptions, ridge: float = 0
) -> np.ndarray:
    """(N, systems) -> [a weight for each system, offset, floor], by Gauss-Newton.

    Labels are softened as Platt did, so that a short list without errors gives finite ratios.
    `ridge` draws the weights towards 0, for inputs that are many or nearly alike.
    """
    classes = np.flatnonzero(is_target), np.flatnonzero(~is_target)
    random = np.random.default_rng(0)  # every n-th trial of a grid could be of one kind only
    kept = np.concatenate([random.permutation(rows)[:MOST_OF_A_CLASS] for rows in classes])
    scores, is_target, prior = scores[kept], is_target[kept], options.prior
    centre, scale = scores.mean(axis=0), scores.std(axis=0) + 1e-12
    x = np.column_stack([(scores - centre) / scale, np.ones(len(scores))])
    targets, others = is_target.sum(), (~is_target).sum()
    label = np.where(is_target, (targets + 1) / (targets + 2), 1 / (others + 2))
    weight = np.where(is_target, prior / targets, (1 - prior) / others)
    penalty = np.append(np.full(scores.shape[1], ridge), 0)

    def at(w: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The loss, the posteriors, and the slope of each log-ratio in its linear score."""
        linear = np.exp(np.clip(x @ w, -300, 300))
        odds = (options.floor + linear) * (prior / (1 - prior))
        loss = weight @ (np.log1p(odds) - label * np.log(odds)) + penalty @ w**2 / 2
        return float(loss), odds / (1 + odds), linear / (options.floor + linear)

    w = np.zeros(x.shape[1])
    value, p, slope = at(w)
    for _ in range(100):
        curvature = (x.T * (weight * p * (1 - p) * slope**2)) @ x + np.diag(penalty)
        downhill = x.T @ (weight * (label - p) * slope) - penalty * w
        step = np.linalg.lstsq(curvature, downhill, rcond=1e-12)[0]
        while (reached := at(w + step))[0] > value + 1e-12:
            step /= 2
        w, gain = w + step, value - reached[0]
        value, p, slope = reached
        if gain < 1e-9:
            break
    return np.array([*w[:-1] / scale, w[-1] - w[:-1] @ (centre / scale), options.floor])


def apply(weights: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """log(floor + exp(weights · scores + offset))."""
    with np.errstate(divide="ignore", invalid="ignore"):  # a floor of 0; a test without speech
        return np.logaddexp(np.log(weights[-1]), scores @ weights[:-2] + weights[-2])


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
        ratios[held_out] = apply(fit(scores[seen], is_target[seen], options), scores[held_out])
    return ratios
