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
from dfasv.pipeline.models import MANY_MODELS, save_common_part, size_of_means, store_only_some
from dfasv.pipeline.output import Result
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import StoredFrames, models_as_archives


def enroll(trained: Trained, stored: StoredFrames, speakers: Sequence[str], gender: str) -> Result:
    system = trained.scorer
    models = {name: system.first_model(stored.speaker(name, gender), gender) for name in speakers}
    archives = models_as_archives(models)
    return Result({kind: archives[kind] for kind in archives.keys() - system.common_part(gender)})


def too_many_to_store(trained: Trained, stored: StoredFrames) -> bool:
    """Whether there are very many MAP models, which would take more room than their features."""
    design, count = trained.design, len(stored.utterances)
    if count <= MANY_MODELS or design.enroll != "map" or design.seconds:
        return False
    size = size_of_means(trained.scorer, stored.genders(trained.groups))
    return size > 2 * trained.scorer.dim * sum(stored.frame_counts().values())


def main() -> None:
    stage = Stage(4, Parser(__doc__), algorithms=["maths/scoring"])
    for design, condition in stage.tasks():
        layout, method = stage.layout(design), stage.plugin("enroll", design)
        folder, inputs = layout.first_models(condition.enroll), layout.speech(condition.enroll)
        if method.has("prepare"):
            inputs.append(layout.subspace)
        if output := stage.begin(folder, inputs, method.options, [method.path]):
            trained, stored = Trained(design, output), stage.speech(design, condition.enroll)
            genders = stored.genders(trained.groups)
            if too_many_to_store(trained, stored):
                genders = store_only_some(output, genders)
            jobs = [(trained, stored, *batch) for batch in speaker_batches(genders)]
            output.run(enroll, jobs, size=size_of_means(trained.scorer, genders))
            save_common_part(output, trained.scorer, genders)
            output.finish()


if __name__ == "__main__":
    run(main)
