"""Enrollment in a space spanned by background speakers: RSW, eigenvoices, EMLLR and KEMLLR.

`*_space` builds a method's space, and `in_subspace` enrolls in the linear ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dfasv.maths.eigenspace import Eigenspace, principal_directions
from dfasv.maths.enrollment import MapOptions, extended, map_means, mllr_transform, subspace_step
from dfasv.maths.gmm import Gmm
from dfasv.maths.kemllr import standardize
from dfasv.maths.scoring import Statistics
from dfasv.settings import Options, setting


@dataclass(frozen=True)
class SubspaceOptions(Options):
    dimensions: int = setting(150, "M; capped at what the background speakers span", least=1)
    prior: float = setting(1.0, "the weight of the prior on w; 0 as published", least=0)
    ubm_weight: float = setting(
        0.5, "mix in this share of the UBM; 0 as published", least=0, most=1
    )
    map_relevance: float = setting(
        16.0,
        "then MAP from there, with this relevance; 0 for none, as published",
        least=0,
    )


@dataclass(frozen=True)
class RswOptions(SubspaceOptions):
    conf = "rsw"


@dataclass(frozen=True)
class EvOptions(SubspaceOptions):
    conf = "ev"


@dataclass(frozen=True)
class EmllrOptions(SubspaceOptions):
    conf = "emllr"
    prior_frames: float = setting(300.0, "steadies the background speakers' transforms", least=0)


@dataclass(frozen=True)
class KemllrOptions(EmllrOptions):
    conf = "kemllr"
    beta: float = setting(0.001, "the Gaussian kernel's β; near 0 it is EMLLR", least=1e-9, most=10)


def supervectors(background: Sequence[Statistics], ubm: Gmm) -> np.ndarray:
    """(S, G, D) the speakers' MAP means."""
    relevance = MapOptions().relevance
    return np.array([map_means(s, ubm.means, relevance).astype(np.float32) for s in background])


def transforms(background: Sequence[Statistics], ubm: Gmm, options: EmllrOptions) -> np.ndarray:
    """(S, D, D + 1) the speakers' MLLR transforms."""
    return np.array([mllr_transform(s, ubm, options.prior_frames) for s in background])


def emllr_space(speakers: np.ndarray, ubm: Gmm, dimensions: int) -> Eigenspace:
    """PCA of transforms, with each eigenmatrix turned into the means that it moves."""
    average, scale, z = standardize(speakers)
    space, xi = principal_directions(z, dimensions), extended(ubm.means)
    return Eigenspace(xi @ average.T, xi @ (space.directions * scale).mT, space.variances)


def reference_space(
    statistics: Statistics, ubm: Gmm, speakers: np.ndarray, count: int
) -> Eigenspace:
    """RSW: the `count` most likely speakers' means as directions, about their equal weighting.

    The means are nearly collinear, so the same span is given as their average and their offsets.
    """
    seen = np.flatnonzero(statistics.counts)
    means, precision = speakers.take(seen, axis=1), 1 / ubm.variances[seen]
    linear, square = statistics.sums[seen] * precision, statistics.counts[seen, None] * precision
    flat = means.reshape(len(means), -1)
    likelihood = (
        flat @ linear.ravel().astype(flat.dtype) - flat**2 @ square.ravel().astype(flat.dtype) / 2
    )
    chosen = speakers[np.argsort(-likelihood, kind="stable")[:count]]
    average = chosen.mean(axis=0)
    chosen -= average
    # Among the reference speakers themselves, a weight is 1 for one of M and 0 for the others.
    return Eigenspace(
        average, np.concatenate([chosen, average[None]]), np.full(len(chosen) + 1, 1 / len(chosen))
    )


def in_subspace(
    statistics: Statistics, ubm: Gmm, space: Eigenspace, options: SubspaceOptions
) -> np.ndarray:
    w = subspace_step(
        statistics, ubm, space.centre, space.directions, options.prior / space.variances
    )
    means = space.centre + np.tensordot(w.astype(space.directions.dtype), space.directions, 1)
    return smoothed(means, statistics, ubm, options)


def smoothed(
    means: np.ndarray, statistics: Statistics, ubm: Gmm, options: SubspaceOptions
) -> np.ndarray:
    """The optional last steps: mixing with the UBM, then MAP with the result as its prior mean."""
    means = means + options.ubm_weight * (ubm.means - means)
    return map_means(statistics, means, options.map_relevance) if options.map_relevance else means
