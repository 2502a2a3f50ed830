"""Make a recording harder: shorter, noisy, reverberant, or sent over a telephone line.

A degradation is plain data, and the same seed always gives the same samples.
"""

import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np

from dfasv.errors import UserError
from dfasv.maths.cepstra import TINY, MfccOptions
from dfasv.maths.features import find_speech

STEP = 0.01  # seconds between the places where a cut may start
TALKERS = 6  # at once, in babble
NOISE_SECONDS = 60  # of the synthetic noise, from which each recording takes its own stretch
ROOMS = 6
REVERBERATION = 0.3, 0.7  # Seconds to fade by 60 dB, from a living room to a bare office.
ROOM_NOISE = 20  # dB under the speech
TELEPHONE_RATE, TELEPHONE_BAND = 8000, (300, 3400)
LOW_EDGES, HIGH_EDGES = (100, 500), (2800, 3900)  # Hz, between which a random filter's edges lie


@dataclass(frozen=True)
class Degradation:
    kind: str  # "cut", "noise", "reverb", "telephone" or "filter"
    amount: float = 0.0  # The seconds of a cut, or the signal-to-noise ratio in dB.


def parse_degradation(name: str) -> Degradation | None:
    """Read a name such as test-2s, cut-0.5s, noise-10db, reverb, telephone or filter."""
    number = r"\d{1,6}(?:\.\d+)?"
    if name in ("reverb", "telephone", "filter"):
        return Degradation(name)
    cut = re.fullmatch(rf"(?:test|cut)-({number})s", name)
    if cut and float(cut[1]) > 0:
        return Degradation("cut", float(cut[1]))
    noise = re.fullmatch(rf"noise-(-?{number})d[bB]", name)
    if noise and abs(float(noise[1])) <= 200:
        return Degradation("noise", float(noise[1]))
    return None


def degrade(
    samples: np.ndarray,
    rate: int,
    degradation: Degradation,
    seed: int,
    noise: np.ndarray | None = None,
) -> np.ndarray:
    """Mono samples at the same rate. `noise` has that rate too; without it, pink noise is added."""
    samples = np.asarray(samples, np.float32)
    random = np.random.default_rng(seed)
    if degradation.kind == "cut":
        return _cut(samples, rate, degradation.amount, random)
    if not samples.any():
        return samples
    if degradation.kind == "noise":
        source = _pink_noise(rate) if noise is None else noise
        return _add_noise(samples, source, degradation.amount, random)
    if degradation.kind == "reverb":
        return _reverberate(samples, _room(int(random.integers(ROOMS)), rate))
    if degradation.kind == "filter":
        return _random_filter(samples, rate, random)
    return _telephone(samples, rate)


def in_room(samples: np.ndarray, rate: int, room: int, seed: int) -> np.ndarray:
    """The samples as one microphone in one of the rooms would hear them, with that room's hum."""
    if not samples.any():
        return samples
    echoing = _reverberate(samples, _room(room % ROOMS, rate))
    return _add_noise(echoing, _pink_noise(rate), ROOM_NOISE, np.random.default_rng(seed))


def babble(recordings: Iterable[np.ndarray], seconds: float, rate: int, seed: int) -> np.ndarray:
    """Several people talking at once, equally loud, from recordings at this rate."""
    voices = [recording / _rms(recording) for recording in recordings if recording.any()]
    if not voices:
        raise UserError("babble needs background recordings that are not silent")
    random = np.random.default_rng(seed)
    chain = np.concatenate([voices[i] for i in random.permutation(len(voices))])
    # The talkers start evenly around the chain, so that no two of them say the same thing.
    starts = [talker * len(chain) // TALKERS for talker in range(TALKERS)]
    mixed = np.sum([_looped(chain, start, round(seconds * rate)) for start in starts], axis=0)
    return (0.05 * mixed / np.sqrt(TALKERS)).astype(np.float32)


def _rms(samples: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(samples, dtype=float))))


def _looped(samples: np.ndarray, start: int, length: int) -> np.ndarray:
    """So many samples from `start`, going round to the beginning as often as it takes."""
    first = samples[start : start + length]
    missing = length - len(first)
    return np.concatenate([first, np.resize(samples[:missing], missing)])


