"""From a score to a decision that holds for speech of any length, in either band.

Impostors' scores shift and spread with the trial's qualities: how long the enrollment and the test
are, and their bands. So a score is first standardized by the impostors' mean and spread for those
qualities. One table of standardized scores then gives the threshold for any false-accept rate, and
a logistic regression gives the likelihood ratio (quality measures; Mandasari et al., 2013).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dfasv.maths import calibration
from dfasv.maths.calibration import CalibrationOptions
from dfasv.settings import Options, setting

RIDGE = 1e-4  # keeps a term at 0 if the trials never vary it
FEWEST_ERRORS = 20  # a false-accept rate is read from the trials only if so many pass it
LEAST_SLOPE = 0.05  # a higher score must never give a lower ratio


@dataclass(frozen=True)
class DecisionsOptions(Options):
    conf = "decisions"
    num_models: int = setting(48, "enrollments to calibrate the verifier on; 0 for none", least=0)
    models_per_job: int = setting(24, "each is tried on the tests of so many", least=2)
    tests_per_model: int = setting(8, "the most of its own tests", least=1)
    cuts: int = setting(3, "lengths that each enrollment is cut to, for each band", least=1)
    seed: int = setting(0, "for the choice of speech, lengths and bands", least=0)


class Qualities(NamedTuple):
    """Of some trials, or of one."""

    enroll_seconds: np.ndarray | float
    test_seconds: np.ndarray | float
    enroll_is_narrow: np.ndarray | bool
    test_is_narrow: np.ndarray | bool


def _terms(qualities: Qualities, longest: np.ndarray) -> np.ndarray:
    """(N, terms). Errors of estimation fall as 1/√seconds, and a model sharpens with log seconds.

    Speech that is longer than any in the fit counts as the longest.
    """
    enroll, test, narrow_enroll, narrow_test = np.broadcast_arrays(*map(np.atleast_1d, qualities))
    enroll, test = np.clip(enroll, 1, longest[0]), np.clip(test, 1, longest[1])
    one, short_enroll, short_test = np.ones(len(enroll)), enroll**-0.5, test**-0.5
    columns = [one, short_enroll, short_test, short_enroll * short_test, np.log(enroll) / 5]
    for bands in (narrow_enroll & narrow_test, narrow_enroll != narrow_test):
        columns += [np.where(bands, term, 0) for term in (one, short_enroll, short_test)]
    columns.append(np.where(narrow_enroll & ~narrow_test, one, 0))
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


class Decider(NamedTuple):
    longest: np.ndarray  # (2,) the enrollment's and the test's seconds
    mean: np.ndarray  # (terms,) of the impostors' scores
    log_spread: np.ndarray  # (terms,)
    ratio: np.ndarray  # the slope's terms, the offset's terms, and the floor
    rates: np.ndarray  # false-accept rates, falling
    levels: np.ndarray  # the standardized scores that impostors pass at those rates

    def _ratio_at(self, standard: np.ndarray, terms: np.ndarray) -> np.ndarray:
        slope, offset = (terms @ weights for weights in np.split(self.ratio[:-1], 2))
        linear = np.maximum(slope, LEAST_SLOPE) * standard + offset
        return calibration.apply(np.array([1, 0, self.ratio[-1]]), linear[:, None])

    def ratios(self, scores: np.ndarray, qualities: Qualities) -> np.ndarray:
        """Natural log-likelihood ratios."""
        terms = _terms(qualities, self.longest)
        standard = (scores - terms @ self.mean) / np.exp(terms @ self.log_spread)
        return self._ratio_at(standard, terms)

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
        return self._ratio_at(level, _terms(qualities, self.longest))


def fit(
    scores: np.ndarray, is_target: np.ndarray, qualities: Qualities, options: CalibrationOptions
) -> Decider:
    longest = np.array([np.percentile(seconds, 95) for seconds in qualities[:2]])
    terms = _terms(qualities, longest)
    others = terms[~is_target]
    mean = _regress(others, scores[~is_target])
    residuals = scores - terms @ mean
    log_spread = _log_spread(others, residuals[~is_target])
    standard = residuals / np.exp(terms @ log_spread)

    # calibration.fit adds the offset's constant term itself, and lists it after the others.
    inputs = np.column_stack([terms * standard[:, None], terms[:, 1:]])
    weights, count = calibration.fit(inputs, is_target, options, ridge=RIDGE), terms.shape[1]
    ratio = np.array([*weights[:count], weights[-2], *weights[count:-2], weights[-1]])
    rates = np.geomspace(0.9, min(0.1, FEWEST_ERRORS / len(others)), 30)
    levels = np.quantile(standard[~is_target], 1 - rates)
    return Decider(longest, mean, log_spread, ratio, rates, levels)
