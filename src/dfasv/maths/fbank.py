"""Log mel filter banks, the input of speaker networks, as Kaldi's compute-fbank-feats has them."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from dfasv.maths.bands import Bands, fft_size_for, taper, top_frequency, triangles

FLOOR = np.finfo(np.float32).eps  # Kaldi takes the logarithm of no less than this.


@dataclass(frozen=True)
class FbankOptions:
    """These have Kaldi's names. They come from a network, so they have no conf file."""

    sample_frequency: int = 16000
    num_mel_bins: int = 80
    window_type: str = "povey"  # or "hamming"
    snip_edges: bool = True  # If false, the recording is mirrored to fill the frames at its ends.
    frame_length: float = 25.0  # ms
    frame_shift: float = 10.0  # ms
    preemphasis_coefficient: float = 0.97
    low_freq: float = 20.0
    high_freq: float = 0.0  # 0 or less counts from the Nyquist limit.

    def __post_init__(self) -> None:
        if self.window_type not in ("povey", "hamming"):
            raise ValueError(f"the window must be povey or hamming, not {self.window_type}")


@cache
def _bands(options: FbankOptions) -> Bands:
    rate = options.sample_frequency
    window = int(rate * options.frame_length / 1000)
    shift = int(rate * options.frame_shift / 1000)
    hertz = np.fft.rfftfreq(fft_size_for(window), 1 / rate)
    top = top_frequency(options.high_freq, rate)
    filters = triangles(hertz, options.low_freq, top, options.num_mel_bins, "kaldi")
    fade = taper(options.window_type, window)
    return Bands(shift, options.preemphasis_coefficient, fade, filters)


def log_mel(samples: np.ndarray, options: FbankOptions) -> np.ndarray:
    """(T, bins), without dither. Kaldi reads samples on the 16-bit scale, from -32768 to 32767."""
    bands = _bands(options)
    if not options.snip_edges:
        samples = _mirrored(samples, len(bands.taper), bands.shift)
    parts = [np.log(np.maximum(in_bands, FLOOR)) for in_bands, _ in bands.energies(samples)]
    if not parts:
        return np.empty((0, options.num_mel_bins), np.float32)
    return np.concatenate(parts)


def _mirrored(samples: np.ndarray, window: int, shift: int) -> np.ndarray:
    """Extend the recording, so that frame t is centred on the middle of its t-th shift."""
    count = (len(samples) + shift // 2) // shift
    if count == 0:
        return samples[:0]
    padded = np.pad(samples, (window // 2 - shift // 2, window), "symmetric")
    return padded[: (count - 1) * shift + window]
