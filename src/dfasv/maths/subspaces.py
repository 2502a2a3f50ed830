"""Enrollment in a space spanned by background speakers: RSW, eigenvoices, EMLLR and KEMLLR.

`*_space` builds a method's space, and `in_subspace` enrolls in the linear ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dfasv.errors import UserError
from dfasv.maths.eigenspace import Eigenspace, principal_directions
from dfasv.maths.enrollment import (
    MapOptions,
    SmoothingOptions,
    extended,
    map_means,
    mllr_transform,
    subspace_step,
)
from dfasv.maths.gmm import Gmm
from dfasv.maths.kemllr import KernelSpace, kernel_pca, standardize
from dfasv.maths.scoring import Statistics
from dfasv.maths.units import Units
from dfasv.settings import setting


@dataclass(frozen=True)
class SubspaceOptions(SmoothingOptions):
    dimensions: int = setting(150, "M; capped at what the background speakers span", least=1)
    prior: float = setting(1.0, "the weight of the prior on w; 0 as published", least=0)
    learn_ubm_weight: bool = setting(
        False, "add a free weight for the UBM to those that are fitted"
    )
    fewest_frames: int = setting(0, "leave out background speakers with less speech", least=0)


@dataclass(frozen=True)
class EvOptions(SubspaceOptions):
    conf = "ev"


@dataclass(frozen=True)
class TransformOptions(SubspaceOptions):
    prior_frames: float = setting(300.0, "steadies the background speakers' transforms", least=0)


@dataclass(frozen=True)
class RswOptions(TransformOptions):
    conf = "rsw"
    references: str = setting(
        "map", "how the reference speakers are enrolled", choices=("map", "mllr")
    )


@dataclass(frozen=True)
class EmllrOptions(TransformOptions):
    conf = "emllr"


@dataclass(frozen=True)
class KemllrOptions(EmllrOptions):
    conf = "kemllr"
    beta: float = setting(0.001, "the Gaussian kernel's β; near 0 it is EMLLR", least=1e-9, most=10)
    start: str = setting(
        "average", "the transform that the search starts from", choices=("average", "identity")
    )


def with_enough_speech(
    background: Sequence[Statistics], options: SubspaceOptions
) -> list[Statistics]:
    kept = [s for s in background if round(s.counts.sum()) >= options.fewest_frames]
    if len(kept) < 2:
        raise UserError(
            f"{options.conf} needs 2 background speakers with {options.fewest_frames} frames of "
            f"speech for each UBM, and one has {len(kept)}; lower --fewest-frames in "
            f"{options.conf}.conf, or add speech"
        )
    return kept


def supervectors(
    background: Sequence[Statistics], ubm: Gmm, options: SubspaceOptions
) -> np.ndarray:
    """(S, G, D) the speakers' MAP means."""
    speakers = with_enough_speech(background, options)
    relevance = MapOptions().relevance
    return np.array([map_means(s, ubm.means, relevance).astype(np.float32) for s in speakers])


def transforms(background: Sequence[Statistics], ubm: Gmm, options: TransformOptions) -> np.ndarray:
    """(S, D, D + 1) the speakers' MLLR transforms, in standard units."""
    speakers = with_enough_speech(background, options)
    units = Units.of(ubm)
    standard = units.gmm(ubm)
    return np.array(
        [mllr_transform(units.statistics(s), standard, options.prior_frames) for s in speakers]
    )


def references(background: Sequence[Statistics], ubm: Gmm, options: RswOptions) -> np.ndarray:
    """(S, G, D) the means of the speakers among whom RSW chooses."""
    if options.references == "map":
        return supervectors(background, ubm, options)
    units = Units.of(ubm)
    means = extended(units.means(ubm.means)) @ transforms(background, ubm, options).mT
    return units.original(means).astype(np.float32)


def eigenvoice_space(speakers: np.ndarray, ubm: Gmm, dimensions: int) -> Eigenspace:
    """PCA of the speakers' means in standard units. The result is in the features' own."""
    units = Units.of(ubm)
    space = principal_directions(units.means(speakers).astype(speakers.dtype), dimensions)
    directions = space.directions * units.scale.astype(speakers.dtype)
    return Eigenspace(units.original(space.centre), directions, space.variances)


def emllr_space(speakers: np.ndarray, ubm: Gmm, dimensions: int) -> Eigenspace:
    """PCA of `transforms`, with each eigenmatrix turned into the means that it moves."""
    units = Units.of(ubm)
    average, spread, z = standardize(speakers)
    space = principal_directions(z, dimensions)
    xi = extended(units.means(ubm.means))
    eigenmatrices = space.directions * spread * units.scale[:, None]
    return Eigenspace(units.original(xi @ average.T), xi @ eigenmatrices.mT, space.variances)


def kemllr_space(speakers: np.ndarray, ubm: Gmm, options: KemllrOptions) -> KernelSpace:
    """Kernel PCA of `transforms`. The means that it gives are in the features' own units."""
    units = Units.of(ubm)
    space = kernel_pca(speakers, units.gmm(ubm), options.beta, options.dimensions)
    return space._replace(centre=units.original(space.centre), scale=units.scale)


def reference_space(
    statistics: Statistics, ubm: Gmm, speakers: np.ndarray, count: int
) -> Eigenspace:
    """RSW: the `count` most likely speakers' means as directions, about their equal weighting.

    The means are nearly collinear, so the same span is given as their average and their offsets.
    """
    seen = np.flatnonzero(statistics.counts)
    means = speakers.take(seen, axis=1).reshape(len(speakers), -1)
    # Each speaker's likelihood is Q(μ) = Σ (f μ − ½ n μ²)/v, over the Gaussians that were seen.
    precision = 1 / ubm.variances[seen]
    linear = (statistics.sums[seen] * precision).ravel().astype(means.dtype)
    square = (statistics.counts[seen, None] * precision).ravel().astype(means.dtype)
    likelihood = means @ linear - means**2 @ square / 2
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
    """(G, D) the most probable means in the space."""
    directions, precision = space.directions, options.prior / space.variances
    if options.learn_ubm_weight:
        to_ubm = (ubm.means - space.centre).astype(directions.dtype)
        directions, precision = np.concatenate([directions, [to_ubm]]), np.append(precision, 0)
    w = subspace_step(statistics, ubm, space.centre, directions, precision)
    return space.centre + np.tensordot(w.astype(directions.dtype), directions, 1)
