#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 7, with --norm: how impostors from the background fare, as moments of their scores.

Z-norm takes each model's scores on their speech, and T-norm each test's scores on their models.
"""

from collections.abc import Sequence

from dfasv.commands import Parser, run
from dfasv.maths.normalization import NormOptions
from dfasv.pipeline.assembly import Trained
from dfasv.pipeline.experiment import Condition
from dfasv.pipeline.jobs import batches, speaker_batches
from dfasv.pipeline.models import StoredModels
from dfasv.pipeline.output import Result
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.vector_store import StoredSpeech
from dfasv.systems.design import Design
from dfasv.systems.normalization import Normalized

TESTS_PER_JOB = 50


def of_models(trained: Trained, models: StoredModels, names: Sequence[str], gender: str) -> Result:
    system = Normalized(trained.scorer)
    own = ((name, models.model(name, gender, trained.scorer)) for name in names)
    return Result({"moments": {name: system.model_moments(model, gender) for name, model in own}})


def of_tests(trained: Trained, stored: StoredSpeech, tests: Sequence[str], gender: str) -> Result:
    moments = Normalized(trained.scorer).test_moments(stored.segments(tests, gender), gender)
    return Result({f"moments_{gender}": dict(zip(tests, moments, strict=True))})


def z_norm(stage: Stage, design: Design, condition: Condition) -> None:
    layout, enroll = stage.layout(design), condition.enroll
    impostors = [*layout.speech(stage.experiment.background), layout.background]
    inputs = [*impostors, layout.models(enroll)]
    options = stage.settings(NormOptions, design)
    if output := stage.begin(layout.model_norm(enroll), inputs, [options]):
        trained, models = Trained(design, output), stage.models(layout.models(enroll))
        work = speaker_batches(stage.speech(design, enroll).genders(trained.groups))
        output.run(of_models, [(trained, models, *batch) for batch in work])
        output.finish()


def t_norm(stage: Stage, design: Design, condition: Condition) -> None:
    layout, options = stage.layout(design), stage.settings(NormOptions, design)
    inputs = [*layout.speech(condition.test), layout.background]
    if output := stage.begin(layout.test_norm(condition.test), inputs, [options]):
        trained, stored = Trained(design, output), stage.speech(design, condition.test)
        frames = stored.frame_counts()
        jobs = [
            (trained, stored, batch, gender)
            for gender, tests in stored.needed(trained.groups).items()
            for batch in batches([test for test in tests if frames[test]], TESTS_PER_JOB)
        ]
        output.run(of_tests, jobs)
        output.finish()


def main() -> None:
    stage = Stage(7, Parser(__doc__), NormOptions, algorithms=["maths/scoring"])
    for design, condition in stage.tasks():
        if design.z_normed:
            z_norm(stage, design, condition)
        if design.t_normed:
            t_norm(stage, design, condition)


if __name__ == "__main__":
    run(main)
