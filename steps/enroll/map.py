"""MAP adaptation: each mean moves toward the speaker's frames as far as their count warrants."""

import numpy as np

from dfasv.maths.enrollment import MapOptions, map_means
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Statistics


def enroll(statistics: Statistics, ubm: Gmm, options: MapOptions) -> np.ndarray:
    return map_means(statistics, ubm.means, options.relevance)
