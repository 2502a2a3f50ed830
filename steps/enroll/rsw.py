"""Reference speaker weighting: a weighted sum of the most likely background speakers."""

from typing import Any

import numpy as np

from dfasv.maths import subspaces
from dfasv.maths.enrollment import smoothed
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Frames, Statistics
from dfasv.maths.subspaces import RswOptions


def prepare(background: list[Statistics], ubm: Gmm, options: RswOptions) -> dict[str, Any]:
    """The background speakers' means, among which each enrollment chooses its references."""
    return {"speakers": subspaces.references(background, ubm, options)}


def enroll(
    statistics: Statistics, frames: Frames, ubm: Gmm, prepared: dict[str, Any], options: RswOptions
) -> np.ndarray:
    space = subspaces.reference_space(statistics, ubm, prepared["speakers"], options.dimensions)

    def estimate(seen: Statistics) -> np.ndarray:
        return subspaces.in_subspace(seen, ubm, space, options)

    return smoothed(estimate, statistics, frames, ubm, options)
