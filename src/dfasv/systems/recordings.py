"""Audio in memory, as systems take it, and how it is read from a recording's segments."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol

import numpy as np

from dfasv.formats.audio import open_audio
from dfasv.formats.containers import BadAudio
from dfasv.formats.datadir import Segment
from dfasv.formats.sources import Source

OVERSHOOT = 0.5  # seconds that a segment may run past its recording, as in Kaldi
ENDLESS = 2**62  # samples; the end of a segment that runs as far as its recording does
NARROW_RATE, WIDE_RATE = 8000, 16000
LONG_SECONDS = 1200  # a longer recording is held at WIDE_RATE at most, which bounds the memory


class Audio:
    """Mono float32 samples within ±1."""

    def __init__(self, samples: np.ndarray, rate: int) -> None:
        self.samples = np.ascontiguousarray(samples, np.float32)
        self.rate = rate
        self._derived: dict[Hashable, Any] = {}

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def derived[T](self, key: Hashable, make: Callable[[], T]) -> T:
        """What several systems would each make of this audio, such as its cepstra, is made once."""
        if key not in self._derived:
            self._derived[key] = make()
        return self._derived[key]

    def at(self, rate: int) -> Audio:
        if rate == self.rate:
            return self
        import soxr

        return self.derived(rate, lambda: Audio(soxr.resample(self.samples, self.rate, rate), rate))

    def at_most(self, rate: int) -> Audio:
        return self.at(min(rate, self.rate))


class Sink(Protocol):
    def feed(self, samples: np.ndarray) -> None: ...


def feed_segments(
    recording: Any, segments: Sequence[Segment], rate: int, sinks: Sequence[Sink]
) -> list[BadAudio | None]:
    """Decode an open recording once, and give each segment's samples to its sink in blocks.

    Returns what is wrong with each segment, if anything.
    """
    channels = list(dict.fromkeys(segment.channel for segment in segments))
    starts = [round(segment.start * rate) for segment in segments]
    ends = [round(segment.end * rate) if segment.end >= 0 else ENDLESS for segment in segments]
    position = 0
    for block in recording.samples(rate, channels):
        for segment, start, end, sink in zip(segments, starts, ends, sinks, strict=True):
            if start < position + len(block) and end > position:
                rows = slice(max(0, start - position), end - position)
                sink.feed(block[rows, channels.index(segment.channel)])
        position += len(block)
    length = position / rate
    past_the_end = BadAudio(f"the segment lies past the recording's end at {length:.2f} s")
    return [
        past_the_end if segment.start > length or segment.end > length + OVERSHOOT else None
        for segment in segments
    ]


class _Collector:
    """The buffer grows in place. Joining blocks at the end would hold a recording twice."""

    def __init__(self) -> None:
        self.buffer = bytearray()

    def feed(self, samples: np.ndarray) -> None:
        self.buffer += np.asarray(samples, np.float32).tobytes()


def read_segments(source: Source, segments: Sequence[Segment]) -> list[Audio | BadAudio]:
    """Each segment of one recording at the recording's own rate, or what is wrong with it."""
    collectors = [_Collector() for _ in segments]
    try:
        with open_audio(source) as recording:
            rate = recording.sound.samplerate
            if recording.stated > LONG_SECONDS * rate:
                rate = min(rate, WIDE_RATE)
            faults = feed_segments(recording, segments, rate, collectors)
    except BadAudio as error:
        return [error] * len(segments)
    return [
        fault or Audio(np.frombuffer(collector.buffer, np.float32), rate)
        for fault, collector in zip(faults, collectors, strict=True)
    ]
