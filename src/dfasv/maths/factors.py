"""Factor analysis of a GMM's means: a recording's means are m + U x, for a few hidden factors x.

Channel compensation and i-vectors are both this model. A recording enters as (G,) counts and
(G·D,) offsets, its sums about some means in units of each Gaussian's standard deviation.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dfasv.maths.eigenspace import leading_eigenpairs
from dfasv.maths.enrollment import MapOptions

BATCH = 256  # recordings whose posteriors are in memory at once


def _means_and_covariances(
    precision: np.ndarray, scaled_mean: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Solve and invert each precision by Cholesky's method, which takes half of NumPy's time.

    Only the upper half of each covariance is filled in.
    """
    from scipy.linalg import get_lapack_funcs

    solve, invert = get_lapack_funcs(("posv", "potri"), [precision])
    means, covariances = np.empty_like(scaled_mean), np.empty_like(precision)
    for row in range(len(precision)):
        root, means[row], _ = solve(precision[row], scaled_mean[row])
        covariances[row], _ = invert(root)
    return means, covariances


@dataclass(frozen=True, eq=False)
class FactorModel:
    directions: np.ndarray  # (G, D, K) U, in units of each Gaussian's standard deviation

    @cached_property
    def _upper_half(self) -> np.ndarray:
        """A symmetric (K, K) matrix is kept as its upper half, which is at these flat places."""
        rank = self.directions.shape[2]
        return np.ravel_multi_index(np.triu_indices(rank), (rank, rank))

    @cached_property
    def _place_in_half(self) -> np.ndarray:
        """(K, K) where each element of a symmetric matrix stands in its upper half."""
        rank = self.directions.shape[2]
        rows, columns = np.triu_indices(rank)
        places = np.empty((rank, rank), int)
        places[rows, columns] = np.arange(len(rows))
        places[columns, rows] = np.arange(len(rows))
        return places

    def _halved(self, symmetric: np.ndarray) -> np.ndarray:
        return symmetric.reshape(len(symmetric), -1).take(self._upper_half, axis=1)

    @cached_property
    def _products(self) -> np.ndarray:
        """The upper half of U_g' U_g for each Gaussian g. Few are whole in memory at a time."""
        parts = np.array_split(self.directions, math.ceil(len(self.directions) / 16))
        return np.concatenate([self._halved(part.mT @ part) for part in parts])

    def _posterior(self, counts: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For P recordings, the (P, K, K) precision of the factors x, and precision · mean."""
        rank = self.directions.shape[2]
        precision = (counts @ self._products).take(self._place_in_half, axis=1)
        precision += np.eye(rank, dtype=np.float32)
        return precision, (offsets @ self.directions.reshape(-1, rank))[..., None]

    def factors(self, counts: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """(P, K) the most probable x of each recording."""
        return np.linalg.solve(*self._posterior(counts, offsets))[..., 0]

    def improved(self, counts: np.ndarray, offsets: np.ndarray, rescale: bool) -> FactorModel:
        """One EM iteration of factor analysis.

        `rescale` adds Kenny's minimum-divergence step, which gives the factors the unit covariance
        of their prior. EM alone would need many iterations for that.
        """
        rank = self.directions.shape[2]
        factors, moments = [], []
        for start in range(0, len(counts), BATCH):
            batch = slice(start, start + BATCH)
            precision, scaled_mean = self._posterior(counts[batch], offsets[batch])
            x, covariance = _means_and_covariances(precision, scaled_mean)
            factors.append(x[..., 0])
            moments.append(self._halved(covariance + x * x.mT))
        # The M-step solves U_g · Σ n_g E[x x'] = Σ f_g E[x]' for each Gaussian g.
        each_moment = np.concatenate(moments)
        second_moments = counts.T @ each_moment
        cross_moments = (offsets.T @ np.concatenate(factors)).reshape(self.directions.shape)
        ridge = 1e-3 * np.eye(rank, dtype=np.float32)  # for a Gaussian that no recording used
        rows = [
            np.linalg.solve(second[self._place_in_half] + ridge, cross.T).T
            for second, cross in zip(second_moments, cross_moments, strict=True)
        ]
        directions = np.ascontiguousarray(rows)
        if rescale:
            directions @= np.linalg.cholesky(each_moment.mean(axis=0)[self._place_in_half])
        return FactorModel(directions)


def train_factors(
    counts: np.ndarray, offsets: np.ndarray, rank: int, iterations: int, rescale: bool = False
) -> FactorModel:
    """PCA of the offsets, then EM."""
    count = counts.shape[1]
    # A thousand recordings are enough for a start, and the PCA's time grows with their cube.
    stride = math.ceil(len(counts) / 1000)
    # A recording's shifts are how far MAP would move each mean for it.
    damping = counts[::stride, :, None] + np.float32(MapOptions().relevance)
    by_gaussian = offsets[::stride].reshape(len(damping), count, -1)
    shifts = (by_gaussian / damping).reshape(len(damping), -1)
    _, vectors = leading_eigenpairs(shifts @ shifts.T, rank)
    directions = shifts.T @ (vectors / np.sqrt(len(shifts))).astype(np.float32)
    model = FactorModel(directions.reshape(count, -1, vectors.shape[1]))
    for _ in range(iterations):
        model = model.improved(counts, offsets, rescale)
    return model
