"""Loops that find, among all the Gaussians, those that matter to each frame.

A processor multiplies 16-bit integers twice as fast as floats. So all Gaussians are screened in
integers, which is good to a few hundredths of a nat, and those that pass are scored exactly.
Unsigned indices spare numba its check for negative ones, which would stop vectorization.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import float32, float64, int16, int32, uint32

from dfasv.maths.gmm import aligned_zeros, padded_width
from dfasv.maths.kernels.compiler import Loop, inlined, kernel, reads, writes
from dfasv.maths.kernels.simd import (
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

FULL_SCALE = 32000.0  # The norm of a scaled row. By Cauchy-Schwarz a product then fits in 31 bits.
SLACK = 3 * FULL_SCALE  # Over four standard deviations of the rounding error between two products.
NEGLIGIBLE = -np.log(1e-4)  # EM drops posteriors this far below the best: 0.05% of them in all.
BLOCK = 4 * TILE_ROWS  # Frames screened at a time.
GROUPS = 16  # Gaussian g is in group g % GROUPS. A group's leader is its best on one frame.
WORD = 64  # Gaussians whose rough scores are compared at once, as the bits of one integer.
LISTED_AT_ONCE = 4  # Gaussians that `_passing` lists between two tests for the end.
EXPS_AT_ONCE = 32  # Exponentials that `expect` takes as whole vectors.
LOWEST = -(2**31)  # No rough score is lower.
LOWEST_EXACT = -3e38  # This stands for minus infinity, which fast mathematics does not allow.


class Screen(NamedTuple):
    """A GMM as the kernels take it, on standardized features, which share the 16 bits well."""

    standardizer: np.ndarray  # (2, D) the centre, and 1 / scale
    exact: np.ndarray  # (G, W) the coefficients
    tiles: np.ndarray  # the same in 16 bits, for `multiply_tile`
    gain: float  # by which the coefficients were multiplied before they were rounded

    @classmethod
    def of(cls, centre: np.ndarray, scale: np.ndarray, exact: np.ndarray) -> Screen:
        count, width = exact.shape
        centred = exact - exact.mean(axis=0)  # This changes no ranking.
        gain = FULL_SCALE / max(np.linalg.norm(centred, axis=1).max(), 1)
        coarse = np.zeros((math.ceil(count / WORD) * WORD, width), np.int16)
        coarse[:count] = np.rint(centred * gain)

        # The 2D + 1 coefficients of a Gaussian fill D + 1 pairs, and the other pairs are padding.
        pairs = coarse.reshape(-1, TILE_COLUMNS, width // 2, 2)[:, :, : len(centre) + 1]
        by_pair = pairs.swapaxes(1, 2)  # (tiles, pairs, Gaussians in a tile, 2)
        tiles = aligned_zeros(by_pair.shape, np.int16)
        tiles[:] = by_pair
        return cls(np.array([centre, 1 / scale], np.float32), exact, tiles, float(gain))

    def room(self) -> np.ndarray:
        """An array for a block's rough scores, with a row for each frame.

        Rows whose length is a power of two would compete for the same places in the processor's
        cache, so each has GROUPS spare columns.
        """
        return aligned_zeros((BLOCK, len(self.tiles) * TILE_COLUMNS + GROUPS), np.int32)


# The types of the features, the fields of a Screen and its room, which `select` and `expect` take.
SCREENED = (
    reads(float32, 2),
    reads(float32, 2),
    reads(float32, 2),
    reads(int16, 4),
    float32,
    writes(int32, 2),
)


@inlined
def _expand(features: np.ndarray, standardizer: np.ndarray, dim: int, rows: np.ndarray) -> None:
    """Fill a block's rows with [x, x², 1] of the standardized features."""
    for t in range(len(features)):
        for k in range(2 * dim, rows.shape[1]):
            rows[t, k] = 1 if k == 2 * dim else 0
        for d in range(dim):
            x = (features[t, d] - standardizer[0, d]) * standardizer[1, d]
            rows[t, d], rows[t, dim + d] = x, x * x


