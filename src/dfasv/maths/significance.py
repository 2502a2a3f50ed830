"""Is a difference between two systems real? McNemar's test, and a bootstrap over speakers."""

from dataclasses import dataclass

import numpy as np

from dfasv.maths.metrics import CostOptions, Detection, eer, error_rates, min_dcf
from dfasv.settings import Options, setting


@dataclass(frozen=True)
class BootstrapOptions(Options):
    conf = "bootstrap"
    replicates: int = setting(1000, "resamplings of the speakers; 0 for no intervals", least=0)
    seed: int = setting(0, "for the resampling", least=0)


def mcnemar(only_first: int, only_second: int) -> float:
    """The exact two-sided p, from the trials that just one of the systems gets right."""
    from scipy.special import bdtr

    return min(1.0, 2 * float(bdtr(min(only_first, only_second), only_first + only_second, 0.5)))


def linked_speakers(model: np.ndarray, test: np.ndarray, is_target: np.ndarray) -> np.ndarray:
    """(2, N) a speaker number for each trial's model and test: target trials join them up."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # Each model and each test is a node of one graph, in which a speaker is a connected part.
    nodes = np.array([model, test + model.max() + 1])
    size = nodes.max() + 1
    links = coo_array((np.ones(is_target.sum()), tuple(nodes[:, is_target])), shape=(size, size))
    _, component = connected_components(links, directed=False)
    _, numbers = np.unique(component[nodes], return_inverse=True)
    return numbers.reshape(nodes.shape)


def bootstrap(
    detection: Detection, speakers: np.ndarray, costs: CostOptions, options: BootstrapOptions
) -> np.ndarray:
    """(replicates, 2) EER and minDCF with speakers drawn anew, NaN where a class is empty.

    The draws depend only on the seed and the speakers, so two systems' rows are paired. A target
    trial counts as often as its speaker is drawn, a nontarget as the product of its two.
    """
    from scipy.sparse import csr_array

    count = speakers.max() + 1
    is_target = detection.is_target
    # Trials between the same two speakers always weigh the same. So they are counted once, in a
    # (score bins, pairs of speakers) table for the targets and one for the nontargets.
    codes = speakers[0].astype(np.int64) * count + speakers[1]
    pairs, pair = np.unique(codes, return_inverse=True)
    first, second = np.divmod(pairs, count)
    shape = detection.size, len(pairs)
    by_class = [
        csr_array((np.ones(rows.sum()), (detection.bins[rows], pair[rows])), shape)
        for rows in (is_target, ~is_target)
    ]
    present = np.unique(speakers)
    random = np.random.default_rng(options.seed)
    results = np.full((options.replicates, 2), np.nan)
    for replicate in results:
        drawn = np.bincount(random.choice(present, len(present)), minlength=count).astype(float)
        weights = drawn[first] * np.where(first == second, 1, drawn[second])
        targets, others = (matrix @ weights for matrix in by_class)
        if targets.any() and others.any():
            rates = error_rates(targets, others)
            replicate[:] = eer(*rates), min_dcf(*rates, costs)
    return results


def interval(replicates: np.ndarray) -> np.ndarray:
    """(2, columns) the 95% percentile interval.

    It is NaN unless the replicates vary: trials without any error do not show that there are none.
    """
    usable = replicates[~np.isnan(replicates).any(axis=1)]
    if not len(usable):
        return np.full((2, replicates.shape[1]), np.nan)
    varies = np.ptp(usable, axis=0) != 0
    return np.where(varies, np.percentile(usable, [2.5, 97.5], axis=0), np.nan)


def joint_intervals(differences: np.ndarray) -> np.ndarray:
    """(2, comparisons) intervals that hold all at once, from (replicates, comparisons).

    Of many systems that are equally good, one will look better by luck. So each interval is widened
    until, in 95% of the replicates, no comparison at all strays so far (the max-t method of
    Westfall and Young, 1993). Systems that err alike cost little, and one comparison costs nothing.
    """
    ends = interval(differences)
    varied = ~np.isnan(ends[0])
    if not varied.any():
        return ends
    usable = differences[~np.isnan(differences).any(axis=1)][:, varied]
    centre = np.median(usable, axis=0)
    strays = np.abs(usable - centre) / usable.std(axis=0)
    alone = np.quantile(strays, 0.95, axis=0)
    together = np.quantile(strays.max(axis=1), 0.95)
    widening = np.divide(together, alone, out=np.ones(len(alone)), where=alone > 0)
    ends[:, varied] = centre + widening * (ends[:, varied] - centre)
    return ends
