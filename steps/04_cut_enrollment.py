#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 4, with --enroll-seconds: each model's first seconds of speech, as a set of their own.

The cut comes before normalization and compensation, so no later audio leaks in.
"""

from collections.abc import Iterator

import numpy as np

from dfasv.commands import Parser, run
from dfasv.errors import UserError
from dfasv.formats.containers import BadAudio
from dfasv.formats.sources import parse_source
from dfasv.maths.cepstra import MfccOptions
from dfasv.pipeline.assembly import Trained
from dfasv.pipeline.jobs import speaker_batches
from dfasv.pipeline.output import Result
from dfasv.pipeline.shards import Shard, by_recording, by_speaker
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import StoredSet, frames_as_archives
from dfasv.systems.front_end import analyse, is_finished


def recordings_of(
    utterances: Shard, stored: StoredSet, options: MfccOptions
) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """Each utterance's cepstra, and perhaps a VAD of its own. Audio is read only when asked for."""
    kept, vad = stored.features.archive("cepstra"), stored.features.archive("vad")
    segments_of = by_recording(utterances)
    made: dict[str, np.ndarray | BadAudio] = {}
    for key, item in utterances:
        if key in kept:
            made[key] = kept[key]
        elif key not in made:
            segments = segments_of[item.entry]
            results = analyse(parse_source(item.entry), list(segments.values()), options)
            made |= zip(segments, results, strict=True)
        cepstra = made.pop(key)
        if isinstance(cepstra, BadAudio):
            raise UserError(
                f"{item.described(key)}: {cepstra}; --enroll-seconds needs this audio. If the "
                "corpus has moved, give its new place with --corpus-dir"
            )
        if len(cepstra):
            speech = vad[key] > 0 if key in vad else None
            yield cepstra, speech


def cut(trained: Trained, stored: StoredSet, models: dict[str, Shard], group: str) -> Result:
    system = trained.scorer
    features = stored.features.archive("feats")
    aligned = {}
    for model, utterances in models.items():
        readable = [(key, item) for key, item in utterances if key in features]
        if is_finished(system.front_end):
            aligned[model] = system.first_frames([features[key] for key, _ in readable], group)
        else:
            recordings = recordings_of(readable, stored, system.front_end)
            aligned[model] = system.first_seconds(recordings, group)
    wanted = system.front_end.frames(trained.design.seconds)
    short = [frames for frames in aligned.values() if len(frames.rows) < wanted]
    return Result(frames_as_archives(aligned, group, system.dim), len(short))


def main() -> None:
    stage = Stage(4, Parser(__doc__), algorithms=["systems/alignment"])
    for design, condition in stage.gmm_tasks():
        layout, enroll = stage.layout(design), condition.enroll
        if not design.seconds:
            continue
        inputs = [enroll.data, layout.features(enroll), layout.ubm, layout.frames(enroll)]
        if output := stage.begin(layout.shortened(enroll), [*inputs, layout.channel]):
            trained, stored = Trained(design, output), stage.features(design, enroll)
            spoken = by_speaker(enroll.data)
            jobs = [
                (trained, stored, {model: spoken[model] for model in models}, group)
                for models, group in speaker_batches(stored.genders(trained.groups), least=10)
            ]
            output.notes["short"] = sum(output.run(cut, jobs))
            output.finish()


if __name__ == "__main__":
    run(main)
