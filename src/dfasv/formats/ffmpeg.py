"""The general decoder: FFmpeg, as PyAV ships it, for whatever libsndfile does not take."""

import io
from collections.abc import Generator, Iterator
from itertools import groupby
from typing import IO, Any

import av
import numpy as np

from dfasv.formats.containers import BadAudio

# FFmpeg reads the one stream that it is handed. With no protocol allowed, a playlist can open
# neither another file nor an address.
NOTHING_ELSE = {"protocol_whitelist": "none"}
SLACK = 0.25  # seconds by which a container's stated length may exceed its contents


class _Nameless(io.FileIO):
    """Opened by its number, a file has no name for FFmpeg to guess a format from."""

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        try:
            return super().seek(offset, whence)
        except OSError:  # A damaged index can point anywhere, and PyAV would print a traceback.
            return -1


def decoded_blocks(stream: IO[bytes]) -> Generator[tuple[np.ndarray, int]]:
    """16-bit blocks of shape (samples, channels), each with the rate, which is the same for all."""
    stream.seek(0)
    try:
        with (
            _Nameless(stream.fileno(), closefd=False) as nameless,
            av.open(nameless, "r", container_options=NOTHING_ELSE) as container,
        ):
            for frame in _in_one_form(_frames(container)):
                samples = np.frombuffer(frame.planes[0], np.int16)
                shape = frame.samples, frame.layout.nb_channels
                yield samples[: shape[0] * shape[1]].reshape(shape), frame.sample_rate
    except (av.FFmpegError, OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise BadAudio(f"it is empty, damaged or not audio (FFmpeg: {reason})") from None


def _frames(container: Any) -> Iterator[Any]:
    """The frames of the main audio track. Raises BadAudio if the file ends before it should."""
    track = container.streams.best("audio")
    if track is None or track.codec_context is None:
        raise BadAudio("it is not audio, or has no sound track that FFmpeg can decode")
    reached = 0.0
    for packet in container.demux():  # Every track counts, as a video may outlast its sound.
        if packet.pts is not None and packet.time_base:
            reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.stream.index == track.index:
            if packet.is_corrupt:
                raise BadAudio("it is cut short, or damaged")
            yield from packet.decode()
    stated = _stated_seconds(container)
    if reached < stated - SLACK:
        raise BadAudio(f"it is cut short: it holds {reached:.1f} s of the stated {stated:.1f} s")


def _stated_seconds(container: Any) -> float:
    """The length that the file states, or 0 if it states none."""
    # A bare stream such as AAC or AMR has no index. FFmpeg guesses its length from the bit rate.
    is_bare = container.format.flags & av.format.Flags.generic_index.value
    return 0.0 if is_bare or not container.duration else container.duration / av.time_base


def _in_one_form(frames: Iterator[Any]) -> Iterator[Any]:
    """A stream may change its rate or its channels on the way. The first frame's are kept."""

    def form(frame: Any) -> tuple[str, str, int]:
        return frame.format.name, frame.layout.name, frame.sample_rate

    first = None
    for own, stretch in groupby(frames, form):
        first = first or own
        _, layout, rate = first
        converter = av.AudioResampler("s16", layout=layout, rate=rate)
        for frame in stretch:
            frame.pts = None
            yield from converter.resample(frame)
        yield from converter.resample(None)
