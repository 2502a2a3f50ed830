"""Kernel eigenspace-based MLLR: kernel PCA of the background speakers' transforms.

There is one Gaussian kernel for each row r of the transform, and they are summed. The speaker is
a point in the kernel's feature space, Σ_i c_i φ(W_i) with c = 1/S + P w. Its means follow from
ratios of kernel values, so no pre-image is needed. docs/methods.md has the formulas.
"""

from typing import NamedTuple

import numpy as np

from dfasv.maths.eigenspace import leading_eigenpairs
from dfasv.maths.enrollment import extended, objective, subspace_step
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Statistics

MOST_ITERATIONS, MOST_HALVINGS = 10, 30
SMALL_GAIN = 0.05  # in Q, a log-likelihood


class KernelSpace(NamedTuple):
    """u and u0 are affine in w: row 0 of each table is the value at w = 0, the rest are slopes."""

    centre: np.ndarray  # (G, D) the average transform's means
    u: np.ndarray  # (1 + M, G, D)
    u0: np.ndarray  # (1 + M, D)
    variances: np.ndarray  # (M,) λ/S, of each coordinate among the speakers
    coordinates: np.ndarray  # (S, M) the background speakers' own w


def standardize(transforms: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The average of (S, D, D + 1) transforms, the scale √σ, and z = (W − average)/√σ."""
    average, deviation = transforms.mean(axis=0), transforms.std(axis=0)
    scale = np.sqrt(np.maximum(deviation, 1e-3 * deviation.mean() + 1e-12))
    return average, scale, (transforms - average) / scale


def kernel_pca(transforms: np.ndarray, ubm: Gmm, beta: float, most: int) -> KernelSpace:
    count, dim = transforms.shape[:2]
    average, _, z = standardize(transforms)
    squares = (z**2).sum(axis=2)  # (S, D) q_ir
    gram = np.zeros((count, count))
    for r in range(dim):  # K − D, which centres to the same matrix and keeps a small β exact
        gram += np.expm1(-beta * (squares[:, r, None] + squares[:, r] - 2 * z[:, r] @ z[:, r].T))
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    values, vectors = leading_eigenpairs(gram, min(most, count - 1))
    mixing = np.vstack([np.full(count, 1 / count), (vectors / np.sqrt(values)).T])  # [1/S, P]'

    xi = extended(ubm.means)
    u = np.empty((len(mixing), *ubm.means.shape))
    for r in range(dim):
        offsets = (transforms[:, r] - average[r]) @ xi.T  # (S, G) δ_igr
        u[:, :, r] = mixing @ np.expm1(beta * (2 * offsets - squares[:, r, None]))
    u0 = mixing @ np.expm1(-beta * squares)
    return KernelSpace(xi @ average.T, u, u0, values / count, vectors * np.sqrt(values))


def _kernel_values(space: KernelSpace, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    weights = np.append(1, w).astype(space.u.dtype)
    return np.tensordot(weights, space.u, 1), weights @ space.u0


def means_at(space: KernelSpace, w: np.ndarray, beta: float) -> np.ndarray | None:
    """(G, D) μ(w), or None where a kernel value would not be positive."""
    u, u0 = _kernel_values(space, w)
    if not min(u.min(), u0.min()) > -1:
        return None
    return space.centre + (np.log1p(u) - np.log1p(u0)) / (2 * beta)


def slopes_at(space: KernelSpace, w: np.ndarray, beta: float) -> np.ndarray:
    """(M, G, D) ∂μ/∂w."""
    u, u0 = _kernel_values(space, w)
    slopes = space.u[1:] * (1 / (2 * beta * (1 + u)))
    slopes -= (space.u0[1:] / (2 * beta * (1 + u0)))[:, None]
    return slopes


def fit(
    statistics: Statistics, ubm: Gmm, space: KernelSpace, beta: float, prior: float
) -> np.ndarray:
    """Gauss-Newton from w = 0. Returns the means."""
    precision, w = prior / space.variances, np.zeros(len(space.variances))

    def value(w: np.ndarray) -> tuple[float, np.ndarray]:
        means = means_at(space, w, beta)
        if means is None:
            return -np.inf, space.centre
        return objective(statistics, ubm, means) - 0.5 * precision @ w**2, means

    best, means = value(w)
    for _ in range(MOST_ITERATIONS if len(w) else 0):
        step = subspace_step(statistics, ubm, means, slopes_at(space, w, beta), precision, w)
        for _ in range(MOST_HALVINGS):
            reached, moved = value(w + step)
            if reached >= best:
                break
            step /= 2
        else:
            break
        gain, best, means, w = reached - best, reached, moved, w + step
        if gain < SMALL_GAIN:
            break
    return means
