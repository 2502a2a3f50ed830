"""Stage 5 for one speaker."""

from pathlib import Path

import numpy as np

from dfasv.maths.cohort import CohortOptions, Voice, distance, rough_distances, sketch
from dfasv.maths.scoring import Frames, linear_form, score, statistics
from dfasv.running import store
from dfasv.running.layout import Experiment


@store.while_unchanged(1)
def _sketches(_scp: Path, experiment: Experiment, name: str) -> tuple[np.ndarray, np.ndarray]:
    """All background speakers' sketches, and each one's rough fit to its own speech."""
    ubm, means = store.ubm(experiment, name), store.background_means(experiment, name)
    sketches = np.empty((len(means), 2, ubm.means.size + len(ubm.means)), np.float32)
    for row, speaker in zip(sketches, means, strict=True):
        row[:] = sketch(
            store.background_statistics(experiment, name, speaker), linear_form(ubm, means[speaker])
        )
    return sketches, np.einsum("sk,sk->s", sketches[:, 0], sketches[:, 1])


def choose_cohort(
    experiment: Experiment, name: str, speech: Frames, means: np.ndarray, options: CohortOptions
) -> list[tuple[str, float]]:
    """The closest background speakers and their distances, closest first."""
    ubm, background = store.ubm(experiment, name), store.background_means(experiment, name)
    model, speakers = linear_form(ubm, means), list(background)
    if 0 < (measured := options.shortlist * options.cohort_size) < len(speakers):
        others = _sketches(experiment.background / f"means_{name}.scp", experiment, name)
        rough = rough_distances(sketch(statistics(speech, ubm), model), *others)
        speakers = [speakers[i] for i in np.argsort(rough, kind="stable")[:measured]]
    target, fits = (
        Voice(speech, model, score(speech, model)[0]),
        store.archive(experiment.background / "fit.scp"),
    )
    distances = {}
    for speaker in speakers:
        theirs = store.speech(experiment, "background", name, speaker)
        distances[speaker] = distance(
            target, Voice(theirs, linear_form(ubm, background[speaker]), fits[speaker][0])
        )
    return sorted(distances.items(), key=lambda entry: entry[::-1])[: options.cohort_size]
