"""How high a recording really reaches, whatever its sampling rate.

Speech comes and goes, and the noise that rounding or a circuit adds does not. So a band has
content if its energy rises well above its own floor, and is more than a faint trace of the rest.
"""

from enum import IntEnum

import numpy as np

BAND = 500  # Hz
FRAME_SECONDS = 0.032
FRAMES_AT_ONCE = 1024
LEAST_RISE = 10 ** (5 / 10)  # Steady noise in such a band varies by less than these 5 dB.
FAINTEST = 10 ** (-62 / 10)  # Of the strongest band. Resamplers and codecs leave traces under it.
WIDE = 5500  # Hz. Telephone audio ends at 4,000, and a resampler lets a little more through.
ROUNDING = 2.0**-30 / 12  # The power of the noise that rounding to 16 bits adds.
# Noise hides the upper bands unless the speech stands this far above it, or its part near 3 kHz.
CLEAR, CLEAR_AT_3_KHZ = 10 ** (45 / 10), 10 ** (20 / 10)
# The dB lost at both edges of the telephone band together. Unfiltered speech loses under 30.
TELEPHONE_LOSS = 45


def bandwidth(samples: np.ndarray, rate: int) -> float:
    """The Hz up to which there is content, in steps of BAND. Silence and steady noise give 0."""
    return _highest_content(*_levels(samples, rate))


def is_wide(samples: np.ndarray, rate: int) -> bool:
    """Whether the recording shows content well above the telephone band."""
    return rate >= 2 * WIDE and bandwidth(samples, rate) >= WIDE


def is_narrow(samples: np.ndarray, rate: int) -> bool:
    """Whether it shows that it has none. Speech in loud noise may be neither wide nor narrow."""
    if rate < 2 * WIDE:
        return True
    floor, peak = _levels(samples, rate)
    if _highest_content(floor, peak) >= WIDE:
        return False
    noise = floor[WIDE // BAND - 1]
    return bool(peak.max() > CLEAR * noise or peak[2500 // BAND] > CLEAR_AT_3_KHZ * noise)


def _highest_content(floor: np.ndarray, peak: np.ndarray) -> float:
    with_content = np.flatnonzero((peak > LEAST_RISE * floor) & (peak > FAINTEST * peak.max()))
    if len(with_content) == 0:
        return 0.0
    return float(BAND * (with_content[-1] + 1))


def _levels(samples: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """Each band's floor and its peak."""
    powers = _band_powers(samples, rate)
    if len(powers) < 3:
        return np.zeros(powers.shape[1]), np.zeros(powers.shape[1])
    # The median of three frames in a row passes over clicks, which reach into every band.
    steady = np.median([powers[:-2], powers[1:-1], powers[2:]], axis=0)
    floor, peak = np.percentile(steady, [20, 99], axis=0)
    # Rounding noise stops in the pauses of a faint recording, so it too seems to come and go.
    # A recording that is fainter still cannot have been rounded.
    return np.maximum(floor, min(ROUNDING, 1e-4 * peak.max())), peak


def _band_powers(samples: np.ndarray, rate: int) -> np.ndarray:
    """(frames, bands), on a scale on which white noise has its own power in every band."""
    size = round(FRAME_SECONDS * rate)
    frames, taper = samples[: len(samples) // size * size].reshape(-1, size), np.hanning(size)
    band_of_bin = np.fft.rfftfreq(size, 1 / rate) // BAND
    members = band_of_bin[:, None] == np.arange(rate // (2 * BAND))
    weights = members / (members.sum(axis=0) * np.sum(taper**2))
    ceiling, bottom = frames.max(initial=-np.inf), frames.min(initial=np.inf)
    parts = [np.empty((0, members.shape[1]))]
    for first in range(0, len(frames), FRAMES_AT_ONCE):
        block = frames[first : first + FRAMES_AT_ONCE]
        # Clipping spreads into every band, and digital silence lacks even the noise.
        highest, lowest = block.max(axis=1), block.min(axis=1)
        block = block[(highest < ceiling) & (lowest > bottom) & (highest > lowest)]
        parts.append(np.abs(np.fft.rfft(block * taper)) ** 2 @ weights)
    return np.concatenate(parts)


class Band(IntEnum):
    """Impostors sound more alike the less of the band is left, so calibration needs these."""

    WIDE = 0
    NARROW = 1  # up to 4 kHz
    TELEPHONE = 2  # about 300 to 3,400 Hz


def band_of(samples: np.ndarray, rate: int) -> Band:
    if not is_narrow(samples, rate):
        return Band.WIDE
    size = round(FRAME_SECONDS * rate)
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    frames = frames[:: max(1, len(frames) // FRAMES_AT_ONCE)]
    power = np.sum(np.abs(np.fft.rfft(frames * np.hanning(size))) ** 2, axis=0) + 1e-30
    hertz = np.fft.rfftfreq(size, 1 / rate)

    def level(low: float, high: float) -> float:
        return 10 * np.log10(power[(hertz >= low) & (hertz <= high)].mean())

    loss = (level(340, 1000) - level(90, 220)) + (level(2800, 3250) - level(3590, 3760))
    return Band.TELEPHONE if loss > TELEPHONE_LOSS else Band.NARROW
