"""One system's row of a results table."""

import math

import numpy as np

from dfasv.maths.metrics import CostOptions, Detection, eer, min_dcf
from dfasv.maths.significance import interval, mcnemar


def summary(
    detection: Detection, costs: CostOptions, ratios: np.ndarray | None
) -> dict[str, float]:
    """`ratios` are the trials' calibrated log-likelihood ratios, if there are any."""
    is_target = detection.is_target
    cost = min_dcf(*detection.rates, costs)
    actual, bits = np.nan, np.nan
    if ratios is not None:
        accepted = ratios > costs.threshold
        actual = float(costs.cost(1 - accepted[is_target].mean(), accepted[~is_target].mean()))
        bits = cllr(ratios, is_target)
    return {
        "eer": eer(*detection.rates),
        "min_dcf": cost,
        "min_dcf_norm": cost / min(costs.weights),
        "act_dcf": actual,
        "cllr": bits,
        "min_cllr": detection.min_cllr(),
        "targets": int(is_target.sum()),
        "nontargets": int((~is_target).sum()),
    }


def cllr(ratios: np.ndarray, is_target: np.ndarray) -> float:
    """The Cllr in bits, from log-likelihood ratios in natural logarithms."""
    nats = np.logaddexp(0, -ratios[is_target]).mean() + np.logaddexp(0, ratios[~is_target]).mean()
    return float(nats / np.log(4))


def operating_point(detection: Detection, false_accepts: float) -> tuple[float, float]:
    """A threshold that at most this share of nontargets is above, and the least miss rate then.

    It lies halfway between two distinct scores, so that rounding it changes no decision.
    """
    others = detection.scores[~detection.is_target]
    allowed = math.floor(false_accepts * len(others) + 1e-9)
    place = len(others) - 1 - allowed
    rejected = np.partition(others, place)[place]
    above = detection.scores[detection.scores > rejected]
    threshold = (rejected + above.min()) / 2 if len(above) else rejected
    return float(threshold), float(np.mean(detection.scores[detection.is_target] <= rejected))


def intervals(replicates: np.ndarray, suffix: str = "") -> dict[str, float]:
    """95% intervals from a bootstrap, or from the difference of two paired ones."""
    ends = interval(replicates)
    return {
        f"{metric}{suffix}_{end}": float(ends[i, j])
        for j, metric in enumerate(("eer", "min_dcf"))
        for i, end in enumerate(("low", "high"))
    }


def agreement(first: Detection, second: Detection, costs: CostOptions) -> list[dict[str, object]]:
    """Table 2 of the DFA paper: who is right on which trials, each at its minDCF threshold."""
    is_target = first.is_target
    first_right = first.accepted(costs) == is_target
    second_right = second.accepted(costs) == is_target
    cases = {
        "both_right": first_right & second_right,
        "only_first": first_right & ~second_right,
        "only_second": ~first_right & second_right,
        "both_wrong": ~first_right & ~second_right,
    }
    subsets = {"target": is_target, "nontarget": ~is_target, "all": np.ones_like(is_target)}
    rows = []
    for name, chosen in subsets.items():
        counts = {case: int(np.count_nonzero(trials & chosen)) for case, trials in cases.items()}
        p = mcnemar(counts["only_first"], counts["only_second"])
        rows.append({"trials": name, **counts, "mcnemar_p": p})
    return rows