def _cut(samples: np.ndarray, rate: int, seconds: float, random: np.random.Generator) -> np.ndarray:
    """One of the stretches of this length that hold the most speech."""
    length, step = round(seconds * rate), round(STEP * rate)
    if len(samples) < length + step:
        return samples[:length]
    steps = samples[: len(samples) // step * step].reshape(-1, step)
    speech = find_speech(np.log(step * steps.var(axis=1) + TINY), MfccOptions())
    before = np.concatenate([[0], np.cumsum(speech)])
    starts = np.arange((len(samples) - length) // step + 1)
    held = before[starts + length // step] - before[starts]
    start = step * random.choice(starts[held == held.max()])
    return samples[start : start + length]


def _add_noise(
    samples: np.ndarray, noise: np.ndarray, decibels: float, random: np.random.Generator
) -> np.ndarray:
    """The ratio is of the powers over the whole recording, as in Kaldi's wav-reverberate."""
    start = int(random.integers(max(len(noise), 1)))
    stretch = _looped(noise, start, len(samples))
    if not stretch.any():
        if not noise.any():
            raise UserError("the noise to be added is silent; name recordings that hold noise")
        stretch = _looped(noise, int(random.choice(np.flatnonzero(noise))), len(samples))
    gain = _rms(samples) / _rms(stretch) * 10 ** (-decibels / 20)
    return samples + (gain * stretch).astype(np.float32)


@cache
def _pink_noise(rate: int) -> np.ndarray:
    """The same power in every octave from 50 Hz, as fans and traffic roughly have."""
    length = NOISE_SECONDS * rate
    hertz = np.fft.rfftfreq(length, 1 / rate)
    spectrum = np.fft.rfft(np.random.default_rng(0).normal(size=length))
    shape = np.where(hertz < 50, 0, np.maximum(hertz, 50) ** -0.5)
    return np.fft.irfft(spectrum * shape, length).astype(np.float32)


@cache
def _room(number: int, rate: int) -> np.ndarray:
    """The impulse response of one of the rooms, by the image method, from the direct sound on."""
    import pyroomacoustics

    random = np.random.default_rng(number)
    size = random.uniform([4, 4, 2.5], [9, 7, 3.5])  # metres
    fading = np.linspace(*REVERBERATION, ROOMS)[number]
    absorption, reflections = pyroomacoustics.inverse_sabine(fading, size)
    walls = pyroomacoustics.Material(absorption)
    room = pyroomacoustics.ShoeBox(size, fs=rate, materials=walls, max_order=reflections)
    talker = size * random.uniform([0.15, 0.2, 0.4], [0.35, 0.8, 0.6])
    microphone = size * random.uniform([0.5, 0.2, 0.25], [0.7, 0.8, 0.45])
    room.add_source(talker)
    room.add_microphone(microphone)
    pyroomacoustics.constants.set("num_threads", 1)  # The last digits depend on their number.
    room.compute_rir()
    delay = round(np.linalg.norm(talker - microphone) / room.c * rate)
    response = room.rir[0][0][delay : delay + round(fading * rate)]
    return response.astype(np.float32)


def _reverberate(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    """The recording keeps its length and its power."""
    from scipy import signal

    heard = signal.oaconvolve(samples, response)[: len(samples)]
    return heard * (_rms(samples) / _rms(heard))


def _random_filter(samples: np.ndarray, rate: int, random: np.random.Generator) -> np.ndarray:
    """A band-pass filter with edges and a steepness of its own, as each line and handset has."""
    from scipy import signal

    low, high = random.uniform(*LOW_EDGES), min(random.uniform(*HIGH_EDGES), 0.49 * rate)
    sections = signal.butter(random.integers(2, 11), (low, high), "bandpass", fs=rate, output="sos")
    return signal.sosfilt(sections, samples).astype(np.float32)


def _telephone(samples: np.ndarray, rate: int) -> np.ndarray:
    """A mobile call: the band's filter at either end, and the GSM full-rate codec between."""
    import soundfile
    import soxr
    from scipy import signal

    narrow = soxr.resample(samples, rate, TELEPHONE_RATE)
    if not narrow.any():
        return np.zeros_like(samples)
    sent = signal.sosfilt(_telephone_filter(), narrow)
    gain = 0.5 / np.abs(sent).max()  # The codec has 13 bits, so it gets a healthy level.
    coded = io.BytesIO()
    soundfile.write(coded, gain * sent, TELEPHONE_RATE, "GSM610", format="WAV")
    coded.seek(0)
    received = soundfile.read(coded, frames=len(sent))[0] / gain
    heard = signal.sosfilt(_telephone_filter(), received).astype(np.float32)
    heard = soxr.resample(heard, TELEPHONE_RATE, rate)[: len(samples)]
    return np.pad(heard, (0, len(samples) - len(heard)))


@cache
def _telephone_filter() -> np.ndarray:
    from scipy import signal

    return signal.butter(6, TELEPHONE_BAND, "bandpass", fs=TELEPHONE_RATE, output="sos")
