"""Cepstra to features: find the speech, add deltas, normalize, then drop the silent frames."""

from collections.abc import Iterable
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from dfasv.compiled import kernel
from dfasv.maths.cepstra import MfccOptions
from dfasv.maths.simd import count_below

DECIBEL = np.log(10) / 10  # in units of log energy
DIGITAL_SILENCE = 90 * DECIBEL  # this far under the peak, nothing was recorded
LEAST_RISE = 3 * DECIBEL  # speech stands out from the quietest tenth of a recording by this much
FAINTEST_PEAK = np.log(1e-8)  # a frame of 16-bit rounding noise has more energy than this


def find_speech(log_energy: np.ndarray, options: MfccOptions) -> np.ndarray:
    """(T,) which frames are speech. Kaldi's rule, with the peak in place of its fixed level."""
    peak = log_energy.max(initial=-np.inf)
    if peak < FAINTEST_PEAK or not options.vad:
        return np.full(len(log_energy), peak >= FAINTEST_PEAK)
    sound = log_energy[log_energy > peak - DIGITAL_SILENCE]
    noise = np.partition(sound, len(sound) // 10)[len(sound) // 10]
    threshold = (sound.mean() + peak - options.vad_range * DECIBEL) / 2
    return log_energy > max(threshold, noise + LEAST_RISE)


def make_features(
    cepstra: np.ndarray, options: MfccOptions, speech: np.ndarray | None = None
) -> np.ndarray:
    """(speech frames, D) from rows of [log energy, c1, ...]. `speech` overrides our own VAD."""
    speech = find_speech(cepstra[:, 0], options) if speech is None else speech
    kept, first = np.flatnonzero(speech), int(not options.use_energy)
    # From here on time runs along the rows: the cepstra, then each order of their deltas.
    streams = np.empty((options.delta_order + 1, cepstra.shape[1] - first, len(cepstra)), "f4")
    features = np.empty((len(kept), streams.shape[0] * streams.shape[1]), np.float32)
    if not len(kept):
        return features
    streams[0] = cepstra.T[first:]
    if options.use_energy:
        energy = streams[0, 0]
        np.maximum(energy, energy.max() - np.float32(DIGITAL_SILENCE), out=energy)
        energy -= energy[kept].mean()  # takes out the gain
    for order in range(options.delta_order):
        _deltas(streams[order], streams[order + 1])
    tracks = streams.reshape(-1, len(cepstra))

    # Windows are centred, shift inward at the ends, and include the silent frames.
    longest = options.normalization_window
    window = min(longest, len(speech))
    starts = np.minimum(np.maximum(kept - window // 2, 0), len(speech) - window)
    if options.normalization == "warp":
        gains = np.float32(32000) / (np.abs(tracks).max(axis=1) + np.float32(1e-20))
        levels = np.full(len(speech) + longest + 16, 32767, np.int16)
        _warp(tracks, gains, kept, starts, longest, _normal_quantiles(window), levels, features)
    elif options.normalization == "sliding":
        _standardize(tracks, kept, starts, window, np.zeros((len(speech) + 1, 2)), features)
    else:
        features[:] = tracks.T[kept]
        features -= features.mean(axis=0, dtype=float) * (options.normalization == "mean")
    return features


def first_speech(
    recordings: Iterable[tuple[np.ndarray, np.ndarray | None]], frames: int, options: MfccOptions
) -> np.ndarray:
    """Features of the first `frames` of speech, as if recording had stopped there.

    Neither the VAD's threshold, the deltas nor the normalization see any later audio.
    """

    def found(end: int) -> np.ndarray:
        return find_speech(cepstra[:end, 0], options) if given is None else given[:end]

    parts = []
    for cepstra, given in recordings:  # noqa: B007 (`found` reads them)
        end = min(frames, len(cepstra))
        while (missing := frames - found(end).sum()) > 0 and end < len(cepstra):
            end = min(end + max(missing, end // 500), len(cepstra))
        parts.append(make_features(cepstra[:end], options, found(end))[:frames])
        frames -= len(parts[-1])
        if not frames:
            break
    return np.concatenate(parts)


@lru_cache(maxsize=512)
def _normal_quantiles(window: int) -> np.ndarray:
    quantile = NormalDist().inv_cdf
    return np.array([quantile((rank + 0.5) / window) for rank in range(window)], np.float32)


@kernel("f4[:,:] f4[:,:]")
def _deltas(x: np.ndarray, slopes: np.ndarray) -> None:
    """The slope over two frames on either side, repeating the first and last frames."""
    last, two, tenth = x.shape[1] - 1, np.float32(2), np.float32(0.1)
    for d in range(len(x)):
        for t in range(last - 3):
            slopes[d, t + 2] = (x[d, t + 3] - x[d, t + 1] + two * (x[d, t + 4] - x[d, t])) * tenth
        for t in (0, min(1, last), max(last - 1, 0), last):
            near = x[d, min(t + 1, last)] - x[d, max(t - 1, 0)]
            slopes[d, t] = (near + two * (x[d, min(t + 2, last)] - x[d, max(t - 2, 0)])) * tenth


@kernel("f4[:,:] f4[:] i8[:] i8[:] N f4[:] i2[:] f4[:,:]")
def _warp(
    tracks: np.ndarray,
    gains: np.ndarray,
    kept: np.ndarray,
    starts: np.ndarray,
    window: int,
    normal: np.ndarray,
    levels: np.ndarray,
    out: np.ndarray,
) -> None:
    """Feature warping (Pelecanos and Sridharan): a value's rank in its window, as a quantile.

    Values are compared in 16 bits, twice as many at a time. A rare tie moves a rank by one.
    `levels` is higher than any value where a window runs past the recording.
    """
    for d in range(len(tracks)):
        for t in range(tracks.shape[1]):
            levels[t] = np.int32(tracks[d, t] * gains[d])
        for i in range(len(kept)):
            rank = count_below(levels, starts[i], window, levels[np.uint64(kept[i])])
            out[i, d] = normal[rank]


@kernel("f4[:,:] i8[:] i8[:] i8 f8[:,N] f4[:,:]")
def _standardize(
    tracks: np.ndarray,
    kept: np.ndarray,
    starts: np.ndarray,
    window: int,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    """Zero mean and unit variance in each window, from running sums of x and x²."""
    for d in range(len(tracks)):
        for t in range(tracks.shape[1]):
            sums[t + 1, 0] = sums[t, 0] + tracks[d, t]
            sums[t + 1, 1] = sums[t, 1] + np.float64(tracks[d, t]) ** 2
        for i in range(len(kept)):
            start, end = starts[i], starts[i] + window
            mean = (sums[end, 0] - sums[start, 0]) / window
            variance = (sums[end, 1] - sums[start, 1]) / window - mean**2
            out[i, d] = (tracks[d, kept[i]] - mean) / np.sqrt(max(variance, 1e-8))
