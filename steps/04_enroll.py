#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 4: enroll the target speakers, by each method in steps/enroll/ that --enroll names.

A model is a pair of mean matrices: the speaker's, and an anti-model that starts as the UBM.
With --extractor it is the mean of the speaker's vectors, in the form that the back end scores.
"""

from collections.abc import Sequence

from dfasv.commands import Parser, run
from dfasv.pipeline.assembly import Trained
from dfasv.pipeline.code import LIBRARY
from dfasv.pipeline.jobs import speaker_batches
from dfasv.pipeline.models import MANY_MODELS, save_common_part, size_of_means, store_only_some
from dfasv.pipeline.output import Result
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.store import models_as_archives
from dfasv.pipeline.vector_store import StoredSpeech
from dfasv.settings import Options

VECTOR_METHOD = [LIBRARY / "systems/embedding.py", LIBRARY / "maths/backends.py"]


def enroll(trained: Trained, stored: StoredSpeech, speakers: Sequence[str], gender: str) -> Result:
    system = trained.scorer
    models = {name: system.first_model(stored.speaker(name, gender), gender) for name in speakers}
    archives = models_as_archives(models)
    common = system.common_part(gender)  # `save_common_part` stores it once for all speakers.
    return Result({kind: arrays for kind, arrays in archives.items() if kind not in common})


def too_many_to_store(trained: Trained, stored: StoredSpeech) -> bool:
    """Whether there are very many MAP models, which would take more room than their features."""
    design = trained.design
    count = len(stored.utterances)
    if count <= MANY_MODELS or design.enroll != "map" or design.seconds or design.extractor:
        return False
    model_bytes = size_of_means(trained.scorer, stored.genders(trained.groups))
    frames = sum(stored.frame_counts().values())
    feature_bytes = 2 * trained.scorer.dim * frames  # at 16 bits a number
    return model_bytes > feature_bytes


def main() -> None:
    stage = Stage(4, Parser(__doc__), algorithms=["maths/scoring"])
    for design, condition in stage.tasks():
        layout = stage.layout(design)
        folder = layout.first_models(condition.enroll)
        inputs = layout.speech(condition.enroll)
        settings: list[Options] = []
        scripts = VECTOR_METHOD
        if not design.extractor:
            method = stage.plugin("enroll", design)
            settings, scripts = list(method.options), [method.path]
            if method.has("prepare"):
                inputs.append(layout.subspace)
        if output := stage.begin(folder, inputs, settings, scripts):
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
