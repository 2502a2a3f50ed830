"""Eigenvoices: the speaker lies along the principal directions of the background speakers."""

from typing import Any

import numpy as np

from dfasv.maths import subspaces
from dfasv.maths.eigenspace import Eigenspace
from dfasv.maths.enrollment import smoothed
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Frames, Statistics
from dfasv.maths.subspaces import EvOptions


def prepare(background: list[Statistics], ubm: Gmm, options: EvOptions) -> dict[str, Any]:
    """The principal directions of the background speakers' MAP means."""
    speakers = subspaces.supervectors(background, ubm, options)
    return subspaces.eigenvoice_space(speakers, ubm, options.dimensions)._asdict()


def enroll(
    statistics: Statistics, frames: Frames, ubm: Gmm, prepared: dict[str, Any], options: EvOptions
) -> np.ndarray:
    def estimate(seen: Statistics) -> np.ndarray:
        return subspaces.in_subspace(seen, ubm, Eigenspace(**prepared), options)

    return smoothed(estimate, statistics, frames, ubm, options)
