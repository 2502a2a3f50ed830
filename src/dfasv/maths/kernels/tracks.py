"""Loops along tracks. A track is a row that holds one coefficient of every frame."""

import math

import numpy as np
from numba import float32, float64, int16, int64

from dfasv.maths.gmm import aligned_zeros
from dfasv.maths.kernels.compiler import Loop, kernel, reads, writes
from dfasv.maths.kernels.simd import SHORTS, count_below, scratch


@kernel(reads(float32, 2), writes(float32, 2))
def deltas() -> Loop:
    """The slope over two frames on either side, repeating the first and last frames."""

    def loop(x: np.ndarray, slopes: np.ndarray) -> None:
        last, two, tenth = x.shape[1] - 1, np.float32(2), np.float32(0.1)
        for d in range(len(x)):
            for t in range(last - 3):  # The frames in the middle have all four neighbours.
                near = x[d, t + 3] - x[d, t + 1]
                slopes[d, t + 2] = (near + two * (x[d, t + 4] - x[d, t])) * tenth
            for t in (0, min(1, last), max(last - 1, 0), last):  # These are the two ends.
                near = x[d, min(t + 1, last)] - x[d, max(t - 1, 0)]
                far = x[d, min(t + 2, last)] - x[d, max(t - 2, 0)]
                slopes[d, t] = (near + two * far) * tenth

    return loop


@kernel(
    reads(float32, 2),
    reads(float32, 1),
    reads(int64, 1),
    reads(int64, 1),
    reads(float32, 1),
    writes(int16, 2),
    writes(float32, 2),
)
def warp() -> Loop:
    """out[i, d] = quantiles[the rank of tracks[d, kept[i]] in the window from starts[i]].

    A window has a frame for each quantile. Values are compared in 16 bits, twice as many at a
    time, and a rare tie moves a rank by one. `levels` is room for them, from `room_for_levels`.
    """

    def loop(
        tracks: np.ndarray,
        gains: np.ndarray,
        kept: np.ndarray,
        starts: np.ndarray,
        quantiles: np.ndarray,
        levels: np.ndarray,
        out: np.ndarray,
    ) -> None:
        dim, ranks = len(tracks), scratch((levels.shape[1],), np.uint16)
        for t in range(tracks.shape[1]):
            for d in range(dim):
                levels[t, d] = np.int32(tracks[d, t] * gains[d])
        for i in range(len(kept)):
            for column in range(0, dim, SHORTS):
                count_below(levels, kept[i], starts[i], len(quantiles), column, ranks[column:])
            for d in range(dim):
                out[i, d] = quantiles[ranks[d]]

    return loop


def room_for_levels(tracks: np.ndarray) -> np.ndarray:
    """A row of whole vectors for each frame."""
    dim, frames = tracks.shape
    return aligned_zeros((frames, math.ceil(dim / SHORTS) * SHORTS), np.int16)


@kernel(
    reads(float32, 2),
    reads(int64, 1),
    reads(int64, 1),
    int64,
    writes(float64, 2),
    writes(float32, 2),
)
def standardize() -> Loop:
    """Zero mean and unit variance in each window, from running sums of x and x²."""

    def loop(
        tracks: np.ndarray,
        kept: np.ndarray,
        starts: np.ndarray,
        window: int,
        sums: np.ndarray,
        out: np.ndarray,
    ) -> None:
        for d in range(len(tracks)):
            total, squares = 0.0, 0.0
            for t in range(tracks.shape[1]):
                total += tracks[d, t]
                squares += np.float64(tracks[d, t]) ** 2
                sums[t + 1, 0], sums[t + 1, 1] = total, squares
            for i in range(len(kept)):
                start, end = starts[i], starts[i] + window
                mean = (sums[end, 0] - sums[start, 0]) / window
                variance = (sums[end, 1] - sums[start, 1]) / window - mean**2
                out[i, d] = (tracks[d, kept[i]] - mean) / np.sqrt(max(variance, 1e-8))

    return loop
