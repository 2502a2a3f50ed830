"""Error rates and costs of a list of scored trials."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dfasv.settings import Options, setting


@dataclass(frozen=True)
class CostOptions(Options):
    conf = "cost"
    c_miss: float = setting(10.0, "the cost of a miss", least=1e-9)
    c_fa: float = setting(1.0, "the cost of a false alarm", least=1e-9)
    p_target: float = setting(0.01, "the prior of a target trial", least=1e-9, most=1 - 1e-9)

    @property
    def weights(self) -> tuple[float, float]:
        return self.c_miss * self.p_target, self.c_fa * (1 - self.p_target)

    @property
    def threshold(self) -> float:
        """The log-likelihood ratio above which accepting costs less."""
        return float(np.log(self.weights[1] / self.weights[0]))

    def cost(self, misses: np.ndarray, false_alarms: np.ndarray) -> np.ndarray:
        """Eq. 31, not normalized, from the two error rates."""
        return self.weights[0] * misses + self.weights[1] * false_alarms


def has_both_kinds(is_target: np.ndarray) -> bool:
    """Whether there are target and nontarget trials, as every metric and every fit needs."""
    return bool(is_target.any() and not is_target.all())


class Detection:
    """The error rates at every threshold where they can turn. Tied scores stay together.

    Each distinct target score is a bin, and so is each gap between them. Trials in a bin can be
    merged without changing the EER, the minDCF, the minCllr or the DET curve.
    """

    def __init__(self, scores: np.ndarray, is_target: np.ndarray) -> None:
        self.scores, self.is_target = scores, is_target
        self.levels = np.unique(scores[is_target])
        order = np.argsort(scores)  # A search for sorted values stays in the cache.
        below = np.empty(len(scores), np.int32)  # how many levels lie below each score
        below[order] = np.searchsorted(self.levels, scores[order])
        # The gaps have the even bins, and the target scores themselves the odd ones.
        next_level = np.append(self.levels, np.inf)[below]
        on_a_level = next_level == scores
        self.bins = 2 * below
        self.bins[on_a_level] += 1
        self.size = 2 * len(self.levels) + 1

    @cached_property
    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        """Targets and nontargets in each bin."""
        targets = np.bincount(self.bins[self.is_target], minlength=self.size)
        return targets, np.bincount(self.bins, minlength=self.size) - targets

    @cached_property
    def rates(self) -> tuple[np.ndarray, np.ndarray]:
        return error_rates(*self.counts)

    def accepted(self, costs: CostOptions) -> np.ndarray:
        """The decisions at the threshold of the minDCF."""
        return self.bins >= costs.cost(*self.rates).argmin()

    def rates_at(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The error rates if scores above each threshold are accepted."""
        targets = np.sort(self.scores[self.is_target])
        others = np.sort(self.scores[~self.is_target])
        misses = np.searchsorted(targets, thresholds, "right") / len(targets)
        return misses, 1 - np.searchsorted(others, thresholds, "right") / len(others)

    def min_cllr(self) -> float:
        """The Cllr after the best monotonic calibration, found by pooling adjacent violators."""
        from scipy.optimize import isotonic_regression

        targets, others = (counts / counts.sum() for counts in self.counts)
        used = targets + others > 0
        targets, others = targets[used], others[used]
        mass = targets + others
        posterior = isotonic_regression(targets / mass, weights=mass).x
        on_targets = targets[targets > 0] @ np.log2(posterior[targets > 0])
        on_others = others[others > 0] @ np.log2(1 - posterior[others > 0])
        return abs(float(on_targets + on_others)) / 2  # Neither sum of logarithms is above 0.


def error_rates(targets: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Miss and false-alarm rates from counts in rising bins, from accept-all to reject-all."""
    missed, rejected = (np.append(0, np.cumsum(counts)) for counts in (targets, others))
    return missed / missed[-1], 1 - rejected / rejected[-1]


def eer(misses: np.ndarray, false_alarms: np.ndarray) -> float:
    """The equal error rate in per cent, on the line between the two nearest operating points."""
    after = int(np.argmax(misses >= false_alarms))  # the first point past the crossing
    pair = slice(after - 1, after + 1)
    return 100 * float(np.interp(0, misses[pair] - false_alarms[pair], misses[pair]))


def min_dcf(misses: np.ndarray, false_alarms: np.ndarray, costs: CostOptions) -> float:
    return float(costs.cost(misses, false_alarms).min())
