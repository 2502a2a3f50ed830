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
    person = _random(speaker)  # This draws what stays the same in all of a speaker's recordings,
    take = _random(speaker, recording)  # and this draws what differs.
    female = gender == "f"
    pitch = (205 if female else 115) * np.exp(person.normal(0, 0.08) + take.normal(0, 0.06))
    tract = (1.12 if female else 1.0) * np.exp(person.normal(0, 0.035) + take.normal(0, 0.015))
    accent = person.normal(0, 0.035, VOWELS.shape) + take.normal(0, 0.02, VOWELS.shape)
    vowels = VOWELS * tract * np.exp(accent)

    # Each sound is a vowel: three resonances, heard through the recording's channel.
    count = int(seconds * RATE / STEP)
    spoken = vowels[take.integers(len(vowels), size=count)]
    formants = spoken * np.exp(take.normal(0, 0.04, (count, 3)))
    hertz = np.fft.rfftfreq(2 * STEP, 1 / RATE)
    relative = hertz / formants[..., None]
    response = np.prod(1 / np.hypot(1 - relative**2, relative * 110 / formants[..., None]), axis=1)
    ripples = [take.normal(0, 0.3) * np.cos(np.pi * k * hertz / hertz[-1]) for k in range(1, 5)]
    response *= np.exp(sum(ripples))

    # The vocal folds give a pulse in each period of a wandering pitch, and some breath.
    times = np.arange((count + 1) * STEP) / STEP
    melody = pitch * np.exp(np.interp(times, np.arange(count), take.normal(0, 0.08, count)))
    pulses = np.diff(np.floor(np.cumsum(melody / RATE)), prepend=0)
    pulses += take.normal(0, 0.02, len(melody))

    # The sounds overlap by half, and a fifth of them are pauses.
    pieces = np.lib.stride_tricks.sliding_window_view(pulses, 2 * STEP)[::STEP]
    pieces = pieces * np.hanning(2 * STEP)
    loudness = np.exp(take.normal(0, 0.3, count))
    loudness[take.random(count) <= 0.2] = 0
    response[:, hertz <= 50] = 0
    sounds = np.fft.irfft(np.fft.rfft(pieces) * response) * loudness[:, None]
    samples = (sounds[1:, :STEP] + sounds[:-1, STEP:]).ravel()
    samples += take.normal(0, samples.std() * 10 ** (-take.uniform(18, 35) / 20), len(samples))
    return samples * take.uniform(0.1, 0.8) / np.abs(samples).max()
