"""Loops over frames whose best Gaussians are known.

Each returns False, and goes no further, if its arrays do not fit each other. Once a width has
been checked, the compiler also knows it. Indices are made unsigned, which spares numba its check
for negative ones.
"""

import numpy as np
from numba import float32, float64, int64, uint32

from dfasv.maths.kernels.compiler import Loop, inlined, kernel, reads, writes
from dfasv.maths.kernels.simd import add_scaled, dot, exp, scratch

# Frames are scored in blocks of this many. `score` multiplies a number of up to C for each frame of
# a block, so C ** BLOCK must fit in a float64.
BLOCK = 128


@inlined
def _highest(index: np.ndarray, start: int, frames: int) -> np.uint32:
    """The highest Gaussian that these frames name."""
    first, highest = np.uint64(start * index.shape[1]), np.uint32(0)
    for i in range(frames * index.shape[1]):
        highest = max(highest, index.flat[first + np.uint64(i)])
    return highest


@kernel(
    reads(float32, 2),
    reads(uint32, 2),
    reads(float32, 2),
    reads(float32, 2),
    reads(int64, 2),
    writes(float64, 1),
    reads(float32, 1),
    writes(float32, 2),
)
def score(width: int, top: int) -> Loop:
    """totals[s] = Σ_t log Σ_c exp(log_posteriors[t, c] + rows[t] · model[index[t, c]]).

    If `weights` is not empty, also sums[g] += weights[s] · the model's posterior of g · rows[t].
    """

    def loop(
        rows: np.ndarray,
        index: np.ndarray,
        log_posteriors: np.ndarray,
        model: np.ndarray,
        bounds: np.ndarray,
        totals: np.ndarray,
        weights: np.ndarray,
        sums: np.ndarray,
    ) -> bool:
        if rows.shape[1] != width or model.shape[1] != width or sums.shape[1] != width:
            return False
        if index.shape[1] != top or log_posteriors.shape[1] != top or bounds.shape[1] != 2:
            return False
        if len(index) != len(rows) or len(log_posteriors) != len(rows):
            return False
        terms = scratch((top, BLOCK), np.float32)
        best, mass = scratch((BLOCK,), np.float32), scratch((BLOCK,), np.float32)
        for s in range(len(bounds)):
            if not 0 <= bounds[s, 0] <= bounds[s, 1] <= len(rows):
                return False
            totals[s] = 0
            for start in range(bounds[s, 0], bounds[s, 1], BLOCK):
                frames = min(BLOCK, bounds[s, 1] - start)
                if _highest(index, start, frames) >= len(model):
                    return False
                for i in range(frames):
                    t = np.uint64(start + i)
                    for c in range(top):
                        terms[c, i] = log_posteriors[t, c] + dot(rows, t, model, index[t, c])
                # log Σ exp(terms) = best + log(mass), where mass = Σ exp(terms − best).
                for i in range(frames):
                    highest = terms[0, i]
                    for c in range(1, top):
                        highest = terms[c, i] if terms[c, i] > highest else highest
                    best[i], mass[i] = highest, 0
                for c in range(top):
                    for i in range(frames):
                        terms[c, i] = exp(terms[c, i] - best[i])
                        mass[i] += terms[c, i]
                total, product = 0.0, 1.0
                for i in range(frames):
                    total += best[i]
                    product *= mass[i]  # A block then needs only one logarithm.
                totals[s] += total + np.log(product)
                if len(weights) == 0:
                    continue
                # A term's share of its frame's mass is that Gaussian's posterior under the model.
                for i in range(frames):
                    t = np.uint64(start + i)
                    for c in range(top):
                        add_scaled(sums, index[t, c], weights[s] * terms[c, i] / mass[i], rows, t)
        return True

    return loop


@kernel(writes(float32, 2), reads(uint32, 2), reads(float32, 2), reads(float32, 2))
def subtract_shifts(dim: int, top: int) -> Loop:
    """features[t] -= Σ_c posteriors[t, c] · shifts[index[t, c]]."""

    def loop(
        features: np.ndarray, index: np.ndarray, posteriors: np.ndarray, shifts: np.ndarray
    ) -> bool:
        if features.shape[1] != dim or shifts.shape[1] != dim:
            return False
        if index.shape[1] != top or posteriors.shape[1] != top:
            return False
        if len(index) != len(features) or len(posteriors) != len(features):
            return False
        for t in range(len(features)):
            for c in range(top):
                g, share = index[t, c], posteriors[t, c]
                if g >= len(shifts):
                    return False
                for d in range(dim):
                    features[t, d] -= share * shifts[g, d]
        return True

    return loop
