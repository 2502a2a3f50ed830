"""The figures that every experiment has: DET curves, the ranking, scores and calibration."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from dfasv.evaluation import plots
from dfasv.evaluation.report.findings import Findings
from dfasv.evaluation.report.parts import CIRCLES, METRICS, Figure
from dfasv.maths.metrics import CostOptions, Detection

MOST_CURVES, MOST_PANELS, MOST_RANKED = 6, 3, 100
FEWEST_BINS, MOST_BINS = 8, 70  # of a histogram
FEWEST_IN_A_BIN = 10  # trials of each kind, for an observed ratio
FEWEST_OBSERVED = 3  # ratios, for a curve of them
LARGEST_STEP = 0.1  # that one error may add to the normalized Bayes error


def curves(findings: Findings, names: list[str]) -> dict[str, plots.Rates]:
    return {findings.label(name): findings.detection(name).rates for name in names}


def det_figure(
    name: str,
    title: str,
    panels: dict[str, dict[str, plots.Rates]],
    costs: CostOptions,
    note: str = "",
) -> Figure:
    return Figure(name, title, CIRCLES + note, (plots.det, panels, costs), plots.labels_of(panels))


def line_figure(
    name: str, title: str, caption: str, along: plots.Axis, panels: dict[str, plots.Series]
) -> Figure:
    return Figure(name, title, caption, (plots.lines, along, panels), plots.labels_of(panels))


def _note_on_choice(findings: Findings, names: list[str]) -> str:
    if findings.labels or len(names) == len(findings.systems):
        return ""
    return f" These are {len(names)} of the {len(findings.systems)} systems; --show chooses others."


def det(findings: Findings) -> Figure:
    names = findings.featured(MOST_CURVES)
    panels = {"": curves(findings, names)}
    return det_figure("det", "DET curves", panels, findings.costs, _note_on_choice(findings, names))


def det_by_condition(conditions: list[Findings]) -> Figure:
    names = conditions[0].featured(MOST_CURVES)
    panels = {
        each.condition.name: curves(each, [name for name in names if name in each.systems])
        for each in conditions
    }
    costs, note = conditions[0].costs, _note_on_choice(conditions[0], names)
    return det_figure("det-conditions", "DET curves by condition", panels, costs, note)


def ranking(findings: Findings) -> Iterator[Figure]:
    names = findings.ranking[:MOST_RANKED]
    if len(names) > 2:
        panels = {
            title: np.array([findings.with_interval(name, metric) for name in names])
            for title, metric in METRICS.items()
        }
        caption = (
            "Bars are 95% intervals. Systems share their speakers, so judge a difference by "
            "its own interval, not by overlap."
        )
        job = plots.ranking, list(map(findings.label, names)), panels
        yield Figure("ranking", "The systems in order", caption, job)


def count_bins(is_target: np.ndarray) -> int:
    """How many bins a histogram can have, if the rarer kind of trial is to fill them."""
    rarer = min(is_target.sum(), (~is_target).sum())
    return int(np.clip(2 * np.sqrt(rarer), FEWEST_BINS, MOST_BINS))


def distributions(findings: Findings) -> Figure:
    panels = {}
    for name in findings.featured(MOST_PANELS):
        detection = findings.detection(name)
        edges = np.histogram_bin_edges(detection.scores, count_bins(detection.is_target))
        densities = (
            np.histogram(detection.scores[kind], edges, density=True)[0]
            for kind in (~detection.is_target, detection.is_target)
        )
        panels[findings.label(name)] = edges, *densities
    return Figure("scores", "Score distributions", "", (plots.distributions, panels))


def prior_log_odds(is_target: np.ndarray, marked: float) -> np.ndarray:
    """The priors that so many trials can measure, and those around the `marked` one.

    At a more extreme prior, a single error would make the curve leap.
    """
    lowest = max(-7, -np.log(LARGEST_STEP * (~is_target).sum()))
    highest = min(4, np.log(LARGEST_STEP * is_target.sum()))
    return np.linspace(min(lowest, marked - 1), max(highest, marked + 1), 111)


def calibration(findings: Findings) -> Iterator[Figure]:
    marked = -findings.costs.threshold
    log_odds = prior_log_odds(findings.key.trials.is_target, marked)
    errors, observed = {}, {}
    for name in findings.featured(MOST_PANELS)[: len(plots.COLOURS)]:
        ratios = findings.ratios(name)
        if ratios is not None:
            detection = findings.detection(name)
            errors[findings.label(name)] = bayes_errors(ratios, detection, log_odds)
            observed[findings.label(name)] = observed_ratios(ratios, detection.is_target)
    can_observe = any(len(stated) >= FEWEST_OBSERVED for stated, _ in observed.values())
    if errors:
        caption = (
            "The cost of deciding by the calibrated scores (actual) and by the best threshold "
            "(minimum), as a share of the cost of ignoring the speech. Where the two meet, "
            "calibration is perfect. The upright line marks the costs and the prior in cost.conf."
        )
        if not can_observe:
            caption += " Too few target and nontarget scores overlap to plot the observed ratios."
        job = plots.bayes_error, log_odds, errors, marked
        yield Figure("bayes-error", "The cost of calibration", caption, job, list(errors))
    if can_observe:
        caption = (
            "Trials are grouped by the ratio that the system stated. The observed ratio compares "
            "the shares of the target and the nontarget trials in each group. On the diagonal, a "
            "ratio means what it says."
        )
        title = "Stated and observed ratios"
        yield Figure("reliability", title, caption, (plots.reliability, observed), list(observed))


def bayes_errors(
    ratios: np.ndarray, detection: Detection, log_odds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The actual and the least error at each prior, over that of deciding by the prior alone."""
    prior = expit(log_odds)
    misses, alarms = Detection(ratios, detection.is_target).rates_at(-log_odds)
    actual = prior * misses + (1 - prior) * alarms
    all_misses, all_alarms = detection.rates  # at every threshold
    least = np.array([(p * all_misses + (1 - p) * all_alarms).min() for p in prior])
    by_prior_alone = np.minimum(prior, 1 - prior)
    return actual / by_prior_alone, least / by_prior_alone


def observed_ratios(ratios: np.ndarray, is_target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For bins of width 1, the mean stated log-likelihood ratio and the observed one."""
    _, bins = np.unique(np.floor(ratios), return_inverse=True)
    trials = np.bincount(bins)
    targets = np.bincount(bins[is_target], minlength=len(trials))
    others = trials - targets
    used = np.minimum(targets, others) >= FEWEST_IN_A_BIN
    observed = (targets[used] / targets.sum()) / (others[used] / others.sum())
    stated = np.bincount(bins, weights=ratios) / trials
    return stated[used], np.log(observed)
