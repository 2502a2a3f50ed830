"""Enrollment: the means that maximize Q(μ) = Σ (f μ − ½ n μ²)/v for a speaker's statistics."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Frames, Statistics, linear_form
from dfasv.maths.scoring import statistics as gather
from dfasv.maths.units import Units
from dfasv.settings import Options, setting


@dataclass(frozen=True)
class MapOptions(Options):
    conf = "map"
    relevance: float = setting(16.0, "frames that a Gaussian needs to move halfway", least=1e-3)


@dataclass(frozen=True)
class SmoothingOptions(Options):
    """What MLLR, RSW, EV, EMLLR and KEMLLR share, so that they are compared on equal terms."""

    ubm_weight: float = setting(
        0.75, "mix in this share of the UBM; 0 as published", least=0, most=1
    )
    map_relevance: float = setting(
        8.0, "then MAP from there, with this relevance; 0 for none, as published", least=0
    )
    realignments: int = setting(
        0, "times that the frames are aligned to the estimate, which is then made again", least=0
    )


@dataclass(frozen=True)
class MllrOptions(SmoothingOptions):
    conf = "mllr"
    prior_frames: float = setting(300.0, "frames that agree with the UBM; 0 as published", least=0)
    standardize: bool = setting(True, "solve for features of zero mean and unit variance")


def map_means(statistics: Statistics, prior: np.ndarray, relevance: float) -> np.ndarray:
    """(f + ρ m)/(n + ρ), written so that a Gaussian without frames keeps m exactly."""
    return prior + statistics.about(prior) / (statistics.counts[:, None] + relevance)


def smoothed(
    estimate: Callable[[Statistics], np.ndarray],
    statistics: Statistics,
    frames: Frames,
    ubm: Gmm,
    options: SmoothingOptions,
) -> np.ndarray:
    """A method's `estimate` of the means, mixed with the UBM and then used as MAP's prior mean."""
    means = estimate(statistics)
    for _ in range(options.realignments):
        means = estimate(gather(frames, ubm, linear_form(ubm, means)))
    means = means + options.ubm_weight * (ubm.means - means)
    return map_means(statistics, means, options.map_relevance) if options.map_relevance else means


def extended(means: np.ndarray) -> np.ndarray:
    """(G, D + 1) the rows ξ_g = [1, m_g], on which a transform W acts: μ = ξ W'."""
    return np.column_stack([np.ones(len(means), means.dtype), means])


def mllr_transform(
    statistics: Statistics, ubm: Gmm, prior_frames: float, standardize: bool = True
) -> np.ndarray:
    """(D, D + 1) the transform W, each row solved for its offset from the identity."""
    units = Units.of(ubm, standardize)
    xi = extended(units.means(ubm.means))
    dim = ubm.means.shape[1]
    precisions = (statistics.counts + prior_frames * ubm.weights)[:, None] / ubm.variances
    normal = np.stack([(xi.T * precisions[:, row]) @ xi for row in range(dim)])
    pull = (statistics.about(ubm.means) / ubm.variances).T @ xi  # the prior's frames add nothing
    offset = least_squares(normal, pull)
    slopes = offset[:, 1:] / units.scale  # These two lines return to the features' own units.
    biases = offset[:, 0] - slopes @ units.centre
    return np.column_stack([biases, np.eye(dim) + slopes])


def least_squares(normal: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The shortest solution of symmetric systems, which little speech leaves singular."""
    return (np.linalg.pinv(normal, 1e-7, hermitian=True) @ right[..., None])[..., 0]


def objective(statistics: Statistics, ubm: Gmm, means: np.ndarray) -> float:
    """Q(μ)."""
    halfway = statistics.sums - 0.5 * statistics.counts[:, None] * means
    return float(np.sum(halfway * means / ubm.variances))


def subspace_step(
    statistics: Statistics,
    ubm: Gmm,
    base: np.ndarray,
    directions: np.ndarray,
    precision: np.ndarray,
    start: np.ndarray | float = 0.0,
) -> np.ndarray:
    """The w that maximizes Q(base + Σ_m w_m directions_m) − ½ Σ_m precision_m (start + w)_m².

    base is (G, D) and directions (M, G, D). RSW, EV, EMLLR and KEMLLR all come down to this.
    """
    seen = np.flatnonzero(statistics.counts)
    root = np.sqrt(statistics.counts[seen, None] / ubm.variances[seen])
    scaled = directions.take(seen, axis=1)
    scaled *= root.astype(scaled.dtype)
    scaled = scaled.reshape(len(directions), root.size)
    residual = statistics.about(base)[seen] / ubm.variances[seen] / root
    pull = scaled @ residual.ravel().astype(scaled.dtype)
    return least_squares(scaled @ scaled.T + np.diag(precision), pull - precision * start)
