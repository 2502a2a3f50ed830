"""Stage 2 for one recording: from audio to cepstra."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from dfasv.formats.audio import open_audio
from dfasv.formats.containers import BadAudio
from dfasv.formats.datadir import Segment
from dfasv.formats.sources import Source
from dfasv.maths.bandwidth import Band, band_of
from dfasv.maths.cepstra import Analyser, MfccOptions
from dfasv.maths.features import find_speech, make_features
from dfasv.maths.surroundings import noise_floor
from dfasv.systems.recordings import Audio, feed_segments


def analyse(
    source: Source, segments: Sequence[Segment], options: MfccOptions
) -> list[np.ndarray | BadAudio]:
    """The cepstra of each segment of one recording, which is never whole in memory."""
    analysers = [Analyser(options) for _ in segments]
    try:
        with open_audio(source) as recording:
            faults = feed_segments(recording, segments, options.sample_frequency, analysers)
    except BadAudio as error:
        return [error] * len(segments)
    return [fault or analyser.cepstra() for fault, analyser in zip(faults, analysers, strict=True)]


def cepstra_of(audio: Audio, options: MfccOptions) -> np.ndarray:
    def make() -> np.ndarray:
        analyser = Analyser(options)
        analyser.feed(audio.at(options.sample_frequency).samples)
        return analyser.cepstra()

    return audio.derived(options, make)


def speech_seconds(recordings: Sequence[Audio]) -> float:
    """The seconds of speech by the default VAD, so that every system measures them alike."""
    options = MfccOptions()
    frames = sum(find_speech(cepstra_of(a, options)[:, 0], options).sum() for a in recordings)
    return float(frames) * options.frame_shift / 1000


def main_band(recordings: Sequence[Audio]) -> Band:
    """The band that most of the speech is in."""
    seconds = np.zeros(len(Band))
    for audio in recordings:
        band = audio.derived("band", partial(band_of, audio.samples, audio.rate))
        seconds[band] += speech_seconds([audio])
    return Band(int(seconds.argmax()))


def mean_floor(recordings: Sequence[Audio]) -> np.ndarray:
    """The noise floor of some recordings, each of which counts by its seconds of speech."""
    spoken = [audio for audio in recordings if speech_seconds([audio])]
    floors = [noise_floor(cepstra_of(audio, MfccOptions())) for audio in spoken]
    return np.average(floors, axis=0, weights=[speech_seconds([audio]) for audio in spoken])


def is_finished(options: MfccOptions) -> bool:
    """Whether these settings leave another tool's features as they are."""
    return not options.vad and not options.delta_order and options.normalization == "none"


def finished_features(
    stored: np.ndarray, options: MfccOptions, speech: np.ndarray | None
) -> np.ndarray:
    """The features for a matrix of feats.scp, which holds cepstra or finished features."""
    if is_finished(options):
        return stored if speech is None else stored[speech]
    return make_features(stored, options, speech)
