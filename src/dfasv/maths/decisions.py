"""From a score to a decision that holds for speech of any length, in any band.

Impostors' scores shift and spread with the trial's qualities: how long the enrollment and the test
are, and their bands. So a score is first standardized by the impostors' mean and spread for those
qualities: by a smooth trend, and then by the quantiles that it leaves around each point of a grid.
One table of standardized scores then gives the threshold for any false-accept rate, and a logistic
regression gives the likelihood ratio (quality measures; Mandasari et al., 2013).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dfasv.maths import calibration
from dfasv.maths.bandwidth import Band
from dfasv.maths.calibration import CalibrationOptions
from dfasv.settings import Options, setting

RIDGE, RATIO_RIDGE = 2e-5, 1e-4  # they keep a term at 0 if the trials never vary it
MOST_IMPOSTORS = 40_000
FEWEST_ERRORS = 20  # a false-accept rate is read from the trials only if so many pass it
ENROLL_GRID, TEST_GRID = np.log(np.geomspace(1, 128, 8)), np.log(np.geomspace(1, 27, 4))
NEIGHBOURHOOD = 0.4  # in log seconds; trials this far from a point of the grid still count for it
ANCHORS = (0.5, 0.985)  # the impostors' quantiles that are made the same at every point
PRIOR_TRIALS = 500  # a point with so few impostor trials keeps half of the overall quantiles
FEWEST_COLLEAGUES = 3
BAND_PAIRS = len(Band) ** 2
# The next three are in standardized scores, on which impostors have an upper quartile of about 0.3.
USUAL_QUARTILE = 0.4  # of the colleagues' scores; what lies above it is due to their surroundings
SHIFT_GAIN = 1.5  # what shifts impostors' scores also spreads them, so their tail moves further
SAME_VOICE = 2.5  # a colleague who scores higher is the speaker, and no impostor
LEAST_SLOPE = 0.05  # a higher score must never give a lower ratio


@dataclass(frozen=True)
class DecisionsOptions(Options):
    conf = "decisions"
    num_models: int = setting(48, "enrollments to calibrate the verifier on; 0 for none", least=0)
    models_per_job: int = setting(24, "each is tried on the tests of so many", least=2)
    tests_per_model: int = setting(8, "the most of its own tests", least=1)
    cuts: int = setting(3, "lengths that each enrollment is cut to", least=1)
    filtered: float = setting(
        0.3, "the share of the cuts that also get a copy in each narrower band", least=0, most=1
    )
    seed: int = setting(0, "for the choice of speech, lengths and bands", least=0)


class Qualities(NamedTuple):
    """Of some trials, or of one."""

    enroll_seconds: np.ndarray | float
    test_seconds: np.ndarray | float
    enroll_band: np.ndarray | int
    test_band: np.ndarray | int


def _on_grid(qualities: Qualities, longest: np.ndarray) -> tuple[np.ndarray, ...]:
    """The number of each trial's pair of bands, and its two lengths in log seconds.

    Speech that is longer than any in the fit counts as the longest.
    """
    enroll, test, enroll_band, test_band = np.broadcast_arrays(*map(np.atleast_1d, qualities))
    bands = len(Band) * enroll_band.astype(int) + test_band
    return bands, np.log(np.clip(enroll, 1, longest[0])), np.log(np.clip(test, 1, longest[1]))


def _terms(qualities: Qualities, longest: np.ndarray) -> np.ndarray:
    """(N, terms). Errors of estimation fall as 1/√seconds, and models sharpen with log seconds."""
    bands, enroll, test = _on_grid(qualities, longest)
    one, short_enroll, short_test = np.ones(len(bands)), np.exp(-enroll / 2), np.exp(-test / 2)
    columns = [one, short_enroll, short_test, short_enroll * short_test, enroll / 5]
    for pair in range(1, BAND_PAIRS):
        columns += [np.where(bands == pair, term, 0) for term in (one, short_enroll, short_test)]
    return np.column_stack(columns)


def _regress(terms: np.ndarray, values: np.ndarray) -> np.ndarray:
    ridge = RIDGE * len(terms) * np.diag([0.0] + [1.0] * (terms.shape[1] - 1))
    return np.linalg.solve(terms.T @ terms + ridge, terms.T @ values)


def _log_spread(terms: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Fit the deviation of the scores above the mean, since only those make false accepts.

    It is Fisher scoring for a Gaussian whose log deviation is linear in the terms.
    """
    terms, squares = terms[residuals > 0], residuals[residuals > 0] ** 2
    weights = _regress(terms, np.full(len(squares), 0.5 * np.log(squares.mean())))
    for _ in range(20):
        fitted = terms @ weights
        weights = _regress(terms, fitted + np.minimum(squares / np.exp(2 * fitted) - 1, 30) / 2)
    return weights


def _local_anchors(scores: np.ndarray, places: tuple[np.ndarray, ...]) -> np.ndarray:
    """(band pairs, enroll grid, test grid, 2) the scores' quantiles around each point."""
    order, overall = np.argsort(scores), np.quantile(scores, ANCHORS)
    scores, (bands, enroll, test) = scores[order], (column[order] for column in places)
    anchors = np.empty((BAND_PAIRS, len(ENROLL_GRID), len(TEST_GRID), 2))
    for band, row, column in np.ndindex(anchors.shape[:3]):
        own = bands == band
        distances = np.hypot(enroll[own] - ENROLL_GRID[row], test[own] - TEST_GRID[column])
        below = np.cumsum(np.exp(-0.5 * (distances / NEIGHBOURHOOD) ** 2))
        weight, local = below[-1] if own.any() else 0, overall
        if weight > 1:
            local = np.interp(np.multiply(ANCHORS, weight), below, scores[own])
        anchors[band, row, column] = (weight * local + PRIOR_TRIALS * overall) / (
            weight + PRIOR_TRIALS
        )
    return anchors


