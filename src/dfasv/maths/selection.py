"""Find the Gaussians that matter to a frame, for top-C selection (Eq. 6) and for EM's E-step.

A processor multiplies 16-bit integers twice as fast as floats. So all Gaussians are screened in
integers, which is good to a few hundredths of a nat, and those that pass are scored exactly.
Unsigned indices spare numba its check for negative ones, which would stop vectorization.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dfasv.compiled import inlined, kernel
from dfasv.maths.gmm import Gmm, aligned_zeros
from dfasv.maths.simd import (
    TILE_COLUMNS,
    TILE_ROWS,
    add_scaled,
    bits_above,
    count_bits,
    dot,
    exp,
    fence,
    multiply_tile,
    scratch,
)

FULL_SCALE = 32000.0  # the norm of a scaled row; by Cauchy-Schwarz a product then fits in 31 bits
SLACK = 3 * FULL_SCALE  # over four standard deviations of the rounding error between two products
NEGLIGIBLE = -np.log(1e-4)  # EM drops posteriors this far below the best: 0.05% of them in all
BLOCK = 4 * TILE_ROWS  # frames screened at a time
GROUPS = 16  # Gaussian g is in group g % GROUPS
LOWEST = -(2**31)


class Screen(NamedTuple):
    """A GMM as the kernels take it, on standardized features, which share the 16 bits well."""

    standardizer: np.ndarray  # (2, D) the centre, and 1 / scale
    exact: np.ndarray  # (G, W) the coefficients
    tiles: np.ndarray  # the same in 16 bits, for `multiply_tile`
    gain: float  # from one to the other


SCREEN = "f4[N,N] f4[:,N] i2[:,N,N,N] f4"


@lru_cache(maxsize=32)
def _prepare(gmm: Gmm) -> Screen:
    centre = gmm.weights @ gmm.means
    scale = np.sqrt(gmm.weights @ (gmm.variances + (gmm.means - centre) ** 2))
    standard = gmm.weights / scale.prod(), (gmm.means - centre) / scale, gmm.variances / scale**2
    exact = Gmm(*standard).coefficients
    centred = exact - exact.mean(axis=0)  # changes no ranking
    gain = FULL_SCALE / max(np.linalg.norm(centred, axis=1).max(), 1)
    coarse = np.pad(np.rint(centred * gain).astype(np.int16), [(0, -len(exact) % 64), (0, 0)])
    pairs = coarse.reshape(-1, TILE_COLUMNS, exact.shape[1] // 2, 2)[:, :, : len(centre) + 1]
    tiles = aligned_zeros(pairs.swapaxes(1, 2).shape, np.int16)
    tiles[:] = pairs.swapaxes(1, 2)
    return Screen(np.array([centre, 1 / scale], np.float32), exact, tiles, gain)


def align(ubm: Gmm, features: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """(T, C) indices of the best Gaussians, best first, and their log-posteriors among those C."""
    index = np.empty((len(features), min(top, len(ubm.weights))), np.uint32)
    log_posteriors = np.empty(index.shape, np.float32)
    _select(np.ascontiguousarray(features, np.float32), *_prepare(ubm), index, log_posteriors)
    return index, log_posteriors


def expect(gmm: Gmm, features: np.ndarray) -> tuple[np.ndarray, float]:
    """The E-step: (G, 2D + 1) sums of posterior × [x, x², 1], and the total log-likelihood."""
    screen, dim = _prepare(gmm), features.shape[1]
    sums, total = aligned_zeros(screen.exact.shape), np.zeros(1)
    _expect(np.ascontiguousarray(features, np.float32), *screen, sums, total)
    centre, scale = screen.standardizer[0].astype(float), 1 / screen.standardizer[1].astype(float)
    first, second, counts, _ = np.hsplit(sums.astype(float), [dim, 2 * dim, 2 * dim + 1])
    x = scale * first + centre * counts  # back from the standardized features
    squares = scale**2 * second + centre * (scale * first + x)
    return np.hstack([x, squares, counts]), total[0]


@inlined
def _screen(
    features: np.ndarray,
    standardizer: np.ndarray,
    tiles: np.ndarray,
    count: int,
    rows: np.ndarray,
    coarse: np.ndarray,
    gains: np.ndarray,
    rough: np.ndarray,
) -> None:
    """Fill a block's rows [x, x², 1], the same in 16 bits, and their products with the tiles."""
    dim, width = standardizer.shape[1], rows.shape[1]
    for t in range(len(features)):
        for k in range(2 * dim, width):
            rows[t, k] = k == 2 * dim
        for d in range(dim):
            x = (features[t, d] - standardizer[0, d]) * standardizer[1, d]
            rows[t, d], rows[t, dim + d] = x, x * x
    for t in range(len(features)):
        gains[t] = np.float32(FULL_SCALE) / np.sqrt(dot(rows, t, rows, t))
    for t in range(len(features)):
        fence()
        for k in range(width):
            coarse[t, k] = np.int32(np.rint(rows[t, k] * gains[t]))
    for tile in range(len(tiles)):
        for t in range(0, len(features), TILE_ROWS):
            multiply_tile(coarse, tiles, rough, t, tile)
    for g in range(count, len(tiles) * TILE_COLUMNS):
        for t in range(BLOCK):
            rough[t, np.uint64(g)] = LOWEST


