"""Find the Gaussians that matter to a frame, for top-C selection (Eq. 6) and for EM's E-step."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from dfasv.errors import UserError
from dfasv.maths.gmm import Gmm, aligned_zeros, side_by_side

if TYPE_CHECKING:
    from dfasv.maths.kernels.screening import Screen


@lru_cache(maxsize=32)
def _prepare(gmm: Gmm) -> Screen:
    """The same mixture on standardized features, so that their scale does not matter."""
    from dfasv.maths.kernels.screening import Screen

    centre, scale = gmm.mean_and_deviation()
    standard = Gmm(gmm.weights, (gmm.means - centre) / scale, gmm.variances / scale**2)
    # Densities stay those of the features as given. The scales' product itself could overflow.
    constants = standard.constants - np.log(scale).sum()
    exact = side_by_side(standard.means / standard.variances, -0.5 / standard.variances, constants)
    return Screen.of(centre, scale, exact)


def best_gaussians(ubm: Gmm, features: np.ndarray, top: int) -> np.ndarray:
    """(T, C) the indices of each frame's best Gaussians, best first."""
    from dfasv.maths.kernels import screening

    features = np.ascontiguousarray(features, np.float32)
    ubm.check_features(features)
    screen = _prepare(ubm)
    top = min(top, len(ubm.weights))
    index = np.empty((len(features), top), np.uint32)
    select = screening.select(features.shape[1], top)
    select(features, *screen, screen.room(), index)
    return index


def log_posteriors(ubm: Gmm, features: np.ndarray, index: np.ndarray) -> np.ndarray:
    """(T, C) the log-posteriors of the Gaussians that `best_gaussians` chose, among those C."""
    from dfasv.maths.kernels import screening

    features = np.ascontiguousarray(features, np.float32)
    index = np.ascontiguousarray(index, np.uint32)
    ubm.check_features(features)
    if index.ndim != 2 or len(index) != len(features) or index.max(initial=0) >= len(ubm.weights):
        raise UserError(
            "the selected Gaussians do not fit the features and the UBM; run stage 3 again"
        )
    screen = _prepare(ubm)
    result = np.empty(index.shape, np.float32)
    weigh = screening.weigh(features.shape[1], index.shape[1])
    weigh(features, screen.standardizer, screen.exact, index, result)
    return result


def align(ubm: Gmm, features: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """(T, C) the best Gaussians, and their log-posteriors."""
    index = best_gaussians(ubm, features, top)
    return index, log_posteriors(ubm, features, index)


def expect(gmm: Gmm, features: np.ndarray) -> tuple[np.ndarray, float]:
    """The E-step: (G, 2D + 1) sums of posterior × [x, x², 1], and the total log-likelihood."""
    from dfasv.maths.kernels import screening

    features = np.ascontiguousarray(features, np.float32)
    gmm.check_features(features)
    screen = _prepare(gmm)
    dim = features.shape[1]
    sums, total = aligned_zeros(screen.exact.shape), np.zeros(1)
    accumulate = screening.expect(dim)
    accumulate(features, *screen, screen.room(), sums, total)

    # The sums are those of the standardized features, and are now taken back.
    centre = screen.standardizer[0].astype(float)
    scale = 1 / screen.standardizer[1].astype(float)
    first, second, counts, _ = np.hsplit(sums.astype(float), [dim, 2 * dim, 2 * dim + 1])
    x = scale * first + centre * counts
    squares = scale**2 * second + centre * (scale * first + x)
    return np.hstack([x, squares, counts]), total[0]
