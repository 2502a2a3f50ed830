"""From a score to a decision that holds for speech of any length, in any band.

Impostors' scores shift and spread with the trial's qualities: how long the enrollment and the test
are, and their bands. So a score is first standardized by the impostors' mean and spread for those
qualities: by a smooth trend, and then by the quantiles that it leaves around each point of a grid.
One table of standardized scores then gives the threshold for any false-accept rate, and a logistic
regression gives the likelihood ratio (quality measures; Mandasari et al., 2013).

Impostors also score higher where people share a room, a microphone or their words. Two signs of
that lower the standardized score: the two sides' noise floors, and the test's scores on the
colleagues, who are the people enrolled in the same folder.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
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
UPPER_ANCHOR = NormalDist().inv_cdf(ANCHORS[1])  # in standard deviations
PRIOR_TRIALS = 500  # a point with so few impostor trials keeps half of the overall quantiles
SPREAD_ITERATIONS, LONGEST_STEP = 20, 15  # the second keeps an outlier from throwing the fit
LONGEST_PERCENTILE = 97  # of the trials' lengths; the few longer ones would fit badly
LEAST_SLOPE = 0.05  # a higher score must never give a lower ratio
FEWEST_COLLEAGUES = 3
BAND_PAIRS = len(Band) ** 2
# The rest are in standardized scores, on which impostors have an upper quartile of about 0.3.
USUAL_QUARTILE = 0.35  # of the colleagues' scores; what lies above it is due to their surroundings
SAME_VOICE = 2.5  # a colleague who scores higher is the speaker, and no impostor
# People in a real room share words and accents too, which a simulated room does not give them.
# So the shift that the simulation shows is enlarged, within the range that we saw in a real room.
ROOM_GAIN, ROOM_SHIFTS = 1.8, (0.5, 2.0)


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
    rooms: int = setting(
        0, "simulated rooms that a job's speakers share, for a system that will travel", least=0
    )
    seed: int = setting(0, "for the choice of speech, lengths and bands", least=0)


class Qualities(NamedTuple):
    """The lengths, bands and surroundings of some trials, or of one."""

    enroll_seconds: np.ndarray | float
    test_seconds: np.ndarray | float
    enroll_band: np.ndarray | int
    test_band: np.ndarray | int
    sharing: np.ndarray | float = 0.0  # from 0 to 1, how far the two sides sound like one room


class Places(NamedTuple):
    """Qualities as the fit takes them."""

    band_pair: np.ndarray  # a number for each combination of two bands
    log_enroll: np.ndarray  # log seconds
    log_test: np.ndarray


def _places(qualities: Qualities, longest: np.ndarray) -> Places:
    """Speech that is longer than any in the fit counts as the longest."""
    enroll, test, enroll_band, test_band, _ = np.broadcast_arrays(*map(np.atleast_1d, qualities))
    band_pair = len(Band) * enroll_band.astype(int) + test_band
    enroll, test = np.clip(enroll, 1, longest[0]), np.clip(test, 1, longest[1])
    return Places(band_pair, np.log(enroll), np.log(test))


def _terms(qualities: Qualities, longest: np.ndarray) -> np.ndarray:
    """(N, terms). Errors of estimation fall as 1/√seconds, and models sharpen with log seconds."""
    bands, enroll, test = _places(qualities, longest)
    one, short_enroll, short_test = np.ones(len(bands)), np.exp(-enroll / 2), np.exp(-test / 2)
    sharpness = enroll / 5  # Like the other terms, it lies between 0 and about 1.
    columns = [one, short_enroll, short_test, short_enroll * short_test, sharpness]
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
    for _ in range(SPREAD_ITERATIONS):
        fitted = terms @ weights
        step = (squares / np.exp(2 * fitted) - 1) / 2
        weights = _regress(terms, fitted + np.minimum(step, LONGEST_STEP))
    return weights


def _fit_trend(scores: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The terms' weights in the scores' mean, and in the log of their spread."""
    mean = _regress(terms, scores)
    return mean, _log_spread(terms, scores - terms @ mean)


def _detrended(
    scores: np.ndarray, terms: np.ndarray, mean: np.ndarray, log_spread: np.ndarray
) -> np.ndarray:
    return (scores - terms @ mean) / np.exp(terms @ log_spread)


