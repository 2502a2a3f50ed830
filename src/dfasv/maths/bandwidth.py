"""How high a recording really reaches, whatever its sampling rate.

The spectrum is cut into slices of 500 Hz. Speech comes and goes, and the noise that rounding or a
circuit adds does not. So a slice has content if its energy rises well above its own floor, and is
more than a faint trace of the rest.
"""

from enum import IntEnum

import numpy as np

SLICE = 500  # Hz
FRAME_SECONDS = 0.032
FRAMES_AT_ONCE = 1024
WIDE_FROM = 5500  # Hz. Telephone audio ends at 4,000, and a resampler lets a little more through.
ROUNDING = 2.0**-30 / 12  # The power of the noise that rounding to 16 bits adds.
# Speech loses under 30 dB at the two edges of the telephone band together, unless it is filtered.
TELEPHONE_LOSS = 45

# These are ratios of power, written from their decibels.
LEAST_RISE = 10 ** (5 / 10)  # Steady noise in one slice varies by less than this.
FAINTEST = 10 ** (-62 / 10)  # Resamplers and codecs leave traces this far under the loudest slice.
# Noise hides the upper slices unless the speech stands this far above it, or its part near 3 kHz.
CLEAR, CLEAR_AT_3_KHZ = 10 ** (45 / 10), 10 ** (20 / 10)


class Band(IntEnum):
    """Impostors sound more alike the less of the band is left, so calibration needs these."""

    WIDE = 0
    NARROW = 1  # up to 4 kHz
    TELEPHONE = 2  # about 300 to 3,400 Hz


def band_of(samples: np.ndarray, rate: int) -> Band:
    """A recording counts as wide unless it shows that it is not."""
    if not is_narrow(samples, rate):
        return Band.WIDE
    if _loss_at_telephone_edges(samples, rate) > TELEPHONE_LOSS:
        return Band.TELEPHONE
    return Band.NARROW


def bandwidth(samples: np.ndarray, rate: int) -> float:
    """The Hz up to which there is content, in whole slices. Silence and steady noise give 0."""
    return _highest_content(*_levels(samples, rate))


def is_wide(samples: np.ndarray, rate: int) -> bool:
    """Whether the recording shows content well above the telephone band."""
    return rate >= 2 * WIDE_FROM and bandwidth(samples, rate) >= WIDE_FROM


def is_narrow(samples: np.ndarray, rate: int) -> bool:
    """Whether the recording shows that it has no content well above the telephone band.

    Speech in loud noise may be neither wide nor narrow.
    """
    if rate < 2 * WIDE_FROM:
        return True
    floor, peak = _levels(samples, rate)
    if _highest_content(floor, peak) >= WIDE_FROM:
        return False
    noise = floor[WIDE_FROM // SLICE - 1]  # in the slice that ends there
    peak_at_3_khz = peak[3000 // SLICE - 1]
    return bool(peak.max() > CLEAR * noise or peak_at_3_khz > CLEAR_AT_3_KHZ * noise)


def _highest_content(floor: np.ndarray, peak: np.ndarray) -> float:
    """The Hz at which the highest slice with content ends."""
    rises = peak > LEAST_RISE * floor
    is_more_than_a_trace = peak > FAINTEST * peak.max()
    with_content = np.flatnonzero(rises & is_more_than_a_trace)
    if len(with_content) == 0:
        return 0.0
    return float(SLICE * (with_content[-1] + 1))


def _levels(samples: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """Each slice's floor and its peak, as powers."""
    powers = _slice_powers(samples, rate)
    if len(powers) < 3:
        return np.zeros(powers.shape[1]), np.zeros(powers.shape[1])
    # The median of three frames in a row passes over clicks, which reach into every slice.
    steady = np.median([powers[:-2], powers[1:-1], powers[2:]], axis=0)
    floor, peak = np.percentile(steady, [20, 99], axis=0)
    # Rounding noise stops in the pauses of a faint recording, so it too seems to come and go. The
    # floor is therefore raised to that noise, but to no more than 40 dB under the peak: a recording
    # that is so faint was never rounded to 16 bits.
    lowest_floor = min(ROUNDING, 1e-4 * peak.max())
    return np.maximum(floor, lowest_floor), peak


def _frames(samples: np.ndarray, rate: int) -> np.ndarray:
    """(frames, samples in one) the recording in frames that do not overlap."""
    size = round(FRAME_SECONDS * rate)
    count = len(samples) // size
    return samples[: count * size].reshape(count, size)


def _slice_powers(samples: np.ndarray, rate: int) -> np.ndarray:
    """(frames, slices), on a scale on which white noise has its own power in every slice."""
    frames = _frames(samples, rate)
    size = frames.shape[1]
    taper = np.hanning(size)
    slices = rate // (2 * SLICE)
    # A product with these (FFT bins, slices) weights gives the mean of each slice's bins.
    slice_of_bin = np.fft.rfftfreq(size, 1 / rate) // SLICE
    membership = np.where(slice_of_bin[:, None] == np.arange(slices), 1.0, 0.0)
    weights = membership / (membership.sum(axis=0) * np.sum(taper**2))

    ceiling, bottom = frames.max(initial=-np.inf), frames.min(initial=np.inf)
    parts = [np.empty((0, slices))]
    for first in range(0, len(frames), FRAMES_AT_ONCE):
        block = frames[first : first + FRAMES_AT_ONCE]
        highest, lowest = block.max(axis=1), block.min(axis=1)
        is_unclipped = (highest < ceiling) & (lowest > bottom)  # Clipping spreads into every slice.
        has_sound = highest > lowest  # Digital silence lacks even the noise.
        spectra = np.fft.rfft(block[is_unclipped & has_sound] * taper)
        parts.append(np.abs(spectra) ** 2 @ weights)
    return np.concatenate(parts)


def _loss_at_telephone_edges(samples: np.ndarray, rate: int) -> float:
    """The dB by which the spectrum falls from inside the telephone band to just outside it."""
    frames = _frames(samples, rate)
    size = frames.shape[1]
    stride = max(1, len(frames) // FRAMES_AT_ONCE)
    spectra = np.fft.rfft(frames[::stride] * np.hanning(size))
    power = np.sum(np.abs(spectra) ** 2, axis=0) + 1e-30
    hertz = np.fft.rfftfreq(size, 1 / rate)

    def decibels(low: float, high: float) -> float:
        return 10 * np.log10(power[(hertz >= low) & (hertz <= high)].mean())

    at_lower_edge = decibels(340, 1000) - decibels(90, 220)
    at_upper_edge = decibels(2800, 3250) - decibels(3590, 3760)
    return at_lower_edge + at_upper_edge
