"""Choose the background speakers that are most like a target, and their negative samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dfasv.maths.gmm import aligned_zeros, side_by_side
from dfasv.maths.scoring import Frames, Statistics, score
from dfasv.settings import Options, setting


@dataclass(frozen=True)
class CohortOptions(Options):
    conf = "cohort"
    cohort_size: int = setting(20, "B, the closest background speakers", least=1)
    shortlist: int = setting(
        3, "measure B times this many, chosen by a rough distance; 0 measures all", least=0
    )


class Voice(NamedTuple):
    speech: Frames  # one segment
    model: np.ndarray  # its linear form
    fit: float  # the model's score on that speech


def distance(i: Voice, j: Voice) -> float:
    """Eq. 30 with each term per frame, or short recordings would look close to everyone."""
    return float(i.fit - score(i.speech, j.model)[0] + j.fit - score(j.speech, i.model)[0])


def sketch(statistics: Statistics, model: np.ndarray) -> np.ndarray:
    """(2, G, W) a speaker's statistics per frame, and linear form. The dot product of one's
    statistics and another's form is the score, but for the change in the Gaussians' posteriors."""
    frames = statistics.counts.sum()
    both = aligned_zeros((2, *model.shape))
    both[0] = side_by_side(statistics.sums / frames, statistics.counts / frames)
    both[1] = model
    return both


def rough_distances(own: np.ndarray, others: np.ndarray, their_fits: np.ndarray) -> np.ndarray:
    """(targets, S) Eq. 30 from sketches, less each target's own fit, which changes no ranking.

    The others' sketches have their two halves swapped, so that statistics meet linear forms.
    """
    return their_fits - own.reshape(len(own), -1) @ others.reshape(len(others), -1).T


def negative_samples(
    cohort: Sequence[Frames], target: np.ndarray, length: int, each: int, hardest: bool
) -> list[Frames]:
    """J segments of every cohort speaker: those that the target model likes best, or a spread."""
    if not hardest:
        return [speaker.cut(length, each) for speaker in cohort]
    chosen = []
    for speaker in cohort:
        segments = speaker.cut(length)
        hardest_first = np.argsort(-score(segments, target), kind="stable")
        chosen.append(segments.take(hardest_first[:each]))
    return chosen
