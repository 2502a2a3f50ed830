"""Kernel eigenspace-based MLLR: EMLLR with kernel PCA, solved by Gauss-Newton."""

from typing import Any

import numpy as np

from dfasv.maths import kemllr, subspaces
from dfasv.maths.enrollment import smoothed
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Frames, Statistics
from dfasv.maths.subspaces import KemllrOptions


def prepare(background: list[Statistics], ubm: Gmm, options: KemllrOptions) -> dict[str, Any]:
    """The kernel PCA of the background speakers' MLLR transforms."""
    transforms = subspaces.transforms(background, ubm, options)
    return subspaces.kemllr_space(transforms, ubm, options)._asdict()


def enroll(
    statistics: Statistics,
    frames: Frames,
    ubm: Gmm,
    prepared: dict[str, Any],
    options: KemllrOptions,
) -> np.ndarray:
    space = kemllr.KernelSpace(**prepared)
    start = space.identity if options.start == "identity" else None

    def estimate(seen: Statistics) -> np.ndarray:
        return kemllr.fit(
            seen, ubm, space, options.beta, options.prior, start, options.learn_ubm_weight
        )

    return smoothed(estimate, statistics, frames, ubm, options)
