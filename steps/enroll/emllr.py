"""Eigenspace-based MLLR: the speaker's transform is a sum of the background's eigenmatrices."""

from typing import Any

import numpy as np

from dfasv.maths import subspaces
from dfasv.maths.eigenspace import Eigenspace
from dfasv.maths.enrollment import smoothed
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Frames, Statistics
from dfasv.maths.subspaces import EmllrOptions


def prepare(background: list[Statistics], ubm: Gmm, options: EmllrOptions) -> dict[str, Any]:
    """The principal directions of the background speakers' MLLR transforms."""
    transforms = subspaces.transforms(background, ubm, options)
    return subspaces.emllr_space(transforms, ubm, options.dimensions)._asdict()


def enroll(
    statistics: Statistics,
    frames: Frames,
    ubm: Gmm,
    prepared: dict[str, Any],
    options: EmllrOptions,
) -> np.ndarray:
    def estimate(seen: Statistics) -> np.ndarray:
        return subspaces.in_subspace(seen, ubm, Eigenspace(**prepared), options)

    return smoothed(estimate, statistics, frames, ubm, options)
