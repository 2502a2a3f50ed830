"""From the audio that a user gives to the speech in it."""

import io
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

from dfasv.errors import UserError
from dfasv.formats.audio import HIGHEST_RATE, LOWEST_RATE, Recording
from dfasv.formats.containers import BadAudio, TwoSides
from dfasv.formats.datadir import Segment
from dfasv.formats.sources import Source
from dfasv.maths.bandwidth import Band
from dfasv.systems.front_end import main_band, mean_floor, speech_seconds
from dfasv.systems.recordings import Audio, read_segments
from dfasv.systems.speech import only_speech

LEAST_SECONDS = 1.0  # of speech in all, to enroll or to verify
LEAST_DETECTED = 0.25  # seconds in one recording; less is a detector's slip, not a word
MOST_CHANNELS = 8  # of an array
FORMS = "give the audio as a path, as (samples, rate), or as a list of one or more of these"
type One = str | os.PathLike[str] | tuple[Any, int]  # one recording: a path, or (samples, rate)
type Given = One | Sequence[One]


class Clip(NamedTuple):
    """One recording as the user gave it: a file, or an array as the bytes of a WAV file."""

    name: str
    path: Path | None
    wav: bytes = b""
    channel: int | None = None


class Heard(NamedTuple):
    clips: list[Clip]  # those that hold speech
    recordings: list[Audio]  # their speech
    seconds: float
    band: Band  # of most of it
    passed_over: list[str]  # the names of the clips without speech

    @property
    def floor(self) -> np.ndarray:
        return mean_floor(self.recordings)

    @property
    def digests(self) -> list[str]:
        """They tell a recording that is given again, under any name."""
        return [_digest(audio) for audio in self.recordings]

    def without(self, known: Collection[str]) -> Heard:
        """The recordings that have none of these digests."""
        new = [number for number, digest in enumerate(self.digests) if digest not in known]
        recordings = [self.recordings[number] for number in new]
        clips = [self.clips[number] for number in new]
        return Heard(clips, recordings, speech_seconds(recordings), main_band(recordings), [])


def _digest(audio: Audio) -> str:
    return xxhash.xxh3_64_hexdigest(audio.samples.data)


def _as_wav(samples: Any, rate: Any) -> bytes:
    """An array as the bytes of a WAV file, so that it is then treated just as a file is."""
    import soundfile

    is_number = isinstance(rate, int | float | np.number) and not isinstance(rate, bool)
    if not is_number or rate % 1 != 0:
        raise UserError(
            f"the rate in (samples, rate) is {rate!r}; give it in whole Hz, as in 16000"
        )
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise UserError(f"the rate in (samples, rate) is {rate}; give it in Hz, at least 8000")
    samples = np.asarray(samples)
    if samples.dtype.kind not in "iuf":
        raise UserError(f"the samples are of type {samples.dtype}; give integers or floats")
    if samples.ndim == 2 and samples.shape[0] <= 2 < samples.shape[1]:
        samples = samples.T  # librosa and PyTorch put the channels first
    has_channels = samples.ndim == 2 and samples.shape[1] <= MOST_CHANNELS
    if not samples.size or not (samples.ndim == 1 or has_channels):
        raise UserError(
            f"the samples have the shape {samples.shape}; give (samples,) or (samples, channels)"
        )
    if not np.isfinite(samples).all():
        raise UserError("some samples are not finite; give audio without NaN or infinity")
    values = samples.astype(np.float32)
    if samples.dtype.kind == "u":
        values -= values.mean()
    peak = np.abs(values).max()
    if samples.dtype.kind != "f" or peak > 2:  # They are on the scale of 16 bits, or of 32.
        full_scale = 2**15 if peak <= 2**15 else 2**31
        values /= full_scale
    stream = io.BytesIO()
    soundfile.write(stream, values, int(rate), "FLOAT", format="WAV")
    return stream.getvalue()


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_pair(value: Any) -> bool:
    """Whether this is (samples, rate), and not a list of two recordings."""
    if not isinstance(value, tuple | list) or len(value) != 2:
        return False
    return not any(map(_is_path, value)) and not isinstance(value[1], tuple | list)


def clips_of(audio: Given, channel: int | None) -> list[Clip]:
    if hasattr(audio, "shape"):
        raise UserError("these samples have no rate; give (samples, rate), as in (samples, 16000)")
    listed: Any = [audio] if _is_path(audio) or _is_pair(audio) else audio
    listed = list(listed) if hasattr(listed, "__iter__") else []
    if not listed:
        raise UserError(FORMS)
    clips = []
    for number, one in enumerate(listed, 1):
        if _is_path(one):
            clips.append(Clip(os.fspath(one), Path(one), channel=channel))
        elif _is_pair(one):
            clips.append(Clip(f"array {number}", None, _as_wav(*one), channel))
        else:
            raise UserError(FORMS)
    return clips


def _decode(clip: Clip) -> Audio:
    if clip.path:
        [audio] = read_segments(Source(str(clip.path), clip.channel), [Segment("")])
        if isinstance(audio, BadAudio):
            raise audio
        return audio
    import soundfile

    with soundfile.SoundFile(io.BytesIO(clip.wav)) as sound:
        recording = Recording(Source(channel=clip.channel), sound, is_sphere=False)
        blocks = list(recording.samples(sound.samplerate, [None]))
        return Audio(np.concatenate(blocks)[:, 0], sound.samplerate)


def hear(clips: Sequence[Clip]) -> Heard:
    """Tones, clicks and music are cut out, so that only a voice is ever scored.

    A recording that is given twice counts once, since its copy is no further evidence.
    """
    spoken, recordings, passed_over = [], [], []
    seen = set()
    for clip in clips:
        try:
            audio = _decode(clip)
        except TwoSides as error:
            raise UserError(
                f"{clip.name}: {error}; name the speaker's with --channel left or --channel right"
            ) from None
        except BadAudio as error:
            raise UserError(f"{clip.name}: {error}") from None
        samples, detected = only_speech(audio.samples, audio.rate)
        speech = Audio(samples, audio.rate)
        if detected < LEAST_DETECTED:
            passed_over.append(clip.name)
        elif _digest(speech) not in seen:
            seen.add(_digest(speech))
            spoken.append(clip)
            recordings.append(speech)

    names = ", ".join(clip.name for clip in clips)
    seconds = speech_seconds(recordings)
    cure = f"give {LEAST_SECONDS:g} s or more of someone talking"
    if not recordings:
        raise UserError(f"{names}: no speech, or too little, was found; {cure}")
    if seconds < LEAST_SECONDS:
        raise UserError(f"{names}: {seconds:.2f} s of speech is too little; {cure}")
    return Heard(spoken, recordings, seconds, main_band(recordings), passed_over)
