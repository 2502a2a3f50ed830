"""Find each frame's C best Gaussians: screen all in 16-bit integers, then score the best exactly.

A CPU multiplies 16-bit integers twice as fast as floats, and only the ranking is needed here.
The screen is good to a few hundredths of a nat, so it passes on a spare candidate.
This module imports numba, so import it where it is used.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from dfasv.maths.compiled import kernel
from dfasv.maths.gmm import Gmm

SPARE_CANDIDATES = 1
FULL_SCALE = 32000.0  # the norm of a scaled row; by Cauchy-Schwarz a product then fits in 31 bits
TILE_FRAMES, TILE_GAUSSIANS = 6, 16  # a tile of sums that stays in the CPU's registers
BLOCK = 2 * TILE_FRAMES
GROUPS = 4 * TILE_GAUSSIANS  # Gaussian g competes in group g % GROUPS
LOWEST = -(2**31)


def select(ubm: Gmm, features: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """(T, C) indices of the best Gaussians, best first, and log of their weight × density."""
    index = np.empty((len(features), min(top, len(ubm.weights))), np.uint32)
    log_likelihood = np.empty(index.shape, np.float32)
    _select(np.require(features, np.float32, ["C", "W"]), *_screen(ubm), index, log_likelihood)
    return index, log_likelihood


@lru_cache(maxsize=32)
def _screen(ubm: Gmm) -> tuple[np.ndarray, ...]:
    """The UBM as `_select` wants it."""
    # Standardized features have similar ranges, so they share the 16 bits well.
    centre = ubm.weights @ ubm.means
    scale = np.sqrt(ubm.weights @ (ubm.variances + (ubm.means - centre) ** 2))
    standard = Gmm(
        ubm.weights / scale.prod(), (ubm.means - centre) / scale, ubm.variances / scale**2
    )
    exact = standard.coefficients
    count, width = exact.shape
    padded = -(-count // GROUPS) * GROUPS

    centred = exact - exact.mean(axis=0)  # changes no ranking
    coarse = np.zeros((padded, width), np.int16)
    coarse[:count] = np.rint(centred * FULL_SCALE / (np.linalg.norm(centred, axis=1).max() + 1e-9))
    pairs = coarse.reshape(-1, TILE_GAUSSIANS, width // 2, 2)[:, :, : len(centre) + 1]
    tiles = pairs.transpose(0, 2, 1, 3).copy()

    # A key is a score whose low bits name its Gaussian, so a plain maximum also tells who won.
    masks, names = labels = np.zeros((2, padded), np.int32)
    masks[:count] = -(1 << (padded - 1).bit_length())
    names[:count], names[count:] = np.arange(count), LOWEST
    return np.array([centre, 1 / scale], np.float32), exact, tiles, labels


@intrinsic
def _screen_tile(
    _typing: Any, coarse: Any, tiles: Any, labels: Any, keys: Any, leaders: Any, t: Any, tile: Any
) -> Any:
    """For the frames from t and the Gaussians g of one tile:

        keys[t, g] = (coarse[t] · the coefficients of g) & labels[0, g] | labels[1, g]
        leaders[t, g % GROUPS] = the larger of itself and that key

    It is written in LLVM's portable vectors, as numba cannot keep a tile in registers by itself.
    """

    def vector(bits: int, length: int = TILE_GAUSSIANS) -> Any:
        return ir.VectorType(ir.IntType(bits), length)

    def generate(context: Any, code: Any, signature: Any, values: Any) -> None:
        coarse, tiles, labels, keys, leaders = (
            (kind, context.make_array(kind)(context, code, value))
            for kind, value in zip(signature.args[:5], values, strict=False)
        )
        t, tile = values[5:]
        number, lanes = t.type, 2 * TILE_GAUSSIANS

        def address(array: Any, kind: Any, *place: Any) -> Any:
            pointer = cgutils.get_item_pointer(context, code, array[0], array[1], place)
            return code.bitcast(pointer, kind.as_pointer())

        def load(array: Any, kind: Any, *place: Any) -> Any:
            return code.load(address(array, kind, *place), align=2)

        def pick(source: Any, chosen: Any) -> Any:
            return code.shuffle_vector(source, source, vector(32, len(chosen))(list(chosen)))

        frames = [code.add(t, number(i)) for i in range(TILE_FRAMES)]
        totals = [cgutils.alloca_once_value(code, vector(32)(None)) for _ in frames]
        with cgutils.for_range(code, code.extract_value(tiles[1].shape, 1)) as loop:
            weights = load(tiles, vector(16, lanes), tile, loop.index, number(0), number(0))
            for frame, total in zip(frames, totals, strict=True):  # two columns at once: pmaddwd
                pair = load(coarse, vector(32, 1), frame, code.mul(loop.index, number(2)))
                pairs = code.bitcast(pick(pair, [0] * TILE_GAUSSIANS), vector(16, lanes))
                products = code.mul(*(code.sext(v, vector(32, lanes)) for v in (pairs, weights)))
                sums = code.add(*(pick(products, range(odd, lanes, 2)) for odd in (0, 1)))
                code.store(code.add(code.load(total), sums), total)

        g = code.mul(tile, number(TILE_GAUSSIANS))
        group = code.urem(g, number(GROUPS))
        mask, name = (load(labels, vector(32), number(row), g) for row in (0, 1))
        for frame, total in zip(frames, totals, strict=True):
            key = code.or_(code.and_(code.load(total), mask), name)
            leader = load(leaders, vector(32), frame, group)
            leader = code.select(code.icmp_signed(">", key, leader), key, leader)
            code.store(key, address(keys, vector(32), frame, g), align=4)
            code.store(leader, address(leaders, vector(32), frame, group), align=4)

    return types.void(coarse, tiles, labels, keys, leaders, types.intp, types.intp), generate


@kernel("(f4[:,::1], f4[:,::1], f4[:,::1], i2[:,:,:,::1], i4[:,::1], u4[:,::1], f4[:,::1])")
def _select(
    features: np.ndarray,
    standardizer: np.ndarray,
    exact: np.ndarray,
    tiles: np.ndarray,
    labels: np.ndarray,
    index: np.ndarray,
    value: np.ndarray,
) -> None:
    (count, width), dim, top = exact.shape, features.shape[1], index.shape[1]
    padded = labels.shape[1]
    groups = min(GROUPS, padded)  # always GROUPS, but a constant would be unrolled, not vectorized
    rows = np.zeros((BLOCK, width), np.float32)  # [x, x², 1]
    coarse = np.zeros((BLOCK, width), np.int16)
    keys = np.empty((BLOCK, padded + 16), np.int32)  # rows 4096 bytes apart would clash in cache
    leaders = np.empty((BLOCK, GROUPS), np.int32)
    for start in range(0, len(features), BLOCK):
        frames = min(BLOCK, len(features) - start)
        for t in range(frames):
            for d in range(dim):
                x = (features[start + t, d] - standardizer[0, d]) * standardizer[1, d]
                rows[t, d], rows[t, np.uint64(dim + d)] = x, x * x
            rows[t, 2 * dim] = 1
            energy = np.float32(0)
            for k in range(width):
                energy += rows[t, k] * rows[t, k]
            gain = np.float32(FULL_SCALE) / np.sqrt(energy)
            for k in range(width):
                coarse[t, k] = np.int32(np.rint(rows[t, k] * gain))
            for group in range(groups):
                leaders[t, group] = LOWEST
        for tile in range(len(tiles)):
            for t in range(0, frames, TILE_FRAMES):
                _screen_tile(coarse, tiles, labels, keys, leaders, t, tile)  # type: ignore[call-arg]

        for rank in range(min(top + SPARE_CANDIDATES, count)):
            for t in range(frames):
                # Take the best leader, and let the next best of its group succeed it.
                winner, successor = np.int32(LOWEST), np.int32(LOWEST)
                for group in range(groups):
                    winner = max(winner, leaders[t, group])
                g = np.uint32(winner & ~labels[0, 0])
                keys[t, g] = LOWEST
                for row in range(padded // GROUPS):
                    successor = max(successor, keys[t, np.uint64(row * GROUPS + g % GROUPS)])
                leaders[t, g % GROUPS] = successor

                score = np.float32(0)
                for k in range(width):
                    score += rows[t, k] * exact[g, k]
                frame, place = np.uint64(start + t), min(rank, top)
                while place > 0 and value[frame, place - 1] < score:  # an insertion sort
                    if place < top:
                        value[frame, place] = value[frame, place - 1]
                        index[frame, place] = index[frame, place - 1]
                    place -= 1
                if place < top:
                    value[frame, place], index[frame, place] = score, g