def _shares(grid: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(N, grid) the weights of linear interpolation."""
    return np.column_stack([np.interp(values, grid, unit) for unit in np.eye(len(grid))])


class Impostors(NamedTuple):
    """How impostors score, at any qualities."""

    longest: np.ndarray  # (2,) the enrollment's and the test's seconds
    mean: np.ndarray  # (terms,)
    log_spread: np.ndarray  # (terms,)
    anchors: np.ndarray

    def detrended(self, scores: np.ndarray, qualities: Qualities) -> np.ndarray:
        terms = _terms(qualities, self.longest)
        return (scores - terms @ self.mean) / np.exp(terms @ self.log_spread)

    def standardized(self, scores: np.ndarray, qualities: Qualities) -> np.ndarray:
        """0 at the impostors' median, and 1 at their upper anchor."""
        bands, enroll, test = _on_grid(qualities, self.longest)
        rows, columns = _shares(ENROLL_GRID, enroll), _shares(TEST_GRID, test)
        by_band = np.einsum("ne,betq,nt->nbq", rows, self.anchors, columns, optimize=True)
        middle, high = by_band[np.arange(len(bands)), bands].T
        return (self.detrended(scores, qualities) - middle) / (high - middle)


def fit_impostors(scores: np.ndarray, qualities: Qualities) -> Impostors:
    longest = np.array([np.percentile(seconds, 97) for seconds in qualities[:2]])
    terms = _terms(qualities, longest)
    mean = _regress(terms, scores)
    trend = Impostors(longest, mean, _log_spread(terms, scores - terms @ mean), np.empty(0))
    places = _on_grid(qualities, longest)
    return trend._replace(anchors=_local_anchors(trend.detrended(scores, qualities), places))


def _shift(colleagues: np.ndarray) -> float:
    """How much higher impostors score here than in the fit, by one test's scores on colleagues.

    People who share a room, a microphone or their words all sound more alike. The shift is never
    negative, since the colleagues may be unlike the speaker, as men are unlike a woman.
    """
    impostors = np.sort(colleagues[colleagues < SAME_VOICE])
    if len(impostors) < FEWEST_COLLEAGUES:
        return 0.0
    quartile = np.interp(0.75, np.linspace(0, 1, len(impostors)), impostors)
    return SHIFT_GAIN * max(0.0, float(quartile) - USUAL_QUARTILE)


class Decider(NamedTuple):
    impostors: Impostors
    ratio: np.ndarray  # the slope's terms, the offset's terms, and the floor
    rates: np.ndarray  # false-accept rates, falling
    levels: np.ndarray  # the standardized scores that impostors pass at those rates

    def _ratio_at(self, standard: np.ndarray, qualities: Qualities) -> np.ndarray:
        terms = _terms(qualities, self.impostors.longest)
        slope, offset = (terms @ weights for weights in np.split(self.ratio[:-1], 2))
        linear = np.maximum(slope, LEAST_SLOPE) * standard + offset
        return calibration.apply(np.array([1, 0, self.ratio[-1]]), linear[:, None])

    def ratios(
        self, scores: np.ndarray, qualities: Qualities, colleagues: Sequence[int] = ()
    ) -> np.ndarray:
        """Natural log-likelihood ratios.

        If all the scores are of one test, `colleagues` may list rows that serve as its impostors.
        """
        standard = self.impostors.standardized(scores, qualities)
        shifts = np.full(len(standard), _shift(standard[list(colleagues)]))
        for row in colleagues:
            shifts[row] = _shift(standard[[other for other in colleagues if other != row]])
        return self._ratio_at(standard - shifts, qualities)

    def thresholds(self, false_accepts: float, qualities: Qualities) -> np.ndarray:
        """The log-likelihood ratios that impostors pass at this rate."""
        rarities, wanted = -np.log(self.rates), -np.log(false_accepts)
        level = np.interp(wanted, rarities, self.levels)
        if (
            wanted > rarities[-1]
        ):  # past the table, take the tail to be exponential, which is strict
            half = len(rarities) // 2
            slope = (self.levels[-1] - self.levels[half]) / (rarities[-1] - rarities[half])
            level += slope * (wanted - rarities[-1])
        return self._ratio_at(level, qualities)


def fit(
    scores: np.ndarray, is_target: np.ndarray, qualities: Qualities, options: CalibrationOptions
) -> Decider:
    others = Qualities(*(np.asarray(column)[~is_target] for column in qualities))
    impostors = fit_impostors(scores[~is_target], others)
    standard, terms = (
        impostors.standardized(scores, qualities),
        _terms(qualities, impostors.longest),
    )

    # calibration.fit adds the offset's constant term itself, and lists it after the others.
    # It has sixty inputs, so a sample of the impostors must do.
    sample = np.random.default_rng(0).permutation(np.flatnonzero(~is_target))[:MOST_IMPOSTORS]
    rows = np.concatenate([np.flatnonzero(is_target), sample])
    inputs = np.column_stack([terms[rows] * standard[rows, None], terms[rows, 1:]])
    weights, count = calibration.fit(inputs, is_target[rows], options, RATIO_RIDGE), terms.shape[1]
    ratio = np.array([*weights[:count], weights[-2], *weights[count:-2], weights[-1]])
    rates = np.geomspace(0.9, min(0.1, FEWEST_ERRORS / np.sum(~is_target)), 30)
    levels = np.quantile(standard[~is_target], 1 - rates)
    return Decider(impostors, ratio, rates, levels)