@inlined
def _screen(
    features: np.ndarray,
    standardizer: np.ndarray,
    tiles: np.ndarray,
    dim: int,
    count: int,
    rows: np.ndarray,
    coarse: np.ndarray,
    gains: np.ndarray,
    rough: np.ndarray,
) -> None:
    """Give a block of frames its rough scores on all `count` Gaussians.

    It fills `rows` with [x, x², 1], `coarse` with each row times its `gains` in 16 bits, and
    `rough` with the products of those and the tiles.
    """
    width = rows.shape[1]
    _expand(features, standardizer, dim, rows)
    for t in range(len(features)):
        gains[t] = np.float32(FULL_SCALE) / np.sqrt(dot(rows, t, rows, t))
    for t in range(len(features)):
        fence()
        for k in range(width):
            coarse[t, k] = np.int32(np.rint(rows[t, k] * gains[t]))
    for tile in range(len(tiles)):
        for t in range(0, len(features), TILE_ROWS):
            multiply_tile(coarse, tiles, rough, t, tile, dim + 1)
    for g in range(count, len(tiles) * TILE_COLUMNS):  # The last tiles' padding must never pass.
        for t in range(BLOCK):
            rough[t, np.uint64(g)] = LOWEST


@inlined
def _passing(rough: np.ndarray, t: int, count: int, level: float, passed: np.ndarray) -> np.uint64:
    """List in `passed` the Gaussians whose rough score on frame t is above the level.

    Returns their number. Up to LISTED_AT_ONCE places after them are overwritten too.
    """
    found, one = np.uint64(0), np.uint64(1)
    threshold = np.int32(max(level, LOWEST))
    for start in range(0, count, WORD):
        bits = bits_above(rough, t, start, threshold)
        place = found
        found += count_bits(bits)
        while True:
            # So many are listed even if there are fewer, as a mispredicted branch would cost more.
            for _ in range(LISTED_AT_ONCE):
                # Subtracting 1 clears the lowest set bit, and sets all the bits below it.
                below_lowest_bit = ~bits & (bits - one)
                passed[place] = np.uint64(start) + count_bits(below_lowest_bit)
                bits &= bits - one  # The lowest set bit is now done with.
                place += one
            if not bits:
                break
    return found


@inlined
def _level(rough: np.ndarray, t: int, top: int, leaders: np.ndarray, rivals: np.ndarray) -> int:
    """A rough score that at least `top` Gaussians reach: that of the top-th best group leader.

    `leaders` is room for each group's best score, and `rivals` for how many leaders reach that.
    """
    for group in range(GROUPS):
        leaders[group], rivals[group] = LOWEST, 0
    for start in range(0, rough.shape[1] - GROUPS, GROUPS):
        fence()
        for group in range(GROUPS):
            leaders[group] = max(leaders[group], rough[t, np.uint64(start + group)])
    for other in range(GROUPS):
        for group in range(GROUPS):
            rivals[group] += 1 if leaders[other] >= leaders[group] else 0
    level = np.int32(LOWEST)
    for group in range(GROUPS):
        level = max(level, leaders[group] if rivals[group] >= top else np.int32(LOWEST))
    return int(level)


@kernel(*SCREENED, writes(uint32, 2))
def select(dim: int, top: int) -> Loop:
    """Each frame's `top` best Gaussians, best first."""
    width = padded_width(2 * dim + 1)

    def loop(
        features: np.ndarray,
        standardizer: np.ndarray,
        exact: np.ndarray,
        tiles: np.ndarray,
        _gain: float,
        rough: np.ndarray,
        index: np.ndarray,
    ) -> None:
        count = len(exact)
        rows, coarse = scratch((BLOCK, width), np.float32), scratch((BLOCK, width), np.int16)
        gains = scratch((BLOCK,), np.float32)
        passed = scratch((count + LISTED_AT_ONCE,), np.uint32)
        leaders, rivals = scratch((GROUPS,), np.int32), scratch((GROUPS,), np.int32)
        levels = scratch((BLOCK,), np.int32)
        # These hold one frame's best Gaussians so far, and their exact scores, best first.
        best, values = scratch((top + 1,), np.uint32), scratch((top + 1,), np.float32)
        for start in range(0, len(features), BLOCK):
            block = features[start : start + BLOCK]
            _screen(block, standardizer, tiles, dim, count, rows, coarse, gains, rough)
            for t in range(len(block)):
                levels[t] = _level(rough, t, top, leaders, rivals)
            for t in range(len(block)):
                for c in range(top):
                    values[c], best[c] = LOWEST_EXACT, c
                for i in range(_passing(rough, t, count, levels[t] - SLACK, passed)):
                    g = passed[i]
                    value = dot(rows, t, exact, g)
                    # An insertion without branches: each place keeps the better of its holder and
                    # g, and the other goes on to the next place as g.
                    for c in range(top):
                        better = value > values[c]
                        value, values[c] = min(value, values[c]), max(value, values[c])
                        holder = best[c]
                        best[c] = g if better else holder
                        g = holder if better else g
                for c in range(top):
                    index[np.uint64(start + t), c] = best[c]

    return loop


