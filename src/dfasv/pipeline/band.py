"""Whether a corpus really has the wide band, judged by the spectra of some of its recordings."""

import numpy as np

from dfasv.formats.audio import open_audio
from dfasv.formats.containers import BadAudio
from dfasv.formats.datadir import Corpus, Segment, Utterance
from dfasv.formats.kaldi_dir import wav_entry
from dfasv.formats.sources import parse_source
from dfasv.maths.bandwidth import is_wide
from dfasv.systems.recordings import WIDE_RATE

SAMPLED = 40  # utterances of each set
MOST_NARROW = 0.05  # as a share of a set; a few muffled recordings do not make a mixed corpus
SECONDS = 20  # of an utterance


def _is_wide(utterance: Utterance) -> bool | None:
    """The answer is None for silence, which has no band, and for audio that cannot be read."""
    segment = utterance.segment or Segment("")
    try:
        with open_audio(parse_source(wav_entry(utterance))) as recording:
            if recording.sound.samplerate < WIDE_RATE:
                return False
            wanted = SECONDS * WIDE_RATE
            blocks = []
            for block in recording.samples(WIDE_RATE, [segment.channel]):
                blocks.append(block[:, 0])
                if sum(map(len, blocks)) >= wanted:  # one recording has one band
                    break
    except BadAudio:
        return None
    samples = np.concatenate(blocks)[:wanted]
    if len(samples) == 0 or np.ptp(samples) == 0:
        return None
    return is_wide(samples, WIDE_RATE)


def has_wide_band(corpus: Corpus) -> bool:
    """Stage 1 asks this once. Later stages read its answer with `experiment.corpus_band`."""
    for part in corpus.parts.values():
        utterances = [part.utterances[key] for key in sorted(part.utterances)]
        if any(utterance.features for utterance in utterances):
            return False
        count = min(SAMPLED, len(utterances))
        narrow = 0
        for n in range(count):
            if _is_wide(utterances[n * len(utterances) // count]) is False:
                narrow += 1
            if narrow > MOST_NARROW * count:
                return False
    return True
