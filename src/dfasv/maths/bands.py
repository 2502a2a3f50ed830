"""Samples to the energy in each frequency band of each frame, by the steps that Kaldi takes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

BLOCK = 1024  # Frames whose spectra stay in the processor's cache.


def taper(kind: str, length: int) -> np.ndarray:
    """The window that fades a frame in and out: "hamming", or Kaldi's own "povey"."""
    window = np.hamming(length) if kind == "hamming" else np.hanning(length) ** 0.85
    return window.astype(np.float32)


def fft_size_for(window: int) -> int:
    """The smallest power of two that holds a frame of so many samples."""
    return 2 ** math.ceil(math.log2(window))


def top_frequency(high_freq: float, rate: int) -> float:
    """As in Kaldi, a `high_freq` of 0 or less counts from the Nyquist limit."""
    return high_freq if high_freq > 0 else rate / 2 + high_freq


def _mels(hertz: np.ndarray | float) -> np.ndarray:
    return 1127 * np.log1p(hertz / 700)


def triangles(hertz: np.ndarray, low: float, high: float, count: int, scale: str) -> np.ndarray:
    """(frequencies, count) filters, each of which peaks where its two neighbours end.

    The peaks are evenly spaced in Hz ("linear") or in mels. The sides are straight in Hz, as
    librosa has them ("mel"), or straight in mels, as Kaldi has them ("kaldi").
    """
    even_in_mels = np.linspace(_mels(low), _mels(high), count + 2)
    if scale == "kaldi":
        places, edges = _mels(hertz), even_in_mels
    elif scale == "mel":
        places, edges = hertz, 700 * np.expm1(even_in_mels / 1127)
    else:
        places, edges = hertz, np.linspace(low, high, count + 2)
    rising = (places[:, None] - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - places[:, None]) / (edges[2:] - edges[1:-1])
    return np.maximum(0, np.minimum(rising, falling)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Bands:
    shift: int  # samples from one frame to the next
    preemphasis: float
    taper: np.ndarray  # (samples in a frame,)
    filters: np.ndarray  # (FFT bins, bands)

    def count_frames(self, samples: int) -> int:
        """How many whole frames fit into so many samples."""
        return max(0, (samples - len(self.taper)) // self.shift + 1)

    def energies(self, samples: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each block of frames, (T, bands) the energy in each band, and (T,) that in all."""
        from dfasv.maths.kernels import spectra as loops

        samples = np.ascontiguousarray(samples, np.float32)
        fft_size = 2 * (len(self.filters) - 1)
        total = self.count_frames(len(samples))
        for first in range(0, total, BLOCK):
            count = min(BLOCK, total - first)
            frames, energy = np.empty((count, fft_size), np.float32), np.empty(count, np.float32)
            rest = samples[first * self.shift :]
            loops.frame()(rest, self.shift, self.preemphasis, self.taper, frames, energy)
            spectra = np.fft.rfft(frames, norm="forward")  # NumPy keeps float32 only if it scales.
            power = np.empty(spectra.shape, np.float32)
            loops.power()(spectra.view(np.float32).ravel(), fft_size, power.ravel())
            yield power @ self.filters, energy
