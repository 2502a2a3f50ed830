"""Eigenvoices: the speaker lies along the principal directions of the background speakers."""

from typing import Any

import numpy as np

from dfasv.maths import subspaces
from dfasv.maths.eigenspace import Eigenspace, principal_directions
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Statistics
from dfasv.maths.subspaces import EvOptions


def prepare(background: list[Statistics], ubm: Gmm, options: EvOptions) -> dict[str, Any]:
    speakers = subspaces.supervectors(background, ubm)
    return principal_directions(speakers, options.dimensions)._asdict()


def enroll(statistics: Statistics, ubm: Gmm, prepared: Any, options: EvOptions) -> np.ndarray:
    return subspaces.in_subspace(statistics, ubm, Eigenspace(**prepared), options)
