#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Stage 5: each target's cohort, the B background speakers that are closest by Eq. 30.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from dfasv.commands import Parser, run, say
from dfasv.formats.tables import write_rows
from dfasv.maths.cohort import CohortOptions
from dfasv.pipeline.assembly import Trained
from dfasv.pipeline.jobs import by_weight
from dfasv.pipeline.models import StoredModels
from dfasv.pipeline.output import Result
from dfasv.pipeline.stage import Stage
from dfasv.pipeline.vector_store import StoredSpeech

MOST_MODELS, MOST_FRAMES, FEWEST_JOBS = 64, 600_000, 16


def select(
    trained: Trained, stored: StoredSpeech, models: StoredModels, names: Sequence[str], gender: str
) -> Result:
    system = trained.scorer
    speakers = [(stored.speaker(n, gender), models.model(n, gender, system)) for n in names]
    return Result({}, dict(zip(names, system.cohorts(speakers, gender), strict=True)))


def model_batches(stored: StoredSpeech, groups: Sequence[str]) -> Iterator[tuple[list[str], str]]:
    """As many models as one job should take, and their gender."""
    counts = stored.frame_counts()
    limit = min(MOST_FRAMES, sum(counts.values()) // FEWEST_JOBS + 1)
    frames: dict[str, dict[str, int]] = defaultdict(dict)
    for model, gender in stored.genders(groups).items():
        spoken = sum(counts[key] for key in stored.utterances[model])
        # A model counts for at least this share of a job, so that none has over MOST_MODELS.
        frames[gender][model] = max(spoken, limit // MOST_MODELS)
    return ((models, gender) for gender in frames for models in by_weight(frames[gender], limit))


def main() -> None:
    stage = Stage(5, Parser(__doc__), CohortOptions, algorithms=["systems/cohorts"])
    for design, condition in stage.tasks():
        if not design.adapter:
            continue
        layout, enroll = stage.layout(design), condition.enroll
        options = stage.settings(CohortOptions, design)
        speech = [*layout.speech(enroll), *layout.speech(stage.experiment.background)]
        inputs = [*speech, layout.background, layout.first_models(enroll)]
        if output := stage.begin(layout.cohorts(enroll), inputs, [options]):
            trained, stored = Trained(design, output), stage.speech(design, enroll)
            models = stage.models(layout.first_models(enroll))
            jobs = [(trained, stored, models, *b) for b in model_batches(stored, trained.groups)]
            cohorts = {}
            for found in output.run(select, jobs):
                cohorts.update(found)
            rows = (
                (model, speaker, f"{distance:.6f}")
                for model in sorted(cohorts)
                for speaker, distance in cohorts[model]
            )
            write_rows(output.file("cohorts"), rows)
            size = min(map(len, cohorts.values()))
            if size < options.cohort_size:
                remark = (
                    f"The cohort size is capped: the background gives some models only {size} "
                    f"speakers, and not {options.cohort_size}."
                )
                output.notes["remarks"] = [remark]
                say(f"  {remark}")
            output.finish()


if __name__ == "__main__":
    run(main)
