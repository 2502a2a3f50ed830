"""Reference speaker weighting: a weighted sum of the most likely background speakers."""

from typing import Any

import numpy as np

from dfasv.maths import subspaces
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Statistics
from dfasv.maths.subspaces import RswOptions


def prepare(background: list[Statistics], ubm: Gmm, options: RswOptions) -> dict[str, Any]:
    return {"speakers": subspaces.supervectors(background, ubm)}


def enroll(statistics: Statistics, ubm: Gmm, prepared: Any, options: RswOptions) -> np.ndarray:
    space = subspaces.reference_space(statistics, ubm, prepared["speakers"], options.dimensions)
    return subspaces.in_subspace(statistics, ubm, space, options)
