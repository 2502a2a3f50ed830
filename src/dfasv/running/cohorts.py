"""Stage 5 for some speakers."""

from collections import defaultdict
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path

import numpy as np

from dfasv.maths.cohort import CohortOptions, Voice, distance, rough_distances, sketch
from dfasv.maths.gmm import aligned_zeros
from dfasv.maths.scoring import Frames, linear_form, score, statistics
from dfasv.running import store
from dfasv.running.jobs import by_weight
from dfasv.running.layout import Experiment

MOST_MODELS, MOST_FRAMES, FEWEST_JOBS = 64, 600_000, 16
Enrolled = tuple[Frames, np.ndarray]  # a speaker's speech and means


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


def model_batches(experiment: Experiment) -> Iterator[tuple[str, list[str]]]:
    """A UBM's name, and as many of its models as one job should take."""
    counts, data = store.frame_counts(experiment, "enroll"), store.data_dir(experiment, "enroll")
    limit = min(MOST_FRAMES, sum(counts.values()) // FEWEST_JOBS + 1)
    frames: dict[str, dict[str, int]] = defaultdict(dict)
    for model, name in store.ubm_of(experiment, "enroll").items():
        spoken = sum(counts[key] for key in data.utterances[model])
        frames[name][model] = max(spoken, limit // MOST_MODELS)
    return ((name, models) for name in frames for models in by_weight(frames[name], limit))


def choose_cohorts(
    experiment: Experiment, name: str, speakers: list[Enrolled], options: CohortOptions
) -> list[list[tuple[str, float]]]:
    """Each one's closest background speakers and their distances, closest first.

    Several at a time share one pass over the background, which is too large for the cache.
    """
    ubm = store.ubm(experiment, name)
    others = _background(experiment.background / f"means_{name}.scp", experiment, name)
    targets = []
    for speech, means in speakers:
        model = linear_form(ubm, means)
        targets.append(Voice(speech, model, score(speech, model)[0]))
    own = np.array([sketch(statistics(target.speech, ubm), target.model) for target in targets])
    rough = rough_distances(own, others.sketches, others.rough_fits)
    length = options.shortlist * options.cohort_size or None
    shortlists = np.argsort(rough, kind="stable")[:, :length]
    found: list[list[tuple[str, float]]] = [[] for _ in targets]
    for i in np.unique(shortlists):
        speech = store.speech(experiment, "background", name, others.speakers[i])
        voice = Voice(speech, others.sketches[i, 1], others.fits[i])
        for t in np.nonzero(shortlists == i)[0]:
            found[t].append((others.speakers[i], distance(targets[t], voice)))
    return [sorted(each, key=itemgetter(1, 0))[: options.cohort_size] for each in found]
