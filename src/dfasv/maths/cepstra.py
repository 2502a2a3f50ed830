"""Samples to mel cepstra, computed as Kaldi does, but the same at any gain."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from dfasv.compiled import kernel
from dfasv.settings import Options, setting

BLOCK = 1024  # frames whose spectra stay in the cache
TINY = np.float32(1e-20)  # keeps the log of digital silence finite, far below any real sound


@dataclass(frozen=True)
class MfccOptions(Options):
    conf = "mfcc"
    sample_frequency: int = setting(8000, "all audio is resampled to this", least=4000, most=48000)
    frame_length: float = setting(32.0, "Hamming window, ms", least=5, most=250)
    frame_shift: float = setting(10.0, "ms", least=1, most=100)
    preemphasis_coefficient: float = setting(0.97, "0 for none", least=0, most=1)
    low_freq: float = setting(100.0, "lower edge of the band, Hz", least=0)
    high_freq: float = setting(3800.0, "upper edge, Hz; 0 or less counts from the Nyquist limit")
    num_mel_bins: int = setting(23, "triangular filters", least=3, most=256)
    filter_scale: str = setting("mel", "how the filters are spaced", choices=("mel", "linear"))
    num_ceps: int = setting(15, "coefficients, the energy included", least=2, most=128)
    use_energy: bool = setting(True, "log energy and c1, c2, ...; else the cepstra from c1 alone")
    delta_order: int = setting(1, "time derivatives appended", least=0, most=2)
    vad: bool = setting(True, "drop silent frames")
    vad_range: float = setting(
        52.0, "speech is louder than halfway from the mean to this many dB under the peak", least=1
    )
    normalization: str = setting(
        "warp",
        "feature warping, sliding mean and variance, the recording's mean, or nothing",
        choices=("warp", "sliding", "mean", "none"),
    )
    normalization_window: int = setting(301, "frames, for warp and sliding", least=3, most=30001)

    def conflict(self) -> str | None:
        if not self.low_freq < self.top_frequency <= self.sample_frequency / 2:
            return "keep 0 <= --low-freq < --high-freq <= half of --sample-frequency"
        if self.num_ceps + (not self.use_energy) > self.num_mel_bins:
            return "--num-ceps needs more filters: lower it, or raise --num-mel-bins"
        if self.frame_shift > self.frame_length:
            return "--frame-shift must not exceed --frame-length"
        return None

    @property
    def top_frequency(self) -> float:
        return self.high_freq + (self.sample_frequency / 2 if self.high_freq <= 0 else 0)

    @property
    def window(self) -> int:
        return round(self.frame_length * self.sample_frequency / 1000)

    @property
    def shift(self) -> int:
        return round(self.frame_shift * self.sample_frequency / 1000)

    @property
    def fft_size(self) -> int:
        return 1 << (self.window - 1).bit_length()

    def frames(self, seconds: float) -> int:
        return max(1, round(seconds * 1000 / self.frame_shift))


def filter_bank(options: MfccOptions) -> np.ndarray:
    """(FFT bins, mel bins). Importing librosa takes a second, so callers keep the result."""
    if options.filter_scale == "linear":
        hertz = np.fft.rfftfreq(options.fft_size, 1 / options.sample_frequency)
        edges, step = np.linspace(
            options.low_freq, options.top_frequency, options.num_mel_bins + 2, retstep=True
        )
        return np.maximum(0, 1 - abs(hertz[:, None] - edges[1:-1]) / step).astype(np.float32)
    import librosa.filters

    return librosa.filters.mel(
        sr=options.sample_frequency,
        n_fft=options.fft_size,
        n_mels=options.num_mel_bins,
        fmin=options.low_freq,
        fmax=options.top_frequency,
        htk=True,
        norm=None,
    ).T.copy()


@cache
def _tables(options: MfccOptions) -> tuple[np.ndarray, np.ndarray]:
    """The Hamming window, and the (mel bins, cepstra) cosine transform."""
    bins, orders = options.num_mel_bins, np.arange(options.num_ceps + (not options.use_energy))
    cosines = np.cos(np.pi / bins * np.outer(np.arange(bins) + 0.5, orders))
    return np.hamming(options.window).astype("f4"), (np.sqrt(2 / bins) * cosines).astype("f4")


class Analyser:
    """Takes a recording in blocks of any size, so that a long one is never in memory."""

    def __init__(self, options: MfccOptions, filters: np.ndarray) -> None:
        self.options, self.filters, (self.hamming, self.dct) = options, filters, _tables(options)
        self.parts = [np.empty((0, self.dct.shape[1]), np.float32)]
        self.pending = np.empty(0, np.float32)

    def feed(self, samples: np.ndarray) -> None:
        window, shift = self.options.window, self.options.shift
        samples = np.ascontiguousarray(samples, np.float32)
        if len(self.pending):
            samples = np.concatenate([self.pending, samples])
        count = max(0, (len(samples) - window) // shift + 1)
        for first in range(0, count, BLOCK):
            self.parts.append(self._cepstra(samples[first * shift :], min(BLOCK, count - first)))
        self.pending = samples[count * shift :].copy()

    def cepstra(self) -> np.ndarray:
        """Rows of [log energy, c1, c2, ...]."""
        return np.concatenate(self.parts)

    def _cepstra(self, samples: np.ndarray, count: int) -> np.ndarray:
        options = self.options
        frames, energy = np.empty((count, options.fft_size), "f4"), np.empty(count, "f4")
        emphasis = options.preemphasis_coefficient
        _frame(samples, options.shift, emphasis, self.hamming, frames, energy)
        spectra = np.fft.rfft(frames, norm="forward")  # numpy keeps to float32 only if it scales
        power = np.empty(spectra.shape, np.float32)
        _power(spectra.view(np.float32).ravel(), options.fft_size, power.ravel())
        cepstra = np.log(power @ self.filters + TINY) @ self.dct
        cepstra[:, 0] = np.log(energy + TINY)
        return cepstra


@kernel("f4[:] i8 f4 f4[:] f4[:,:] f4[:]")
def _frame(
    samples: np.ndarray,
    shift: int,
    preemphasis: np.float32,
    hamming: np.ndarray,
    frames: np.ndarray,
    energy: np.ndarray,
) -> None:
    """Remove each frame's offset, take its energy, then pre-emphasize and window it."""
    size = len(hamming)
    for t in range(len(frames)):
        x = samples[t * shift : t * shift + size]
        offset, power = np.float32(0), np.float32(0)
        for i in range(size):
            offset += x[i]
        offset /= np.float32(size)
        for i in range(size):
            power += (x[i] - offset) * (x[i] - offset)
        energy[t] = power
        leak = (np.float32(1) - preemphasis) * offset
        frames[t, 0] = (x[0] - preemphasis * x[0] - leak) * hamming[0]
        for i in range(size - 1):
            frames[t, i + 1] = (x[i + 1] - preemphasis * x[i] - leak) * hamming[i + 1]
        for i in range(size, frames.shape[1]):
            frames[t, i] = 0


@kernel("f4[:] f4 f4[:]")
def _power(spectra: np.ndarray, gain: np.float32, power: np.ndarray) -> None:
    """From real and imaginary parts side by side."""
    for k in range(len(power)):
        real, imaginary = gain * spectra[2 * k], gain * spectra[2 * k + 1]
        power[k] = real * real + imaginary * imaginary
