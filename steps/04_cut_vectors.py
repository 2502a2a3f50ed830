#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 4, with --extractor and --enroll-seconds: vectors of each model's first seconds of speech.

The audio is cut before the extractor hears it, so no later speech leaks in.
"""

from dfasv.commands import Parser, run
from dfasv.formats.datadir import POOLED
from dfasv.pipeline.assembly import Trained
from dfasv.pipeline.jobs import batches
from dfasv.pipeline.output import Result
from dfasv.pipeline.shards import Shard, audio_of, by_speaker
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import models_as_archives
from dfasv.systems.front_end import speech_seconds
from dfasv.systems.recordings import Audio

MODELS_PER_JOB = 10


def cut(trained: Trained, models: list[tuple[str, Shard]]) -> Result:
    system = trained.scorer
    packed = {}
    short = 0
    for model, utterances in models:
        recordings = []
        missing = trained.design.seconds
        for _, audio in audio_of(utterances):
            if isinstance(audio, Audio):
                recordings.append(audio)
                missing -= speech_seconds([audio])
            if missing <= 0:
                break
        packed[model] = system.pack(system.represent_enrollment(recordings, POOLED))
        if missing > 0:
            short += 1
    return Result(models_as_archives(packed), short)


def main() -> None:
    stage = Stage(4, Parser(__doc__), algorithms=["systems/embedding"])
    for design, condition in stage.vector_tasks():
        if not design.seconds:
            continue
        layout, enroll = stage.vector_layout(design), condition.enroll
        inputs = [enroll.data, enroll.data / "utt2origin", layout.vectors(enroll)]
        if output := stage.begin(layout.shortened(enroll), inputs):
            trained = Trained(design, output)
            work = batches(list(by_speaker(enroll.data).items()), MODELS_PER_JOB)
            output.notes["short"] = sum(output.run(cut, [(trained, models) for models in work]))
            output.finish()


if __name__ == "__main__":
    run(main)
