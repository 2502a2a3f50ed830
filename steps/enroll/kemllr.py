"""Kernel eigenspace-based MLLR: EMLLR with kernel PCA, solved by Gauss-Newton."""

from typing import Any

import numpy as np

from dfasv.maths import kemllr, subspaces
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Statistics
from dfasv.maths.subspaces import KemllrOptions


def prepare(background: list[Statistics], ubm: Gmm, options: KemllrOptions) -> dict[str, Any]:
    transforms = subspaces.transforms(background, ubm, options)
    return kemllr.kernel_pca(transforms, ubm, options.beta, options.dimensions)._asdict()


def enroll(statistics: Statistics, ubm: Gmm, prepared: Any, options: KemllrOptions) -> np.ndarray:
    means = kemllr.fit(statistics, ubm, kemllr.KernelSpace(**prepared), options.beta, options.prior)
    return subspaces.smoothed(means, statistics, ubm, options)
