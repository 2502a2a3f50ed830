"""A Gaussian mixture with diagonal covariances, and its log-likelihoods as one matrix product."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dfasv.errors import UserError

LANES = 8  # rows are padded with zeros to a multiple of this, the floats in a SIMD register
CACHE_LINE = 64  # bytes


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
    """As np.zeros, but starting on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE - 1, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE  # the bytes from its address to the next line
    return memory[start : start + size].view(dtype).reshape(shape)


def padded_width(columns: int) -> int:
    return math.ceil(columns / LANES) * LANES


def side_by_side(*parts: np.ndarray | float) -> np.ndarray:
    """Matrices, columns and constants as the columns of one padded float32 matrix."""
    widths = [np.shape(part)[1] if np.ndim(part) == 2 else 1 for part in parts]
    rows = np.shape(parts[0])[0]
    joined = aligned_zeros((rows, padded_width(sum(widths))))
    start = 0
    for part, width in zip(parts, widths, strict=True):
        if np.ndim(part) == 2:
            joined[:, start : start + width] = part
        else:
            joined[:, start] = part
        start += width
    return joined


class SinglePrecision(NamedTuple):
    means: np.ndarray
    variances: np.ndarray


@dataclass(frozen=True, eq=False)
class Gmm:
    weights: np.ndarray  # (G,)
    means: np.ndarray  # (G, D)
    variances: np.ndarray  # (G, D)

    def check_features(self, features: np.ndarray) -> None:
        """Refuse anything but a matrix with a column for each dimension of the model."""
        dim = self.means.shape[1]
        if features.ndim != 2 or features.shape[1] != dim:
            raise UserError(
                f"the model takes features with {dim} columns, but these have the shape "
                f"{features.shape}; make them with the settings that the model was trained on"
            )

    def mean_and_deviation(self) -> tuple[np.ndarray, np.ndarray]:
        """(D,) the mean and the standard deviation of the mixture as a whole."""
        mean = self.weights @ self.means
        return mean, np.sqrt(self.weights @ (self.variances + (self.means - mean) ** 2))

    @cached_property
    def single(self) -> SinglePrecision:
        """The means and variances in float32."""
        return SinglePrecision(self.means.astype(np.float32), self.variances.astype(np.float32))

    @cached_property
    def constants(self) -> np.ndarray:
        """(G,) log of weight × density at x = 0: Kaldi's gconsts."""
        terms = np.log(2 * np.pi * self.variances) + self.means**2 / self.variances
        return np.log(self.weights) - 0.5 * terms.sum(axis=1)

    @cached_property
    def coefficients(self) -> np.ndarray:
        """(G, W) log π_g + log N(x | g) is the product of row g with [x, x², 1]."""
        return side_by_side(self.means / self.variances, -0.5 / self.variances, self.constants)
