"""Any recording, from a file or a command, as mono samples at one rate and one scale."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from dfasv.formats.containers import BadAudio
from dfasv.formats.sources import Source

EXTENSIONS = {".wav", ".sph", ".flac", ".ogg", ".opus", ".mp3", ".m4a", ".aac", ".aif", ".aiff"}
LONGEST_HOURS = 6
LOWEST_RATE = 8000
BLOCK = 1 << 19  # samples
TWO_SIDES = (
    "its two channels are the sides of a call; name one in column 5 of `segments` (0 or 1), "
    "or write 'sph2pipe -f wav -p -c 1 FILE |' or 'sox FILE -t wav - remix 1 |' in wav.scp"
)


@contextmanager
def open_audio(source: Source) -> Iterator["Recording"]:
    """Raises BadAudio for anything that is wrong with the recording."""
    from soundfile import LibsndfileError

    from dfasv.formats.decoding import decode

    with ExitStack() as stack:
        try:
            yield Recording(source, *decode(source, stack))
        except LibsndfileError as error:
            reason = error.error_string.rstrip(".")
            raise BadAudio(f"it is empty, damaged or not audio ({reason})") from None


class Recording:
    def __init__(self, source: Source, sound: Any, is_sphere: bool) -> None:
        self.sound, self.source, self.is_sphere = sound, source, is_sphere
        self.stated = sound.frames if sound.frames < 2**62 else 0  # samples, or 0 if unknown
        self._check_length(self.stated)
        if sound.samplerate < LOWEST_RATE:
            raise BadAudio(f"its rate of {sound.samplerate} Hz is below {LOWEST_RATE}")

    def _check_length(self, samples: int) -> None:
        if samples > LONGEST_HOURS * 3600 * self.sound.samplerate:
            raise BadAudio(f"it is longer than the limit of {LONGEST_HOURS} hours; split it")

    def seconds(self) -> float:
        return (self.stated or sum(map(len, self._blocks()))) / self.sound.samplerate

    def _blocks(self) -> Iterator[np.ndarray]:
        """(samples, channels) at the file's rate, within ±1."""
        sound, count = self.sound, 0
        whole_numbers = sound.subtype in ("PCM_16", "ULAW", "ALAW")  # libsndfile scales slowly
        start, end = (time * sound.samplerate for time in self.source.span or (0, np.inf))
        while len(block := sound.read(BLOCK, "int16" if whole_numbers else "float32", True)):
            if whole_numbers:
                block = block.astype(np.float32)
                block *= np.float32(2**-15)
            elif not np.abs(block).max() < 1e10:
                raise BadAudio("it holds samples that are not finite")
            yield block[max(0, round(start) - count) : max(0, round(min(end - count, BLOCK)))]
            self._check_length(count := count + len(block))
            if count == sound.frames:
                break
        if not count or count < 0.99 * self.stated - 2400 * (sound.format == "MP3"):
            raise BadAudio("it is cut short" if count else "it is empty")
        if start >= min(end, count):
            raise BadAudio("sph2pipe's -t leaves none of it; write START:END in seconds")

    def samples(self, rate: int, channels: list[int | None]) -> Iterator[np.ndarray]:
        """Blocks of shape (samples, len(channels)). None stands for the mix of all channels."""
        sound, own = self.sound, self.source.channel
        if own is not None and any(channels):
            raise BadAudio("wav.scp already takes one channel, so `segments` cannot name another")
        channels = channels if own is None else [own] * len(channels)
        if any(c is not None and not 0 <= c < sound.channels for c in channels):
            raise BadAudio(f"it has only {sound.channels} channel(s), fewer than the one named")
        mixed = sound.channels > 1 and None in channels
        if mixed and self.is_sphere:
            raise BadAudio(TWO_SIDES)
        resampler, levels = None, []
        if sound.samplerate != rate:
            import soxr

            resampler = soxr.ResampleStream(sound.samplerate, rate, len(channels), "float32")
        for block in self._blocks():
            if mixed:
                step = sound.samplerate // 10
                tenths = block[: len(block) // step * step, :2].reshape(-1, step, 2)
                levels.append(np.einsum("tsc,tsc->tc", tenths, tenths))
            if sound.channels > 1 or len(channels) > 1:
                mix = block @ np.full(sound.channels, 1 / sound.channels, np.float32)
                block = np.column_stack([mix if c is None else block[:, c] for c in channels])
            yield resampler.resample_chunk(block) if resampler else block
        if resampler:
            yield resampler.resample_chunk(np.empty((0, len(channels)), np.float32), last=True)
        if mixed and _take_turns(np.concatenate(levels)):
            raise BadAudio(TWO_SIDES)


def _take_turns(energy: np.ndarray) -> bool:
    """Whether each of two channels is often loud while the other is 15 dB weaker or more."""
    if len(energy) < 10 or not energy.max(axis=0).min() > 1e-4 * energy.max():
        return False  # one dead channel is still one speaker
    level = energy / energy.max(axis=0)
    loud = level > 0.01
    alone = loud & (level > 30 * level[:, ::-1])
    return bool((alone.sum(axis=0) > 0.25 * loud.sum(axis=0)).all())


def seconds_of(source: Source) -> float:
    """A recording's length; 0 if it cannot be read, which stage 2 then reports."""
    try:
        with open_audio(source) as recording:
            return recording.seconds()
    except BadAudio:
        return 0.0
