"""Kernel eigenspace-based MLLR: kernel PCA of the background speakers' transforms.

There is one Gaussian kernel for each row r of the transform, and they are summed. The speaker is
a point in the kernel's feature space, Σ_i c_i φ(W_i) with c = 1/S + P w. Its means follow from
ratios of kernel values, so no pre-image is needed. docs/methods.md has the formulas.
"""

from typing import NamedTuple

import numpy as np

from dfasv.errors import UserError
from dfasv.maths.eigenspace import leading_eigenpairs
from dfasv.maths.enrollment import extended, objective, subspace_step
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Statistics

MOST_ITERATIONS, MOST_HALVINGS = 10, 30
SMALL_GAIN = 0.05  # in Q, a log-likelihood
SMALLEST, LARGEST = 1e-6, 1e8  # the sums of kernel values that float32 tables can work with


class KernelSpace(NamedTuple):
    """u and u0 are affine in w: row 0 of each table is the value at w = 0, the rest are slopes."""

    centre: np.ndarray  # (G, D) the average transform's means
    u: np.ndarray  # (1 + M, G, D)
    u0: np.ndarray  # (1 + M, D)
    variances: np.ndarray  # (M,) λ/S, of each coordinate among the speakers
    coordinates: np.ndarray  # (S, M) the background speakers' own w
    identity: np.ndarray | None = None  # (M,) the w of the transform that changes nothing
    scale: np.ndarray | float = 1.0  # (D,) the features' own units, in the kernel's


def standardize(transforms: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The average of (S, D, D + 1) transforms, the scale √σ, and z = (W − average)/√σ."""
    average, deviation = transforms.mean(axis=0), transforms.std(axis=0)
    scale = np.sqrt(np.maximum(deviation, 1e-3 * deviation.mean() + 1e-12))
    return average, scale, (transforms - average) / scale


def kernel_pca(transforms: np.ndarray, ubm: Gmm, beta: float, most: int) -> KernelSpace:
    count, dim = transforms.shape[:2]
    average, spread, z = standardize(transforms)
    squares = (z**2).sum(axis=2)  # (S, D) q_ir
    gram = np.zeros((count, count))
    for r in range(dim):  # K − D, which centres to the same matrix and keeps a small β exact
        gram += np.expm1(-beta * (squares[:, r, None] + squares[:, r] - 2 * z[:, r] @ z[:, r].T))
    typical = gram.mean(axis=0)
    gram -= typical
    gram -= gram.mean(axis=1, keepdims=True)
    values, vectors = leading_eigenpairs(gram, min(most, count - 1))
    mixing = np.vstack([np.full(count, 1 / count), (vectors / np.sqrt(values)).T])  # [1/S, P]'

    xi = extended(ubm.means)
    u = np.empty((len(mixing), *ubm.means.shape))
    for r in range(dim):
        offsets = (transforms[:, r] - average[r]) @ xi.T  # (S, G) δ_igr
        exponents = beta * (2 * offsets - squares[:, r, None])
        if exponents.max() > np.log(LARGEST):
            raise _too_narrow(beta)
        u[:, :, r] = mixing @ np.expm1(exponents)
    u0 = mixing @ np.expm1(-beta * squares)
    if 1 + min(u[0].min(), u0[0].min()) < 10 * SMALLEST:
        raise _too_narrow(beta)

    unchanging = np.eye(dim, dim + 1, 1)  # The transform [0, I] leaves every mean where it is.
    to_identity = z - (unchanging - average) / spread
    kernel = np.expm1(-beta * (to_identity**2).sum(axis=2)).sum(axis=1)
    identity = mixing[1:] @ (kernel - typical)
    return KernelSpace(xi @ average.T, u, u0, values / count, vectors * np.sqrt(values), identity)


def _too_narrow(beta: float) -> UserError:
    return UserError(
        f"--beta={beta:g} in kemllr.conf makes the kernel too narrow for these background "
        "speakers: its values vanish or overflow. Lower it; 0.1 is usually safe"
    )


def _kernel_values(space: KernelSpace, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    weights = np.append(1, w).astype(space.u.dtype)
    return np.tensordot(weights, space.u, 1), weights @ space.u0


def means_at(space: KernelSpace, w: np.ndarray, beta: float) -> np.ndarray | None:
    """(G, D) μ(w), or None where a kernel value would not be positive."""
    u, u0 = _kernel_values(space, w)
    if 1 + min(u.min(), u0.min()) < SMALLEST:
        return None
    return space.centre + (np.log1p(u) - np.log1p(u0)) * (space.scale / (2 * beta))


def slopes_at(space: KernelSpace, w: np.ndarray, beta: float) -> np.ndarray:
    """(M, G, D) ∂μ/∂w."""
    u, u0 = _kernel_values(space, w)
    factor = np.asarray(space.scale / (2 * beta), u.dtype)
    slopes = space.u[1:] * (factor / (1 + u))
    slopes -= (space.u0[1:] * (factor / (1 + u0)))[:, None]
    return slopes


def fit(
    statistics: Statistics,
    ubm: Gmm,
    space: KernelSpace,
    beta: float,
    prior: float,
    start: np.ndarray | None = None,
    learn_ubm_weight: bool = False,
) -> np.ndarray:
    """Gauss-Newton from `start`, or else from w = 0. Returns the means.

    With `learn_ubm_weight`, one more weight moves the means from the centre toward the UBM.
    """
    size = len(space.variances)
    precision = prior / space.variances
    w = np.zeros(size)
    if start is not None and means_at(space, start, beta) is not None:
        w = start.astype(float)
    to_ubm = (ubm.means - space.centre).astype(space.u.dtype)
    if learn_ubm_weight:
        precision, w = np.append(precision, 0), np.append(w, 0)

    def value(w: np.ndarray) -> tuple[float, np.ndarray]:
        means = means_at(space, w[:size], beta)
        if means is None:
            return -np.inf, space.centre
        if learn_ubm_weight:
            means = means + w[size] * to_ubm
        return objective(statistics, ubm, means) - 0.5 * precision @ w**2, means

    best, means = value(w)
    if size == 0:  # The background speakers are all alike.
        return means
    for _ in range(MOST_ITERATIONS):
        slopes = slopes_at(space, w[:size], beta)
        if learn_ubm_weight:
            slopes = np.concatenate([slopes, [to_ubm]])
        step = subspace_step(statistics, ubm, means, slopes, precision, w)
        for _ in range(MOST_HALVINGS):
            reached, moved = value(w + step)
            if reached >= best:
                break
            step /= 2
        else:
            break  # No step raises the objective.
        gain = reached - best
        best, means = reached, moved
        w = w + step
        if gain < SMALL_GAIN:
            break
    return means
