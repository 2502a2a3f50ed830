"""From a recording to its cepstra, for the recipe and for `dfasv.api` alike."""

from collections.abc import Sequence

import numpy as np

from dfasv.errors import UserError
from dfasv.formats.archives import read_record
from dfasv.formats.audio import open_audio
from dfasv.formats.containers import BadAudio
from dfasv.formats.datadir import Segment
from dfasv.formats.sources import Source
from dfasv.maths.cepstra import Analyser, MfccOptions

OVERSHOOT = 0.5  # seconds that a segment may run past its recording, as in Kaldi


def analyse(
    source: Source, segments: Sequence[Segment], options: MfccOptions
) -> list[np.ndarray | BadAudio]:
    """The cepstra of each segment of one recording, which is decoded once, or what is wrong."""
    rate, channels = options.sample_frequency, list(dict.fromkeys(s.channel for s in segments))
    analysers = [Analyser(options) for _ in segments]
    spans = [
        (round(s.start * rate), round(s.end * rate) if s.end >= 0 else 2**62) for s in segments
    ]
    position = 0
    try:
        with open_audio(source) as recording:
            for block in recording.samples(rate, channels):
                for segment, (start, end), analyser in zip(segments, spans, analysers, strict=True):
                    if start < position + len(block) and end > position:
                        part = block[max(0, start - position) : end - position]
                        analyser.feed(part[:, channels.index(segment.channel)])
                position += len(block)
    except BadAudio as error:
        return [error] * len(segments)
    length = position / rate
    return [
        BadAudio(f"the segment lies past the recording's end at {length:.2f} s")
        if segment.start > length or segment.end > length + OVERSHOOT
        else analyser.cepstra()
        for segment, analyser in zip(segments, analysers, strict=True)
    ]


def stored_cepstra(features: str, vad: str) -> tuple[np.ndarray, np.ndarray | None]:
    """Cepstra that Kaldi made, and which frames its VAD kept."""
    try:
        cepstra, speech = read_record(features), read_record(vad) > 0 if vad else None
    except UserError as error:
        raise BadAudio(str(error)) from None
    if cepstra.ndim != 2 or not cepstra.size or not np.abs(cepstra).max() < 1e10:
        raise BadAudio("it is not a matrix of finite features")
    if speech is not None and speech.shape != cepstra.shape[:1]:
        raise BadAudio("its vad.scp entry has another number of frames")
    return cepstra, speech
