"""Stage 5 for some speakers: the background speakers that are closest to each."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from dfasv.maths.cohort import CohortOptions, Voice, distance, rough_distances, sketch
from dfasv.maths.gmm import aligned_zeros
from dfasv.maths.scoring import Frames, linear_form, score, statistics
from dfasv.systems.background import Background
from dfasv.systems.system import Cohort


class CohortSearch:
    """Sketches of the background speakers give a shortlist, which is then measured exactly."""

    def __init__(self, background: Background) -> None:
        self.background, ubm = background, background.ubm
        count, form = len(background.speakers), linear_form(ubm, ubm.means)
        self.sketches, self.fits = aligned_zeros((count, 2, *form.shape)), np.empty(count)
        for number, speaker in enumerate(background.speakers):
            model = background.model(speaker)
            self.sketches[number] = sketch(model.statistics, linear_form(ubm, model.means))
            self.fits[number] = model.fit
        self.rough_fits = np.einsum("sgk,sgk->s", self.sketches[:, 0], self.sketches[:, 1])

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
        rough = rough_distances(own, self.sketches, self.rough_fits)
        shortlists = np.argsort(rough, kind="stable")
        if options.shortlist:
            shortlists = shortlists[:, : options.shortlist * options.cohort_size]

        found: list[Cohort] = [[] for _ in targets]
        for other in np.unique(shortlists):
            speech = self.background.speech(names[other])
            voice = Voice(speech, self.sketches[other, 1], self.fits[other])
            for target in np.nonzero(shortlists == other)[0]:
                found[target].append((names[other], distance(targets[target], voice)))
        return [sorted(cohort, key=itemgetter(1, 0))[: options.cohort_size] for cohort in found]
