#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 4, with --model: enroll the speakers with a system that was trained elsewhere.

The experiment keeps a copy of the model, so that it outlives the original.
"""

from dfasv.commands import Parser, run
from dfasv.errors import Problems
from dfasv.formats.containers import BadAudio
from dfasv.formats.datadir import POOLED
from dfasv.formats.files import status
from dfasv.formats.tables import write_rows
from dfasv.maths.cepstra import MfccOptions
from dfasv.pipeline import shards
from dfasv.pipeline.built import BUNDLE
from dfasv.pipeline.options import add_skip_bad_audio
from dfasv.pipeline.output import Result
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import Folder, models_as_archives
from dfasv.systems.bundle import open_bundle
from dfasv.systems.front_end import speech_seconds
from dfasv.systems.ready_made import copy_model


def enroll(model: Folder, speaker: str, utterances: shards.Shard, gender: str) -> Result:
    system = open_bundle(model.path / BUNDLE).system
    recordings = []
    shapes, bad = {}, {}
    for key, audio in shards.audio_of(utterances):
        if isinstance(audio, BadAudio):
            bad[key] = shards.explained(audio)
        elif seconds := speech_seconds([audio]):
            recordings.append(audio)
            shapes[key] = MfccOptions().frames(seconds), 0  # No features are kept, so no dimension.
    models = {}
    if recordings:
        if gender not in system.genders:
            gender = system.likeliest_gender(recordings)
        models[speaker] = system.enroll(system.represent_enrollment(recordings, gender), gender)
    notes = {"shapes": shapes, "bad": bad, "gender": [speaker, gender]}
    return Result(models_as_archives(models), notes, complete=not bad)


def main() -> None:
    parser = Parser(__doc__)
    add_skip_bad_audio(parser)
    stage = Stage(4, parser)
    for design, condition in stage.all_tasks():
        if not design.bundle:
            continue
        layout, data = stage.layout(design), condition.enroll.data
        if output := stage.begin(layout.bundle, arguments={"model": design.bundle}):
            copy_model(design.bundle, output.file(BUNDLE))
            if status(design.bundle):
                output.stamp.sources = {design.bundle: status(design.bundle)}
            output.finish()

        inputs = [data, data / "utt2origin", layout.bundle]
        if output := stage.begin(layout.models(condition.enroll), inputs):
            work = shards.by_speaker(data)
            genders = stage.folder(data).table("spk2gender")
            model = stage.folder(layout.bundle)
            jobs = [(model, name, work[name], genders.get(name, POOLED)) for name in work]
            notes = output.run(enroll, jobs)
            skip = stage.arguments.skip_bad_audio
            faults = shards.check_utterances(output, list(work.values()), notes, "enroll", skip)
            Problems(faults).raise_any(shards.BAD_AUDIO_CURE)
            write_rows(output.file("spk2gender"), (note["gender"] for note in notes))
            output.finish()


if __name__ == "__main__":
    run(main)