@inlined
def _passing(rough: np.ndarray, t: int, count: int, level: float, passed: np.ndarray) -> np.uint64:
    """List the Gaussians whose rough score is above the level. Returns their number."""
    n, one, lowest = np.uint64(0), np.uint64(1), np.int32(max(level, LOWEST))
    for start in range(0, count, 64):
        bits = bits_above(rough, t, start, lowest)
        place, n = n, n + count_bits(bits)
        while True:  # four at a time, even if there are fewer: a mispredicted branch costs more
            for _ in range(4):
                passed[place] = np.uint64(start) + count_bits(~bits & (bits - one))
                bits &= bits - one
                place += one
            if not bits:
                break
    return n


@inlined
def _lead(rough: np.ndarray, t: int, leaders: np.ndarray) -> None:
    """The best rough score of each group."""
    for group in range(GROUPS):
        leaders[group] = LOWEST
    for start in range(0, rough.shape[1] - GROUPS, GROUPS):
        fence()
        for group in range(GROUPS):
            leaders[group] = max(leaders[group], rough[t, np.uint64(start + group)])


@kernel(f"f4[:,N] {SCREEN} u4[:,N] f4[:,N]")
def _select(
    features: np.ndarray,
    standardizer: np.ndarray,
    exact: np.ndarray,
    tiles: np.ndarray,
    _gain: float,
    index: np.ndarray,
    log_posteriors: np.ndarray,
) -> None:
    (count, width), top = exact.shape, index.shape[1]
    rows, coarse = scratch((BLOCK, width), np.float32), scratch((BLOCK, width), np.int16)
    rough = scratch((BLOCK, len(tiles) * TILE_COLUMNS + GROUPS), np.int32)
    gains, passed = scratch((BLOCK,), np.float32), scratch((count + 4,), np.uint32)
    leaders, beaten = scratch((GROUPS,), np.int32), scratch((GROUPS,), np.int32)
    levels, values = scratch((BLOCK,), np.int32), scratch((top + 1,), np.float32)
    best, mass = scratch((top, BLOCK), np.float32), scratch((BLOCK,), np.float32)
    names = scratch((top + 1,), np.uint32)
    for start in range(0, len(features), BLOCK):
        block = features[start : start + BLOCK]
        _screen(block, standardizer, tiles, count, rows, coarse, gains, rough)
        for t in range(len(block)):
            # At least C Gaussians are as good as the C-th best leader.
            _lead(rough, t, leaders)
            for group in range(GROUPS):
                beaten[group] = 0
            for other in range(GROUPS):
                for group in range(GROUPS):
                    beaten[group] += leaders[other] >= leaders[group]
            level = np.int32(LOWEST)
            for group in range(GROUPS):
                level = max(level, leaders[group] if beaten[group] >= top else np.int32(LOWEST))
            levels[t] = level
        for t in range(len(block)):
            for c in range(top):
                values[c], names[c] = -3e38, c
            for i in range(_passing(rough, t, count, levels[t] - SLACK, passed)):
                g = passed[i]
                value = dot(rows, t, exact, g)
                for c in range(top):  # it sinks to its place, and the rest move down
                    better = value > values[c]
                    value, values[c] = min(value, values[c]), max(value, values[c])
                    g, names[c] = names[c] if better else g, g if better else names[c]
            for c in range(top):
                index[np.uint64(start + t), c], best[c, t] = names[c], values[c] - values[0]
        for t in range(len(block)):
            mass[t] = 0
        for c in range(top):
            for t in range(len(block)):
                mass[t] += exp(best[c, t])
        for t in range(len(block)):
            for c in range(top):
                log_posteriors[np.uint64(start + t), c] = best[c, t] - np.log(mass[t])


@kernel(f"f4[:,N] {SCREEN} f4[:,N] f8[:]")
def _expect(
    features: np.ndarray,
    standardizer: np.ndarray,
    exact: np.ndarray,
    tiles: np.ndarray,
    gain: float,
    sums: np.ndarray,
    total: np.ndarray,
) -> None:
    count, width = exact.shape
    rows, coarse = scratch((BLOCK, width), np.float32), scratch((BLOCK, width), np.int16)
    rough = scratch((BLOCK, len(tiles) * TILE_COLUMNS + GROUPS), np.int32)
    gains, passed = scratch((BLOCK,), np.float32), scratch((count + 4,), np.uint32)
    shares = scratch((count + 32,), np.float32)
    for start in range(0, len(features), BLOCK):
        block = features[start : start + BLOCK]
        _screen(block, standardizer, tiles, count, rows, coarse, gains, rough)
        for t in range(len(block)):
            leader = np.int32(LOWEST)
            for g in range(len(tiles) * TILE_COLUMNS):
                leader = max(leader, rough[t, np.uint64(g)])
            n = _passing(rough, t, count, leader - SLACK - NEGLIGIBLE * gain * gains[t], passed)
            best, mass = np.float32(-3e38), np.float32(0)
            for i in range(n):
                shares[i] = dot(rows, t, exact, passed[i])
                best = max(best, shares[i])
            for i in range(32):
                shares[n + np.uint64(i)] = -3e38
            for first in range(0, n, 32):  # whole vectors
                for i in range(32):
                    shares[np.uint64(first + i)] = exp(shares[np.uint64(first + i)] - best)
                    mass += shares[np.uint64(first + i)]
            total[0] += best + np.log(mass)
            for i in range(n):
                add_scaled(sums, passed[i], shares[i] / mass, rows, t)
