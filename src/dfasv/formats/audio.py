"""Any recording, from a file or a command, as mono samples at one rate and one scale."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from dfasv.formats.containers import BadAudio, TwoSides, check_length
from dfasv.formats.sources import Source
from dfasv.formats.stereo import Mixer

# These tell a folder's recordings from its other files; a file's contents choose its decoder.
# Of one recording in two forms, the one that comes first here is taken, so lossless ones lead.
EXTENSIONS = (
    *(".wav", ".sph", ".flac", ".aif", ".aiff", ".aifc", ".au", ".caf", ".w64", ".wv", ".ape"),
    *(".ogg", ".oga", ".opus", ".mp3", ".mp2", ".m4a", ".m4b", ".aac", ".wma", ".ac3", ".spx"),
    *(".amr", ".awb", ".3ga", ".3gp", ".3gpp", ".3g2", ".weba", ".webm", ".mka", ".mkv"),
    *(".mp4", ".m4v", ".mov", ".avi", ".wmv", ".flv", ".mpg", ".mpeg", ".ogv"),
)
LOWEST_RATE, HIGHEST_RATE = 8000, 768_000
BLOCK = 1 << 19  # samples
MP3_SLACK = 2400  # samples of an encoder's delay, which an MP3's header may count


@contextmanager
def open_audio(source: Source) -> Iterator[Recording]:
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
        check_length(self.stated, sound.samplerate)
        if sound.samplerate < LOWEST_RATE:
            raise BadAudio(f"its rate of {sound.samplerate} Hz is below {LOWEST_RATE}")
        if sound.samplerate > HIGHEST_RATE:
            raise BadAudio(f"its header is damaged: it states a rate of {sound.samplerate} Hz")

    def seconds(self) -> float:
        length = self.stated or sum(len(block) for block in self._blocks())
        return length / self.sound.samplerate

    def _blocks(self) -> Iterator[np.ndarray]:
        """(samples, channels) at the file's rate, within ±1."""
        sound = self.sound
        # libsndfile is slow to scale whole numbers to floats, so we scale them ourselves.
        whole_numbers = sound.subtype in ("PCM_16", "ULAW", "ALAW")
        sample_type = "int16" if whole_numbers else "float32"
        span = self.source.span or (0, np.inf)
        start, end = span[0] * sound.samplerate, span[1] * sound.samplerate
        size = BLOCK // math.ceil(sound.channels / 8)  # Many channels get shorter blocks.
        count = 0
        while True:
            block = sound.read(size, sample_type, always_2d=True)
            if not len(block):
                break
            if whole_numbers:
                block = block.astype(np.float32)
                block *= np.float32(2**-15)
            elif not np.abs(block).max() < 1e10:
                raise BadAudio("it holds samples that are not finite")
            # These are the places in this block at which the wanted span starts and ends.
            first = round(min(max(start - count, 0), size))
            last = round(min(max(end - count, 0), size))
            yield block[first:last]
            count += len(block)
            check_length(count, sound.samplerate)
            if count == sound.frames:
                break
        slack = MP3_SLACK if sound.format == "MP3" else 0
        if not count or count < 0.99 * self.stated - slack:
            raise BadAudio("it is cut short" if count else "it is empty")
        if start >= min(end, count):
            raise BadAudio("sph2pipe's -t leaves none of it; write START:END in seconds")

    def samples(self, rate: int, channels: list[int | None]) -> Iterator[np.ndarray]:
        """Blocks of shape (samples, len(channels)). None stands for the mix of all channels."""
        sound, own = self.sound, self.source.channel
        if own is not None and any(channel not in (None, 0) for channel in channels):
            raise BadAudio("wav.scp already takes one channel, so `segments` cannot name another")
        if own is not None:
            if sound.channels == 1 and own == 1:  # As in sph2pipe, a mono file serves either side.
                own = 0
            channels = [own] * len(channels)
        if any(c is not None and not 0 <= c < sound.channels for c in channels):
            raise BadAudio(f"it has only {sound.channels} channel(s), fewer than the one named")
        mixer = None
        if sound.channels > 1 and None in channels:
            if self.is_sphere:
                raise TwoSides
            mixer = Mixer(sound.channels, sound.samplerate)
        resampler = None
        if sound.samplerate != rate:
            import soxr

            resampler = soxr.ResampleStream(sound.samplerate, rate, len(channels), "float32")
        for block in self._blocks():
            if sound.channels > 1 or len(channels) > 1:
                mix = mixer.mix(block) if mixer else block[:, 0]
                block = np.column_stack([mix if c is None else block[:, c] for c in channels])
            yield resampler.resample_chunk(block) if resampler else block
        if resampler:
            yield resampler.resample_chunk(np.empty((0, len(channels)), np.float32), last=True)
        if mixer and mixer.heard_two_people():
            raise TwoSides

    def is_silent(self) -> bool:
        return not any(np.ptp(block, axis=0).any() for block in self._blocks() if len(block))


def seconds_of(source: Source) -> float:
    """A recording's length; 0 if it cannot be read, which stage 2 then reports."""
    try:
        with open_audio(source) as recording:
            return recording.seconds()
    except BadAudio:
        return 0.0