@kernel(
    reads(float32, 2), reads(float32, 2), reads(float32, 2), reads(uint32, 2), writes(float32, 2)
)
def weigh(dim: int, top: int) -> Loop:
    """The log-posteriors of each frame's chosen Gaussians among themselves. The first is best."""
    width = padded_width(2 * dim + 1)

    def loop(
        features: np.ndarray,
        standardizer: np.ndarray,
        exact: np.ndarray,
        index: np.ndarray,
        log_posteriors: np.ndarray,
    ) -> None:
        rows, values = scratch((BLOCK, width), np.float32), scratch((top,), np.float32)
        below_best, mass = scratch((top, BLOCK), np.float32), scratch((BLOCK,), np.float32)
        for start in range(0, len(features), BLOCK):
            block = features[start : start + BLOCK]
            _expand(block, standardizer, dim, rows)
            for t in range(len(block)):
                for c in range(top):
                    values[c] = dot(rows, t, exact, index[np.uint64(start + t), c])
                for c in range(top):
                    below_best[c, t] = values[c] - values[0]
            for t in range(len(block)):
                mass[t] = 0
            for c in range(top):
                for t in range(len(block)):
                    mass[t] += exp(below_best[c, t])
            for t in range(len(block)):
                for c in range(top):
                    log_posteriors[np.uint64(start + t), c] = below_best[c, t] - np.log(mass[t])

    return loop


@kernel(*SCREENED, writes(float32, 2), writes(float64, 1))
def expect(dim: int) -> Loop:
    """sums[g] += the posterior of g · [x, x², 1], and total[0] += each frame's log-likelihood."""
    width = padded_width(2 * dim + 1)

    def loop(
        features: np.ndarray,
        standardizer: np.ndarray,
        exact: np.ndarray,
        tiles: np.ndarray,
        gain: float,
        rough: np.ndarray,
        sums: np.ndarray,
        total: np.ndarray,
    ) -> None:
        count = len(exact)
        rows, coarse = scratch((BLOCK, width), np.float32), scratch((BLOCK, width), np.int16)
        gains = scratch((BLOCK,), np.float32)
        passed = scratch((count + LISTED_AT_ONCE,), np.uint32)
        shares = scratch((count + EXPS_AT_ONCE,), np.float32)
        for start in range(0, len(features), BLOCK):
            block = features[start : start + BLOCK]
            _screen(block, standardizer, tiles, dim, count, rows, coarse, gains, rough)
            for t in range(len(block)):
                leader = np.int32(LOWEST)
                for g in range(len(tiles) * TILE_COLUMNS):
                    leader = max(leader, rough[t, np.uint64(g)])
                negligible = NEGLIGIBLE * gain * gains[t]  # in the units of this frame's scores
                n = _passing(rough, t, count, leader - SLACK - negligible, passed)
                # `shares` first holds the exact scores, and then exp(score − best).
                best, mass = np.float32(LOWEST_EXACT), np.float32(0)
                for i in range(n):
                    shares[i] = dot(rows, t, exact, passed[i])
                    best = max(best, shares[i])
                for i in range(EXPS_AT_ONCE):  # The last vector is filled with no weight.
                    shares[n + np.uint64(i)] = LOWEST_EXACT
                for first in range(0, n, EXPS_AT_ONCE):
                    for i in range(EXPS_AT_ONCE):
                        shares[np.uint64(first + i)] = exp(shares[np.uint64(first + i)] - best)
                        mass += shares[np.uint64(first + i)]
                normalizer = np.float32(1) / mass
                total[0] += best - np.log(normalizer)
                for i in range(n):
                    add_scaled(sums, passed[i], shares[i] * normalizer, rows, t)

    return loop
