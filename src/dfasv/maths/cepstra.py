"""Samples to mel cepstra, computed as Kaldi does, but the same at any gain."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from dfasv.errors import UserError
from dfasv.maths.bands import Bands, fft_size_for, taper, top_frequency, triangles
from dfasv.settings import Options, setting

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
    filter_scale: str = setting(
        "mel",
        "how the filters are spaced; kaldi is mel, with sides that are straight in mels",
        choices=("mel", "linear", "kaldi"),
    )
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
    rounded: bool = setting(
        False, "round features to 16 bits, or to 8 if they are warped, to halve their size on disk"
    )

    def conflict(self) -> str | None:
        if not self.low_freq < self.top_frequency <= self.sample_frequency / 2:
            return "keep 0 <= --low-freq < --high-freq <= half of --sample-frequency"
        if self.num_columns > self.num_mel_bins:
            return "--num-ceps needs more filters: lower it, or raise --num-mel-bins"
        if self.frame_shift > self.frame_length:
            return "--frame-shift must not exceed --frame-length"
        return None

    @property
    def num_columns(self) -> int:
        """The width of the cepstra. The energy is always the first column, as the VAD needs it."""
        return self.num_ceps if self.use_energy else self.num_ceps + 1

    @property
    def top_frequency(self) -> float:
        return top_frequency(self.high_freq, self.sample_frequency)

    @property
    def window(self) -> int:
        return round(self.frame_length * self.sample_frequency / 1000)

    @property
    def shift(self) -> int:
        return round(self.frame_shift * self.sample_frequency / 1000)

    @property
    def fft_size(self) -> int:
        return fft_size_for(self.window)

    def frames(self, seconds: float) -> int:
        return max(1, round(seconds * 1000 / self.frame_shift))


@cache
def filter_bank(options: MfccOptions) -> np.ndarray:
    """(FFT bins, mel bins) the weight of each frequency in each filter."""
    hertz = np.fft.rfftfreq(options.fft_size, 1 / options.sample_frequency)
    band = options.low_freq, options.top_frequency
    filters = triangles(hertz, *band, options.num_mel_bins, options.filter_scale)
    if not filters.any(axis=0).all():
        raise UserError(
            "mfcc.conf: some mel filters are empty; lower --num-mel-bins, or widen the band"
        )
    return filters


def cosine_transform(options: MfccOptions) -> np.ndarray:
    """(mel bins, cepstra) the way from log energies to cepstra."""
    bins, orders = options.num_mel_bins, np.arange(options.num_columns)
    cosines = np.cos(np.pi / bins * np.outer(np.arange(bins) + 0.5, orders))
    return (np.sqrt(2 / bins) * cosines).astype(np.float32)


@cache
def _tables(options: MfccOptions) -> tuple[Bands, np.ndarray]:
    """The way from samples to band energies, and from their logs to cepstra."""
    hamming = taper("hamming", options.window)
    bands = Bands(options.shift, options.preemphasis_coefficient, hamming, filter_bank(options))
    return bands, cosine_transform(options)


class Analyser:
    """Takes a recording in blocks of any size, so that a long one is never in memory."""

    def __init__(self, options: MfccOptions) -> None:
        self.options = options
        self.bands, self.dct = _tables(options)
        self.parts = [np.empty((0, options.num_columns), np.float32)]
        self.pending = np.empty(0, np.float32)

    def feed(self, samples: np.ndarray) -> None:
        samples = np.ascontiguousarray(samples, np.float32)
        if len(self.pending):
            samples = np.concatenate([self.pending, samples])
        for in_bands, energy in self.bands.energies(samples):
            cepstra = np.log(in_bands + TINY) @ self.dct
            cepstra[:, 0] = np.log(energy + TINY)
            self.parts.append(cepstra)
        used = self.bands.count_frames(len(samples)) * self.options.shift
        self.pending = samples[used:].copy()

    def cepstra(self) -> np.ndarray:
        """Rows of [log energy, c1, c2, ...]."""
        return np.concatenate(self.parts)
