"""Train a UBM by EM, growing it from one Gaussian by splitting."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dfasv.maths.gmm import Gmm
from dfasv.settings import Options, setting

FEWEST_FRAMES = 10  # a Gaussian with less support is dead, and is replaced by a split
GROWTH_ITERATIONS = 3  # at each size on the way up
BATCH_PER_GAUSSIAN = 50  # frames in every iteration but the last ones


@dataclass(frozen=True)
class UbmOptions(Options):
    conf = "ubm"
    num_gauss: int = setting(1024, "Gaussians in each UBM", least=1, most=16384)
    num_iters: int = setting(12, "EM iterations at the full size", least=1)
    num_frames: int = setting(1_000_000, "the most frames sampled for each UBM", least=1000)
    variance_floor: float = setting(0.01, "as a share of the overall variance", least=1e-4, most=1)
    pooled: bool = setting(False, "one UBM for both genders")
    seed: int = setting(0, "for the sample of frames", least=0)


class Iteration(NamedTuple):
    gaussians: int
    frames: int


def schedule(options: UbmOptions) -> list[Iteration]:
    """Early iterations only need to move the right way, so they each see a part of the sample."""
    full = options.num_gauss
    # The size doubles on the way up, from 2 to half of the full size.
    doublings = math.ceil(math.log2(full))
    growing = [math.ceil(full / 2**halvings) for halvings in range(doublings - 1, 0, -1)]
    sizes = [size for size in growing for _ in range(GROWTH_ITERATIONS)]
    sizes += [full] * options.num_iters
    frames = [size * BATCH_PER_GAUSSIAN for size in sizes]
    # The last iteration sees the whole sample, and the one before it four times the usual part.
    frames[-1] = options.num_frames
    if len(frames) > 1:
        frames[-2] = 4 * full * BATCH_PER_GAUSSIAN
    first = Iteration(1, frames[0])  # It finds the mean and the variance of all the speech.
    return [first, *(Iteration(size, count) for size, count in zip(sizes, frames, strict=True))]


def maximize(sums: np.ndarray, dim: int, variance_floor: float) -> Gmm:
    """The M-step, from (G, 2D + 1) sums of posterior × [x, x², 1].

    Dead Gaussians are left out, for `split` to replace.
    """
    support = sums[:, 2 * dim]
    overall = sums.sum(axis=0) / support.sum()
    mean, mean_square = overall[:dim], overall[dim : 2 * dim]
    # A column that never changes still needs a variance, which is then set by its size.
    spread = np.maximum(mean_square - mean**2, 1e-6 * mean_square)
    floor = variance_floor * np.where(spread > 0, spread, 1)
    alive = sums[support >= min(FEWEST_FRAMES, support.max())]
    counts = alive[:, 2 * dim]
    means, squares = np.hsplit(alive[:, : 2 * dim] / counts[:, None], 2)
    return Gmm(counts / counts.sum(), means, np.maximum(squares - means**2, floor))


def split(gmm: Gmm, size: int) -> Gmm:
    """Halve the heaviest Gaussians until there are `size`, each along its widest dimension."""
    while len(gmm.weights) < size:
        missing = size - len(gmm.weights)
        chosen = np.argsort(-gmm.weights, kind="stable")[:missing]
        widest = (gmm.variances[chosen] / (gmm.weights @ gmm.variances)).argmax(axis=1)
        weights, variances = gmm.weights.copy(), gmm.variances.copy()
        shift = np.zeros_like(gmm.means)
        weights[chosen] /= 2
        shift[chosen, widest] = 0.6 * np.sqrt(variances[chosen, widest])
        variances -= shift**2  # the pair keeps the variance of its parent
        gmm = Gmm(
            np.concatenate([weights, weights[chosen]]),
            np.concatenate([gmm.means - shift, (gmm.means + shift)[chosen]]),
            np.concatenate([variances, variances[chosen]]),
        )
    return gmm


def initial(dim: int) -> Gmm:
    """One Gaussian takes every frame, wherever it starts."""
    return Gmm(np.ones(1), np.zeros((1, dim)), np.ones((1, dim)))
