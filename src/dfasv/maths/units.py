"""Features in standard units: zero mean and unit variance under the UBM.

Gradient descent, PCA and least squares with a cut-off all favour the features with the largest
numbers. Run in these units, they give the same model however the features were scaled.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dfasv.maths.gmm import Gmm, side_by_side
from dfasv.maths.scoring import Frames, Statistics


class Units(NamedTuple):
    centre: np.ndarray  # (D,)
    scale: np.ndarray  # (D,)

    @classmethod
    def of(cls, ubm: Gmm, standardize: bool = True) -> Units:
        """Standard units; or, without `standardize`, the features' own."""
        if not standardize:
            return cls(np.zeros(ubm.means.shape[1]), np.ones(ubm.means.shape[1]))
        return cls(*ubm.mean_and_deviation())

    def means(self, means: np.ndarray) -> np.ndarray:
        return (means - self.centre) / self.scale

    def original(self, means: np.ndarray) -> np.ndarray:
        """The inverse of `means`."""
        return self.centre + means * self.scale

    def gmm(self, gmm: Gmm) -> Gmm:
        return Gmm(gmm.weights, self.means(gmm.means), gmm.variances / self.scale**2)

    def statistics(self, statistics: Statistics) -> Statistics:
        return Statistics(statistics.counts, statistics.about(self.centre) / self.scale)

    def frames(self, frames: Frames) -> Frames:
        features = frames.rows[:, : len(self.scale)] - self.centre.astype(np.float32)
        features /= self.scale.astype(np.float32)
        return replace(frames, rows=side_by_side(features, 1.0))
