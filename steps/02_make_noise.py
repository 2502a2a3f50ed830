#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 2, for a noise condition or noisy copies: the noise that is added.

It is babble of background speakers, or the recordings of --condition noise-10db:DIR. Tests get the
babble of one half of the speakers and training gets the other's, so no system learns a test's
noise.
"""

from pathlib import Path

import numpy as np

from dfasv.commands import Parser, run
from dfasv.errors import Problems
from dfasv.formats import tables
from dfasv.formats.containers import BadAudio
from dfasv.formats.corpora.common import audio_files
from dfasv.formats.datadir import Segment
from dfasv.formats.degradation import babble
from dfasv.formats.files import status
from dfasv.formats.sources import Source
from dfasv.pipeline.output import Output
from dfasv.pipeline.shards import audio_of, read_items
from dfasv.pipeline.stage import Stage
from dfasv.systems.copies import AugmentOptions, needs_noise
from dfasv.systems.recordings import WIDE_RATE, Audio, read_segments

BABBLE_SECONDS, MOST_TALKERS = 60, 40
OWN_SECONDS = 600  # of the user's noises, shared out among the files
ENOUGH_FILES = 200  # Of many more than this, only some are read.


def background_babble(data: Path, half: int) -> np.ndarray | None:
    """The babble of half of the speakers. Without audio it is None, and the noise is synthetic."""
    one_each = {item.speaker: (key, item) for key, item in read_items(data).items()}
    talkers = [one_each[speaker] for speaker in sorted(one_each)[half::2]]
    stride = max(1, len(talkers) // MOST_TALKERS)
    chosen = talkers[::stride][:MOST_TALKERS]
    recordings = [
        audio.at(WIDE_RATE).samples[: BABBLE_SECONDS * WIDE_RATE]
        for _, audio in audio_of(chosen)
        if isinstance(audio, Audio)
    ]
    return babble(recordings, BABBLE_SECONDS, WIDE_RATE, half) if recordings else None


def own_noises(folder: Path, output: Output) -> np.ndarray:
    """The start of each recording, all at one loudness."""
    problems = Problems()
    parts = []
    tables.SEEN.clear()
    files = list(audio_files(folder, problems))
    stride = max(1, len(files) // ENOUGH_FILES)
    for file in files[::stride]:
        [audio] = read_segments(Source(str(file), channel=0), [Segment("")])
        if isinstance(audio, BadAudio):
            problems.append(f"{file}: {audio}; mend or remove it")
        elif audio.samples.std():
            seconds = max(3, OWN_SECONDS // len(files))
            start = audio.at(WIDE_RATE).samples[: seconds * WIDE_RATE]
            parts.append(0.05 * start / (start.std() or 1))
    if not parts:
        problems.append(f"{folder}: it holds no sound; put recordings of noise there")
    problems.raise_any()
    output.stamp.sources = tables.SEEN | {str(file): status(file) for file in files}
    return np.concatenate(parts)


def main() -> None:
    stage = Stage(2, Parser(__doc__))
    experiment = stage.experiment
    for design, condition in stage.all_tasks():
        for each in (experiment.background, condition.enroll, condition.test):
            copies = stage.settings(AugmentOptions, design).copies(each.kind)
            if not needs_noise([each.degradation, *copies]):
                continue
            folder = stage.layout(design).noise(each)
            data = experiment.background.data
            own = experiment.recall().get("conditions", {}).get(each.condition, {}).get("noises")
            inputs = [] if own else [data, data / "utt2origin"]
            if output := stage.begin(folder, inputs, arguments={"noises": own}):
                half = 1 if each.kind == "test" else 0
                samples = own_noises(Path(own), output) if own else background_babble(data, half)
                if samples is not None:
                    output.save({"noise": {"samples": samples}})
                output.finish()


if __name__ == "__main__":
    run(main)