def _weighted_anchors(rising: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The quantiles at ANCHORS of scores that are sorted and weighted."""
    cumulative = np.cumsum(weights)
    return np.interp(np.multiply(ANCHORS, cumulative[-1]), cumulative, rising)


def _local_anchors(scores: np.ndarray, places: Places) -> np.ndarray:
    """(band pairs, enroll grid, test grid, 2) the scores' quantiles around each point."""
    order, overall = np.argsort(scores), np.quantile(scores, ANCHORS)
    scores = scores[order]
    bands, enroll, test = (column[order] for column in places)
    anchors = np.empty((BAND_PAIRS, len(ENROLL_GRID), len(TEST_GRID), 2))
    for band, row, column in np.ndindex(anchors.shape[:3]):
        own = bands == band
        distances = np.hypot(enroll[own] - ENROLL_GRID[row], test[own] - TEST_GRID[column])
        weights = np.exp(-0.5 * (distances / NEIGHBOURHOOD) ** 2)
        trials = weights.sum()
        local = _weighted_anchors(scores[own], weights) if trials > 1 else overall
        trust = trials / (trials + PRIOR_TRIALS)
        anchors[band, row, column] = trust * local + (1 - trust) * overall
    return anchors


def _shares(grid: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(N, grid) the weights of linear interpolation."""
    # Interpolating between 1 at one point and 0 at all the others gives that point's weight.
    return np.column_stack([np.interp(values, grid, unit) for unit in np.eye(len(grid))])


class Impostors(NamedTuple):
    """How impostors score, at any qualities."""

    longest: np.ndarray  # (2,) the enrollment's and the test's seconds
    mean: np.ndarray  # (terms,)
    log_spread: np.ndarray  # (terms,)
    anchors: np.ndarray

    def standardized(self, scores: np.ndarray, qualities: Qualities) -> np.ndarray:
        """0 at the impostors' median, and 1 at their upper anchor."""
        bands, enroll, test = _places(qualities, self.longest)
        rows, columns = _shares(ENROLL_GRID, enroll), _shares(TEST_GRID, test)
        # n is the trial, b the bands, e and t the places on the two grids, and q the anchor.
        by_band = np.einsum("ne,betq,nt->nbq", rows, self.anchors, columns, optimize=True)
        middle, high = by_band[np.arange(len(bands)), bands].T
        detrended = _detrended(scores, _terms(qualities, self.longest), self.mean, self.log_spread)
        return (detrended - middle) / (high - middle)


def fit_impostors(scores: np.ndarray, qualities: Qualities) -> Impostors:
    lengths = np.array([qualities.enroll_seconds, qualities.test_seconds])
    longest = np.percentile(lengths, LONGEST_PERCENTILE, axis=1)
    terms = _terms(qualities, longest)
    mean, log_spread = _fit_trend(scores, terms)
    detrended = _detrended(scores, terms, mean, log_spread)
    anchors = _local_anchors(detrended, _places(qualities, longest))
    return Impostors(longest, mean, log_spread, anchors)


class Roommates(NamedTuple):
    """The standardized scores of impostors who share the speaker's room."""

    mean: np.ndarray  # (terms,)
    log_spread: np.ndarray  # (terms,)

    def shift(self, terms: np.ndarray) -> np.ndarray:
        """How far they score above other impostors, whose upper anchor is 1."""
        high = terms @ self.mean + UPPER_ANCHOR * np.exp(terms @ self.log_spread)
        return np.clip(ROOM_GAIN * (high - 1), *ROOM_SHIFTS)


def fit_roommates(scores: np.ndarray, qualities: Qualities, impostors: Impostors) -> Roommates:
    standard = impostors.standardized(scores, qualities)
    return Roommates(*_fit_trend(standard, _terms(qualities, impostors.longest)))


def _colleagues_shift(colleagues: np.ndarray) -> float:
    """How much higher impostors score here than in the fit, by one test's scores on colleagues.

    The shift is never negative, since the colleagues may be unlike the speaker, as men are unlike
    a woman.
    """
    impostors = np.sort(colleagues[colleagues < SAME_VOICE])
    if len(impostors) < FEWEST_COLLEAGUES:
        return 0.0
    quartile = np.interp(0.75, np.linspace(0, 1, len(impostors)), impostors)
    return max(0.0, float(quartile) - USUAL_QUARTILE)


def _common_sharing(sharing: np.ndarray, colleagues: Sequence[int]) -> np.ndarray:
    """A room is not shared if over a quarter of the colleagues were recorded elsewhere."""
    if len(colleagues) == 0:
        return sharing
    return np.minimum(sharing, np.quantile(sharing[list(colleagues)], 0.25))


class Ratio(NamedTuple):
    """A log-likelihood ratio is a line in the standardized score, above a floor."""

    slope: np.ndarray  # (terms,)
    offset: np.ndarray  # (terms,)
    floor: np.ndarray  # () the least likelihood ratio

    def at(self, standard: np.ndarray, terms: np.ndarray) -> np.ndarray:
        slope = np.maximum(terms @ self.slope, LEAST_SLOPE)
        line = slope * standard + terms @ self.offset
        return calibration.floored(line, self.floor)


def fit_ratio(
    standard: np.ndarray, is_target: np.ndarray, terms: np.ndarray, options: CalibrationOptions
) -> Ratio:
    # The regression has some sixty inputs, so a sample of the impostors must do.
    sample = np.random.default_rng(0).permutation(np.flatnonzero(~is_target))[:MOST_IMPOSTORS]
    rows = np.concatenate([np.flatnonzero(is_target), sample])
    # The offset's first term is a constant, which calibration.fit adds itself.
    inputs = np.column_stack([terms[rows] * standard[rows, None], terms[rows, 1:]])
    *weights, constant, floor = calibration.fit(inputs, is_target[rows], options, RATIO_RIDGE)
    count = terms.shape[1]
    return Ratio(np.array(weights[:count]), np.array([constant, *weights[count:]]), np.array(floor))


class Levels(NamedTuple):
    """The standardized scores that impostors pass, at falling false-accept rates."""

    rates: np.ndarray
    scores: np.ndarray

    def at(self, false_accepts: float) -> np.ndarray:
        rarities, wanted = -np.log(self.rates), -np.log(false_accepts)
        if wanted <= rarities[-1]:
            return np.interp(wanted, rarities, self.scores)
        # Past the table, the tail is taken to be exponential, which is strict.
        half = len(rarities) // 2
        slope = (self.scores[-1] - self.scores[half]) / (rarities[-1] - rarities[half])
        return self.scores[-1] + slope * (wanted - rarities[-1])


def fit_levels(impostors: np.ndarray) -> Levels:
    lowest_rate = min(0.1, FEWEST_ERRORS / len(impostors))
    rates = np.geomspace(0.9, lowest_rate, 30)
    return Levels(rates, np.quantile(impostors, 1 - rates))


class Decider(NamedTuple):
    impostors: Impostors
    ratio: Ratio
    levels: Levels
    roommates: Roommates | None = None

    def ratios(
        self, scores: np.ndarray, qualities: Qualities, colleagues: Sequence[int] = ()
    ) -> np.ndarray:
        """Natural log-likelihood ratios.

        If all the scores are of one test, `colleagues` may list rows that serve as its impostors.
        """
        standard = self.impostors.standardized(scores, qualities)
        terms = _terms(qualities, self.impostors.longest)
        shifts = np.full(len(standard), _colleagues_shift(standard[list(colleagues)]))
        for row in colleagues:
            others = [other for other in colleagues if other != row]
            shifts[row] = _colleagues_shift(standard[others])
        if self.roommates:
            sharing = _common_sharing(np.broadcast_to(qualities.sharing, len(standard)), colleagues)
            shifts = np.maximum(shifts, sharing * self.roommates.shift(terms))
        # A shared room should make a high score weak evidence, and not evidence against. So a score
        # is unchanged below 0, divided by 1 + shift up to 1 + shift, and lowered by shift above.
        shifts *= np.clip(standard / (1 + shifts), 0, 1)
        return self.ratio.at(standard - shifts, terms)

    def thresholds(self, false_accepts: float, qualities: Qualities) -> np.ndarray:
        """The log-likelihood ratios that impostors pass at this rate."""
        terms = _terms(qualities, self.impostors.longest)
        return self.ratio.at(self.levels.at(false_accepts), terms)


def fit(
    scores: np.ndarray, is_target: np.ndarray, qualities: Qualities, options: CalibrationOptions
) -> Decider:
    columns = np.broadcast_arrays(*qualities)
    others = Qualities(*(column[~is_target] for column in columns))
    impostors = fit_impostors(scores[~is_target], others)
    standard = impostors.standardized(scores, qualities)
    ratio = fit_ratio(standard, is_target, _terms(qualities, impostors.longest), options)
    return Decider(impostors, ratio, fit_levels(standard[~is_target]))
