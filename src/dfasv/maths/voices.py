"""Synthetic voices for the demo and the tests: pulses through a vocal tract, then a channel."""

import zlib

import numpy as np

RATE, STEP = 8000, 960  # a sound lasts one step
VOWELS = np.array(
    [
        [280, 2250, 2900],
        [400, 1950, 2550],
        [560, 1750, 2500],
        [720, 1150, 2450],
        [580, 880, 2450],
        [430, 1050, 2300],
        [310, 900, 2250],
        [490, 1400, 1800],
    ]
)


def _random(*names: str) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(name.encode()) for name in names])


def speak(speaker: str, gender: str, recording: str, seconds: float) -> np.ndarray:
    """Samples at 8 kHz. The same names give the same samples."""
    person, take, female = _random(speaker), _random(speaker, recording), gender == "f"
    pitch = (205 if female else 115) * np.exp(person.normal(0, 0.08) + take.normal(0, 0.06))
    tract = (1.12 if female else 1.0) * np.exp(person.normal(0, 0.035) + take.normal(0, 0.015))
    vowels = (
        VOWELS
        * tract
        * np.exp(person.normal(0, 0.035, VOWELS.shape) + take.normal(0, 0.02, VOWELS.shape))
    )

    count = int(seconds * RATE / STEP)
    formants = vowels[take.integers(len(vowels), size=count)] * np.exp(
        take.normal(0, 0.04, (count, 3))
    )
    hertz = np.fft.rfftfreq(2 * STEP, 1 / RATE)
    relative = hertz / formants[..., None]
    response = np.prod(1 / np.hypot(1 - relative**2, relative * 110 / formants[..., None]), axis=1)
    response *= np.exp(
        sum(take.normal(0, 0.3) * np.cos(np.pi * k * hertz / hertz[-1]) for k in range(1, 5))
    )

    melody = pitch * np.exp(
        np.interp(
            np.arange((count + 1) * STEP) / STEP, np.arange(count), take.normal(0, 0.08, count)
        )
    )
    pulses = np.diff(np.floor(np.cumsum(melody / RATE)), prepend=0) + take.normal(
        0, 0.02, len(melody)
    )
    pieces = np.lib.stride_tricks.sliding_window_view(pulses, 2 * STEP)[::STEP] * np.hanning(
        2 * STEP
    )
    loudness = np.exp(take.normal(0, 0.3, count)) * (take.random(count) > 0.2)  # and pauses
    sounds = np.fft.irfft(np.fft.rfft(pieces) * response * (hertz > 50)) * loudness[:, None]
    samples = (sounds[1:, :STEP] + sounds[:-1, STEP:]).ravel()
    samples += take.normal(0, samples.std() * 10 ** (-take.uniform(18, 35) / 20), len(samples))
    return samples * take.uniform(0.1, 0.8) / np.abs(samples).max()
