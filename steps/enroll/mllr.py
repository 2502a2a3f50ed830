"""MLLR: one linear transform moves all the means, those without frames too."""

import numpy as np

from dfasv.maths.enrollment import MllrOptions, extended, mllr_transform
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Statistics


def enroll(statistics: Statistics, ubm: Gmm, options: MllrOptions) -> np.ndarray:
    return extended(ubm.means) @ mllr_transform(statistics, ubm, options.prior_frames).T
