#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 4: enroll the target speakers, by each method in steps/enroll/ that --enroll names.

A model is a pair of mean matrices: the speaker's, and an anti-model that starts as the UBM.
"""

from collections.abc import Sequence

from dfasv.commands import Parser, run
from dfasv.pipeline.assembly import Trained
from dfasv.pipeline.jobs import speaker_batches
from dfasv.pipeline.output import Result
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import StoredFrames, models_as_archives


def enroll(trained: Trained, stored: StoredFrames, speakers: Sequence[str], gender: str) -> Result:
    system = trained.scorer
    models = {name: system.first_model(stored.speaker(name, gender), gender) for name in speakers}
    return Result(models_as_archives(models))


def main() -> None:
    stage = Stage(4, Parser(__doc__), algorithms=["maths/scoring"])
    for design, condition in stage.tasks():
        layout, method = stage.layout(design), stage.plugin("enroll", design)
        folder, inputs = layout.first_models(condition.enroll), layout.speech(condition.enroll)
        if method.has("prepare"):
            inputs.append(layout.subspace)
        if output := stage.begin(folder, inputs, method.options, [method.path]):
            trained, stored = Trained(design, output), stage.speech(design, condition.enroll)
            work = speaker_batches(stored.genders(trained.groups))
            output.run(enroll, [(trained, stored, *batch) for batch in work])
            output.finish()


if __name__ == "__main__":
    run(main)
