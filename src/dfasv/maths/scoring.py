"""Top-C scoring (Eq. 6) and statistics, for models that share the UBM's weights and variances.

Against the UBM, such a model scores a frame x as  log Σ_c exp(log γ_c + x·A_c + b_c),  where γ
are the UBM's posteriors of its C best Gaussians, A = (μ − m)/v and b = −½ Σ (μ² − m²)/v.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dfasv.errors import UserError
from dfasv.maths.gmm import LANES, Gmm, aligned_zeros, padded_width, side_by_side
from dfasv.settings import Options, setting

CACHED_FRAMES = 12_000  # about 2 MB


@dataclass(frozen=True)
class SelectOptions(Options):
    conf = "select"
    top: int = setting(5, "C, the Gaussians kept for each frame", least=1, most=200)


class Statistics(NamedTuple):
    counts: np.ndarray  # (G,)    n_g = Σ_t γ_t(g)
    sums: np.ndarray  # (G, D)  f_g = Σ_t γ_t(g) o_t

    def about(self, means: np.ndarray) -> np.ndarray:
        """(G, D) f − n μ."""
        return self.sums - self.counts[:, None] * means


@dataclass(frozen=True, eq=False)
class Frames:
    """Speech that is ready to score: features and their best Gaussians, cut into segments."""

    rows: np.ndarray  # (T, W) [x, 1], padded
    index: np.ndarray  # (T, C) the UBM's best Gaussians
    log_posteriors: np.ndarray  # (T, C) their posteriors under the UBM
    bounds: np.ndarray  # (segments, 2) each segment's first frame, and the one after its last

    @classmethod
    def of(cls, features: np.ndarray, index: np.ndarray, log_posteriors: np.ndarray) -> Frames:
        """A recording's frames, as one segment."""
        return cls(
            side_by_side(features, 1.0),
            np.array(index, np.uint32, order="C"),
            np.array(log_posteriors, np.float32, order="C"),
            np.array([[0, len(features)]]),
        )

    @classmethod
    def join(cls, parts: Sequence[Frames]) -> Frames:
        """The segments of all the parts, in order, without the frames that they leave out."""
        pieces = [(part, slice(*span)) for part in parts for span in part.bounds.tolist()]
        # With no segment at all, an empty piece still gives the arrays their widths.
        stored = pieces or [(parts[0], slice(0, 0))]
        rows = np.concatenate([part.rows[span] for part, span in stored])
        index = np.concatenate([part.index[span] for part, span in stored])
        log_posteriors = np.concatenate([part.log_posteriors[span] for part, span in stored])
        joined = replace(parts[0], rows=rows, index=index, log_posteriors=log_posteriors)
        return joined.in_segments([span.stop - span.start for _, span in pieces])

    @property
    def lengths(self) -> np.ndarray:
        return self.bounds[:, 1] - self.bounds[:, 0]

    @property
    def top(self) -> int:
        return self.index.shape[-1]

    def misfit(self, model: np.ndarray) -> UserError:
        """The error for a model, with a row for each Gaussian, that cannot score these frames."""
        if self.rows.shape[1:] != model.shape[1:]:
            fault = "the features do not have the model's width"
        elif self.index.max(initial=0) >= len(model):
            fault = f"a frame names Gaussian {self.index.max()}, but the model has {len(model)}"
        else:
            fault = "the features, their segments and their Gaussians differ in length"
        return UserError(f"{fault}: a file is damaged or belongs to another model; make it again")

    def take(self, segments: np.ndarray) -> Frames:
        return Frames(self.rows, self.index, self.log_posteriors, self.bounds[segments])

    def in_segments(self, lengths: Sequence[int]) -> Frames:
        """Segments of these lengths, one after the other."""
        edges = np.cumsum([0, *lengths])
        return replace(self, bounds=np.column_stack([edges[:-1], edges[1:]]))

    def apart(self) -> list[Frames]:
        """Each segment on its own, with only its own frames."""
        spans = (slice(start, end) for start, end in self.bounds.tolist())
        return [
            Frames(
                self.rows[s],
                self.index[s],
                self.log_posteriors[s],
                np.array([[0, s.stop - s.start]]),
            )
            for s in spans
        ]

    def whole(self) -> Frames:
        """All the frames as one segment."""
        return replace(self, bounds=np.array([[0, len(self.rows)]]))

    def cut(self, length: int, most: int | None = None) -> Frames:
        """Segments of `length` frames, at `most` so many and evenly spread; or what there is."""
        starts = length * np.arange(len(self.rows) // length)
        if not len(starts):
            return self.whole()
        if most is not None and most < len(starts):
            # The segments are shared into `most` equal runs, and each run gives its middle one.
            middles = (2 * np.arange(most) + 1) * len(starts) // (2 * most)
            starts = starts[middles]
        return replace(self, bounds=np.column_stack([starts, starts + length]))


def linear_form(ubm: Gmm, means: np.ndarray) -> np.ndarray:
    """(G, W) the rows [A, b] that `score` takes for a model."""
    means = np.asarray(means, np.float32)
    centres, variances = ubm.single
    if means.shape != centres.shape:
        raise UserError(
            f"a model has means of the shape {means.shape}, but its UBM has {centres.shape}: "
            "a file is damaged or belongs to another UBM; enroll the speaker again"
        )
    slopes = (means - centres) / variances
    return side_by_side(slopes, -0.5 * np.einsum("gd,gd->g", slopes, means + centres))


def score(frames: Frames, model: np.ndarray) -> np.ndarray:
    """Each segment's mean log-likelihood ratio of a model against the UBM; 0 if it is empty."""
    totals = np.zeros(len(frames.bounds))
    # A model that is still the UBM is all zeros. For most others, the first number settles it.
    if model[0, 0] != 0 or model.any():
        no_weights = np.empty(0, np.float32)
        no_sums = np.empty((0, model.shape[1]), np.float32)
        _run(frames, model, totals, no_weights, no_sums)
    return totals / np.maximum(frames.lengths, 1)


def score_each(
    frames: Frames, models: Sequence[np.ndarray], tried: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Each model's scores on its own choice of the segments, whose numbers must rise.

    All the models take a few segments before any goes on, so that these stay in the cache.
    """
    batch_of = np.cumsum(frames.lengths) // CACHED_FRAMES
    later_starts = np.flatnonzero(np.diff(batch_of)) + 1
    edges = [0, *later_starts, len(batch_of)]  # the segments at which batches start and end
    cuts = [np.searchsorted(own, edges).tolist() for own in tried]  # the same in each model's list
    scores = [np.empty(len(own)) for own in tried]
    for batch in range(len(edges) - 1):
        for model, own, cut, result in zip(models, tried, cuts, scores, strict=True):
            first, last = cut[batch], cut[batch + 1]
            if first < last:
                result[first:last] = score(frames.take(own[first:last]), model)
    return scores


def score_pairs(
    frames: Frames,
    ubm: Gmm,
    pairs: Sequence[tuple[np.ndarray, np.ndarray]],
    tried: Sequence[np.ndarray],
) -> list[np.ndarray]:
    """Eq. 1, L(U): the means of each target model against its anti-model's, as in `score_each`.

    An anti-model that is still the UBM scores 0, and so costs nothing.
    """
    scores = score_each(frames, [linear_form(ubm, target) for target, _ in pairs], tried)
    moved = [n for n, (_, anti) in enumerate(pairs) if not np.array_equal(anti, ubm.single.means)]
    forms = [linear_form(ubm, pairs[n][1]) for n in moved]
    anti_scores = score_each(frames, forms, [tried[n] for n in moved])
    for n, against in zip(moved, anti_scores, strict=True):
        scores[n] -= against
    return scores


def statistics(
    frames: Frames, ubm: Gmm, model: np.ndarray | None = None, weights: np.ndarray | None = None
) -> Statistics:
    """Statistics of all segments under a model (else the UBM), each segment times its weight."""
    count, dim = ubm.means.shape
    segments = len(frames.bounds)
    sums = aligned_zeros((count, padded_width(dim + 1)))
    if model is None:
        model = np.zeros_like(sums)
    scale = np.ones(segments, np.float32) if weights is None else weights.astype(np.float32)
    if model.shape != sums.shape or scale.shape != (segments,):
        raise ValueError("the model must fit the UBM, and each segment must have one weight")
    _run(frames, model, np.zeros(segments), scale, sums)
    return Statistics(sums[:, dim].astype(float), sums[:, :dim].astype(float))


def _run(
    frames: Frames, model: np.ndarray, totals: np.ndarray, weights: np.ndarray, sums: np.ndarray
) -> None:
    """Fill `totals`, and also `sums` unless `weights` is empty, as `mixtures.score` describes."""
    from dfasv.maths.kernels import mixtures

    arrays = frames.rows, frames.index, frames.log_posteriors, model, frames.bounds
    are_matrices = all(array.ndim == 2 for array in arrays)
    if not are_matrices or model.shape[1] % LANES != 0 or frames.top == 0:
        raise frames.misfit(model)
    loop = mixtures.score(model.shape[1], frames.top)
    arrays_fit = loop(*arrays, totals, weights, sums)
    if not arrays_fit:
        raise frames.misfit(model)
