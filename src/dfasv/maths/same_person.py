"""Find two speakers of a key who are probably one person, from the scores of their trials."""

from typing import NamedTuple

import numpy as np

CHANCE = 0.01  # that any pair of strangers stands out as far, if the pairs' scores were Gaussian
FEWEST_TRIALS = 2
FEWEST_PAIRS = 10  # With fewer, the pairs do not show how much strangers vary.
QUARTILE = 0.6745  # standard deviations from a Gaussian's median


class Pair(NamedTuple):
    first: int
    second: int
    trials: int
    likeness: float  # 0 is the typical nontarget trial's score, and 1 the typical target trial's


def likely_pairs(scores: np.ndarray, is_target: np.ndarray, speakers: np.ndarray) -> list[Pair]:
    """The pairs of speakers who may be one person, the likeliest first.

    `speakers` is (2, N): the model's and the test's, as numbers.
    A pair's score is the median of the nontarget trials between the two. It must lie far outside
    the scores of the other pairs, and nearer to the target trials than to the other nontargets.
    Some voices score high against everyone, so that must hold for the two's own target trials too.
    """
    from scipy.ndimage import median
    from scipy.special import ndtri

    between = ~is_target & (speakers[0] != speakers[1])
    if not between.any() or not is_target.any():
        return []
    count = speakers.max() + 1
    low, high = np.sort(speakers[:, between].astype(np.int64), axis=0)
    # Two speakers' numbers make one code, whichever of them is the model.
    codes, pair, trials = np.unique(low * count + high, return_inverse=True, return_counts=True)
    labels = np.arange(len(codes)) + 1  # SciPy numbers its groups from 1.
    typical = np.asarray(median(scores[between], labels[pair], labels))
    # Only the lower half measures the spread, as the upper half holds the pairs that we look for.
    strangers = typical if len(codes) >= FEWEST_PAIRS else scores[between]
    quartile, centre = np.quantile(strangers, [0.25, 0.5])
    deviations = -ndtri(CHANCE / len(codes))  # that a pair of strangers is unlikely to reach
    far = centre + deviations * (centre - quartile) / QUARTILE
    targets, owners = scores[is_target], speakers[0, is_target]
    gap = np.median(targets) - centre
    if gap <= 0:
        return []
    likeness = (typical - centre) / gap
    found = np.flatnonzero((likeness >= 0.5) & (typical > far) & (trials >= FEWEST_TRIALS))
    pairs = []
    for i in found[np.argsort(-likeness[found], kind="stable")]:
        first, second = divmod(int(codes[i]), int(count))
        own = targets[np.isin(owners, (first, second))]
        if len(own) and typical[i] < (centre + np.median(own)) / 2:
            continue
        pairs.append(Pair(first, second, int(trials[i]), float(likeness[i])))
    return pairs
