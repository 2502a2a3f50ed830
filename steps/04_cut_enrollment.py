#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 4, with --enroll-seconds: each model's first seconds of speech, as a set of their own.

The cut comes before normalization and compensation, so no later audio leaks in.
"""

from collections.abc import Sequence

from dfasv.commands import Parser, run
from dfasv.pipeline.assembly import Trained
from dfasv.pipeline.jobs import speaker_batches
from dfasv.pipeline.output import Result
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import StoredSet, frames_as_archives
from dfasv.systems.front_end import is_finished


def cut(trained: Trained, stored: StoredSet, models: Sequence[str], group: str) -> Result:
    system, seconds = trained.scorer, trained.design.seconds
    cepstra, vad = stored.features.archive("cepstra"), stored.features.archive("vad")
    originals, aligned = stored.data.table("utt2spk"), {}
    for model in models:
        keys = [key for key in stored.utterances[model] if key in originals and key in cepstra]
        if is_finished(system.front_end):
            features = [stored.features.archive("feats")[key] for key in keys]
            aligned[model] = system.first_frames(features, group)
        else:
            recordings = [(cepstra[key], vad[key] > 0 if key in vad else None) for key in keys]
            aligned[model] = system.first_seconds([r for r in recordings if len(r[0])], group)
    short = [
        frames for frames in aligned.values() if len(frames.rows) < system.front_end.frames(seconds)
    ]
    return Result(frames_as_archives(aligned, group, system.dim), len(short))


def main() -> None:
    stage = Stage(4, Parser(__doc__), algorithms=["systems/alignment"])
    for design, condition in stage.tasks():
        layout, enroll = stage.layout(design), condition.enroll
        if not design.seconds:
            continue
        inputs = [enroll.data, layout.features(enroll), layout.ubm, layout.frames(enroll)]
        if output := stage.begin(layout.shortened(enroll), [*inputs, layout.channel]):
            trained, stored = Trained(design, output), stage.features(design, enroll)
            work = speaker_batches(stored.genders(trained.groups), least=10)
            output.notes["short"] = sum(output.run(cut, [(trained, stored, *b) for b in work]))
            output.finish()


if __name__ == "__main__":
    run(main)
