"""Cepstra to features: find the speech, add deltas, normalize, then drop the silent frames."""

from collections.abc import Iterable
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from dfasv.maths.cepstra import MfccOptions
from dfasv.maths.compiled import kernel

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
    static = cepstra.T.astype(np.float32, order="C")  # from here on, time runs along the rows
    if speech.any():
        np.maximum(static[0], static[0].max() - np.float32(DIGITAL_SILENCE), out=static[0])
        static[0] -= static[0, speech].mean()  # takes out the gain
    streams = [static if options.use_energy else static[1:]]
    for _ in range(options.delta_order):
        streams.append(_deltas(streams[-1]))
    tracks, kept = np.concatenate(streams), np.flatnonzero(speech)
    if not len(kept):
        return np.empty((0, len(tracks)), np.float32)

    # Windows are centred, shift inward at the ends, and include the silent frames.
    window = min(options.normalization_window, len(speech))
    starts = np.clip(kept - window // 2, 0, len(speech) - window)
    features = np.empty((len(kept), len(tracks)), np.float32)
    if options.normalization == "warp":
        gains = np.float32(32000) / (np.abs(tracks).max(axis=1) + np.float32(1e-20))
        _warp(tracks, gains, kept, starts, _normal_quantiles(window), features)
    elif options.normalization == "sliding":
        _standardize(tracks, kept, starts, window, features)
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


@kernel("f4[:,::1](f4[:,::1])")
def _deltas(tracks: np.ndarray) -> np.ndarray:
    """The slope over two frames on either side, repeating the first and last frames."""
    slopes, count = np.empty_like(tracks), tracks.shape[1]
    x = np.empty(count + 4, np.float32)
    for d in range(len(tracks) if count else 0):
        x[0] = x[1] = tracks[d, 0]
        x[count + 2] = x[count + 3] = tracks[d, count - 1]
        for t in range(count):
            x[t + 2] = tracks[d, t]
        for t in range(count):
            slopes[d, t] = (x[t + 3] - x[t + 1] + np.float32(2) * (x[t + 4] - x[t])) / np.float32(
                10
            )
    return slopes


@kernel("(f4[:,::1], f4[::1], i8[::1], i8[::1], f4[::1], f4[:,::1])")
def _warp(
    tracks: np.ndarray,
    gains: np.ndarray,
    kept: np.ndarray,
    starts: np.ndarray,
    normal: np.ndarray,
    out: np.ndarray,
) -> None:
    """Feature warping (Pelecanos and Sridharan): a value's rank in its window, as a quantile.

    Values are compared in 16 bits, twice as many at a time. A rare tie moves a rank by one.
    """
    window, count = len(normal), tracks.shape[1]
    span = -(-window // 64) * 64  # whole vectors; `inside` masks the surplus
    levels, inside = np.zeros(count + span, np.int16), np.zeros(span, np.int16)
    for k in range(window):
        inside[k] = 1
    for d in range(len(tracks)):
        for t in range(count):
            levels[t] = np.int32(tracks[d, t] * gains[d])
        for i in range(len(kept)):
            level, start, rank = levels[np.uint64(kept[i])], np.uint64(starts[i]), np.int16(0)
            for k in range(span):
                rank = np.int16(rank + (inside[k] & (levels[start + np.uint64(k)] < level)))
            out[i, d] = normal[np.uint16(rank)]


@kernel("(f4[:,::1], i8[::1], i8[::1], i8, f4[:,::1])")
def _standardize(
    tracks: np.ndarray, kept: np.ndarray, starts: np.ndarray, window: int, out: np.ndarray
) -> None:
    """Zero mean and unit variance in each window, from running sums."""
    sums, squares = np.zeros(tracks.shape[1] + 1), np.zeros(tracks.shape[1] + 1)
    for d in range(len(tracks)):
        for t in range(tracks.shape[1]):
            sums[t + 1] = sums[t] + tracks[d, t]
            squares[t + 1] = squares[t] + np.float64(tracks[d, t]) ** 2
        for i in range(len(kept)):
            start, end = starts[i], starts[i] + window
            mean = (sums[end] - sums[start]) / window
            variance = (squares[end] - squares[start]) / window - mean**2
            out[i, d] = (tracks[d, kept[i]] - mean) / np.sqrt(max(variance, 1e-8))
