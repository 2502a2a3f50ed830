"""Cepstra to features: find the speech, add deltas, normalize, then drop the silent frames."""

from collections.abc import Iterable
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from dfasv.errors import UserError
from dfasv.maths.cepstra import MfccOptions

DECIBEL = np.log(10) / 10  # in units of log energy
DIGITAL_SILENCE = 90 * DECIBEL  # this far under the peak, nothing was recorded
LEAST_RISE = 3 * DECIBEL  # speech stands out from the quietest tenth of a recording by this much
FAINTEST_PEAK = np.log(1e-8)  # a frame of 16-bit rounding noise has more energy than this
HIGHEST_LEVEL = np.float32(32000)  # Warping ranks its values as 16-bit integers, up to this one.
# The values of rounded features. Warped ones vary by 32 steps of the coarse grid, and even second
# deltas that are not normalized vary by dozens of steps of the fine one.
COARSE_GRID = np.arange(-(2**7), 2**7, dtype=np.float32) / 32
FINE_GRID = np.arange(-(2**15), 2**15, dtype=np.float32) / 512


def find_speech(log_energy: np.ndarray, options: MfccOptions) -> np.ndarray:
    """(T,) which frames are speech. Kaldi's rule, with the peak in place of its fixed level."""
    peak = log_energy.max(initial=-np.inf)
    if peak < FAINTEST_PEAK:
        return np.zeros(len(log_energy), bool)
    if not options.vad:
        return np.ones(len(log_energy), bool)
    sound = log_energy[log_energy > peak - DIGITAL_SILENCE]
    noise = np.partition(sound, len(sound) // 10)[len(sound) // 10]
    threshold = (sound.mean() + peak - options.vad_range * DECIBEL) / 2
    return log_energy > max(threshold, noise + LEAST_RISE)


def make_features(
    cepstra: np.ndarray, options: MfccOptions, speech: np.ndarray | None = None
) -> np.ndarray:
    """(speech frames, D) from rows of [log energy, c1, ...]. `speech` overrides our own VAD."""
    from dfasv.maths.kernels import tracks as loops

    if speech is None:
        speech = find_speech(cepstra[:, 0], options)
    if speech.shape != (len(cepstra),):
        raise UserError(f"there are {len(cepstra)} frames, but {speech.size} decisions of the VAD")
    kept = np.flatnonzero(speech)
    first = 0 if options.use_energy else 1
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
        loops.deltas()(streams[order], streams[order + 1])
    tracks = streams.reshape(-1, len(cepstra))

    # Windows are centred, shift inward at the ends, and include the silent frames.
    window = min(options.normalization_window, len(speech))
    starts = np.clip(kept - window // 2, 0, len(speech) - window)
    if options.normalization == "warp":
        # Feature warping (Pelecanos and Sridharan): a rank in the window becomes a quantile.
        gains = HIGHEST_LEVEL / (np.abs(tracks).max(axis=1) + np.float32(1e-20))
        levels = loops.room_for_levels(tracks)
        loops.warp()(tracks, gains, kept, starts, _normal_quantiles(window), levels, features)
    elif options.normalization == "sliding":
        loops.standardize()(tracks, kept, starts, window, np.zeros((len(speech) + 1, 2)), features)
    else:
        features[:] = tracks.T[kept]
        if options.normalization == "mean":
            features -= features.mean(axis=0, dtype=float)
    if options.rounded:
        grid = _grid(options)
        step = grid[1] - grid[0]
        features = (np.rint(features / step) * step).clip(grid[0], grid[-1])
    return features


def possible_values(options: MfccOptions) -> np.ndarray | None:
    """The few values that features take, in order, if they are few.

    Unless they are rounded, a recording that is shorter than the window is warped to other values.
    """
    if options.rounded:
        return _grid(options)
    if options.normalization == "warp":
        return _normal_quantiles(options.normalization_window)
    return None


def _grid(options: MfccOptions) -> np.ndarray:
    return COARSE_GRID if options.normalization == "warp" else FINE_GRID


def first_speech(
    recordings: Iterable[tuple[np.ndarray, np.ndarray | None]], frames: int, options: MfccOptions
) -> np.ndarray:
    """Features of the first `frames` of speech, as if recording had stopped there.

    Neither the VAD's threshold, the deltas nor the normalization see any later audio.
    """
    parts = []
    for cepstra, given in recordings:
        end = min(frames, len(cepstra))
        while True:
            speech = find_speech(cepstra[:end, 0], options) if given is None else given[:end]
            missing = frames - speech.sum()
            if missing <= 0 or end == len(cepstra):
                break
            end = min(end + max(missing, end // 500), len(cepstra))
        parts.append(make_features(cepstra[:end], options, speech)[:frames])
        frames -= len(parts[-1])
        if not frames:
            break
    return np.concatenate(parts)


@lru_cache(maxsize=512)
def _normal_quantiles(window: int) -> np.ndarray:
    quantile = NormalDist().inv_cdf
    return np.array([quantile((rank + 0.5) / window) for rank in range(window)], np.float32)
