"""Stage 5 for one speaker."""

from pathlib import Path

import numpy as np

from dfasv.maths.cohort import CohortOptions, Voice, distance, rough_distances, sketch
from dfasv.maths.gmm import aligned_zeros
from dfasv.maths.scoring import Frames, linear_form, score, statistics
from dfasv.running import store
from dfasv.running.layout import Experiment


class _Background:
    """One UBM's background speakers, as far as they are kept in memory."""

    def __init__(self, scp: Path, experiment: Experiment, name: str) -> None:
        ubm, means = store.ubm(experiment, name), store.archive(scp)
        fits = store.archive(experiment.background / "fit.scp")
        self.speakers, self.fits = list(means), [fits[speaker][0] for speaker in means]
        self.sketches = aligned_zeros((len(means), 2, *linear_form(ubm, ubm.means).shape))
        for row, speaker in zip(self.sketches, means, strict=True):
            seen = store.background_statistics(experiment, name, speaker)
            row[:] = sketch(seen, linear_form(ubm, means[speaker]))
        self.rough_fits = np.einsum("sgk,sgk->s", self.sketches[:, 0], self.sketches[:, 1])


_background = store.while_unchanged(1)(_Background)


def choose_cohort(
    experiment: Experiment, name: str, speech: Frames, means: np.ndarray, options: CohortOptions
) -> list[tuple[str, float]]:
    """The closest background speakers and their distances, closest first."""
    ubm = store.ubm(experiment, name)
    others = _background(experiment.background / f"means_{name}.scp", experiment, name)
    model = linear_form(ubm, means)
    target = Voice(speech, model, score(speech, model)[0])
    own = sketch(statistics(speech, ubm), model)
    rough = rough_distances(own, others.sketches, others.rough_fits)
    distances = {}
    for i in np.argsort(rough, kind="stable")[: options.shortlist * options.cohort_size or None]:
        theirs = store.speech(experiment, "background", name, others.speakers[i])
        voice = Voice(theirs, others.sketches[i, 1], others.fits[i])
        distances[others.speakers[i]] = distance(target, voice)
    return sorted(distances.items(), key=lambda entry: entry[::-1])[: options.cohort_size]
