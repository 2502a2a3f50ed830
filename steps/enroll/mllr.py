"""MLLR: one linear transform moves all the means, those without frames too."""

import numpy as np

from dfasv.maths.enrollment import MllrOptions, extended, mllr_transform, smoothed
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Frames, Statistics


def enroll(statistics: Statistics, frames: Frames, ubm: Gmm, options: MllrOptions) -> np.ndarray:
    def estimate(seen: Statistics) -> np.ndarray:
        transform = mllr_transform(seen, ubm, options.prior_frames, options.standardize)
        return extended(ubm.means) @ transform.T

    return smoothed(estimate, statistics, frames, ubm, options)
