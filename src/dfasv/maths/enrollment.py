"""Enrollment: the means that maximize Q(μ) = Σ (f μ − ½ n μ²)/v for a speaker's statistics."""

from dataclasses import dataclass

import numpy as np

from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Statistics
from dfasv.settings import Options, setting


@dataclass(frozen=True)
class MapOptions(Options):
    conf = "map"
    relevance: float = setting(16.0, "frames that a Gaussian needs to move halfway", least=1e-3)


@dataclass(frozen=True)
class MllrOptions(Options):
    conf = "mllr"
    prior_frames: float = setting(0.0, "frames that agree with the UBM; 0 as published", least=0)


def map_means(statistics: Statistics, prior: np.ndarray, relevance: float) -> np.ndarray:
    """(f + ρ m)/(n + ρ), written so that a Gaussian without frames keeps m exactly."""
    return prior + statistics.about(prior) / (statistics.counts[:, None] + relevance)


def extended(means: np.ndarray) -> np.ndarray:
    """(G, D + 1) the rows ξ_g = [1, m_g], on which a transform W acts: μ = ξ W'."""
    return np.column_stack([np.ones(len(means), means.dtype), means])


def mllr_transform(statistics: Statistics, ubm: Gmm, prior_frames: float) -> np.ndarray:
    """(D, D + 1) the transform W, each row solved for its offset from the identity."""
    xi, dim = extended(ubm.means), ubm.means.shape[1]
    precisions = (statistics.counts + prior_frames * ubm.weights)[:, None] / ubm.variances
    normal = np.stack([(xi.T * precisions[:, row]) @ xi for row in range(dim)])
    pull = (statistics.about(ubm.means) / ubm.variances).T @ xi  # the prior's frames add nothing
    return np.eye(dim, dim + 1, 1) + least_squares(normal, pull)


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
