"""Stage 5 for some speakers: the background speakers that are closest to each."""

from collections.abc import Sequence
from operator import itemgetter
from threading import Lock
from typing import NamedTuple

import numpy as np
from cachetools import RRCache, cached

from dfasv.maths.cohort import CohortOptions, Voice, distance, rough_distances, sketch
from dfasv.maths.scoring import Frames, linear_form, score, statistics
from dfasv.systems.background import Background
from dfasv.systems.system import Cohort

SKETCH_BYTES = 400_000_000  # that one process keeps in memory
TOGETHER = 32  # background speakers whose rough distances are taken in one matrix product


class Sketched(NamedTuple):
    sketch: np.ndarray
    rough_fit: float  # the speaker's score on its own speech, as the sketch gives it
    fit: float


class CohortSearch:
    """Sketches of the background speakers give a shortlist, which is then measured exactly."""

    def __init__(self, background: Background) -> None:
        self.background = background

    # Speakers are asked for in turn, so dropping the oldest would always drop the next one needed.
    @cached(RRCache(SKETCH_BYTES, getsizeof=lambda own: own.sketch.nbytes), lock=Lock())
    def _sketched(self, speaker: str) -> Sketched:
        model = self.background.model(speaker)
        both = sketch(model.statistics, linear_form(self.background.ubm, model.means))
        per_frame, form = both
        return Sketched(both, float(np.vdot(per_frame, form)), float(model.fit))

    def _rough_distances(self, own: np.ndarray) -> np.ndarray:
        names = self.background.speakers
        parts = []
        for start in range(0, len(names), TOGETHER):
            others = [self._sketched(name) for name in names[start : start + TOGETHER]]
            crossed = np.array([other.sketch[::-1] for other in others])  # the halves swapped
            parts.append(rough_distances(own, crossed, np.array([o.rough_fit for o in others])))
        return np.hstack(parts)

    def closest(
        self, speakers: Sequence[tuple[Frames, np.ndarray]], options: CohortOptions
    ) -> list[Cohort]:
        """`speakers` holds each target's speech and means.

        Several targets share one pass over the background, which is too large for the cache.
        """
        ubm, names = self.background.ubm, self.background.speakers
        targets = []
        for speech, means in speakers:
            model = linear_form(ubm, means)
            targets.append(Voice(speech, model, score(speech, model)[0]))
        own = np.array([sketch(statistics(t.speech, ubm), t.model) for t in targets])
        shortlists = np.argsort(self._rough_distances(own), kind="stable")
        if options.shortlist:
            shortlists = shortlists[:, : options.shortlist * options.cohort_size]

        found: list[Cohort] = [[] for _ in targets]
        for other in np.unique(shortlists):
            speech = self.background.speech(names[other])
            sketched = self._sketched(names[other])
            _, form = sketched.sketch
            voice = Voice(speech, form, sketched.fit)
            for target in np.nonzero(shortlists == other)[0]:
                found[target].append((names[other], distance(targets[target], voice)))
        by_distance_then_name = itemgetter(1, 0)
        return [
            sorted(cohort, key=by_distance_then_name)[: options.cohort_size] for cohort in found
        ]
