"""Loops along tracks. A track is a row that holds one coefficient of every frame."""

import numpy as np
from numba import float32, float64, int16, int64

from dfasv.maths.kernels.compiler import Loop, kernel, reads, writes
from dfasv.maths.kernels.simd import count_below


@kernel(reads(float32, 2), writes(float32, 2))
def deltas() -> Loop:
    """The slope over two frames on either side, repeating the first and last frames."""

    def loop(x: np.ndarray, slopes: np.ndarray) -> None:
        last, two, tenth = x.shape[1] - 1, np.float32(2), np.float32(0.1)
        for d in range(len(x)):
            for t in range(last - 3):
                near = x[d, t + 3] - x[d, t + 1]
                slopes[d, t + 2] = (near + two * (x[d, t + 4] - x[d, t])) * tenth
            for t in (0, min(1, last), max(last - 1, 0), last):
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
    writes(int16, 1),
    writes(float32, 2),
)
def warp(window: int) -> Loop:
    """out[i, d] = quantiles[the rank of tracks[d, kept[i]] in the window from starts[i]].

    Values are compared in 16 bits, twice as many at a time. A rare tie moves a rank by one.
    `levels` is higher than any value where a window runs past the recording.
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
        for d in range(len(tracks)):
            for t in range(tracks.shape[1]):
                levels[t] = np.int32(tracks[d, t] * gains[d])
            for i in range(len(kept)):
                rank = count_below(levels, starts[i], window, levels[np.uint64(kept[i])])
                out[i, d] = quantiles[rank]

    return loop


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
