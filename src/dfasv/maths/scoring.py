"""Top-C scoring (Eq. 6) and statistics, for models that share the UBM's weights and variances.

Against the UBM, such a model scores a frame x as  log Σ_c exp(log γ_c + x·A_c + b_c),  where γ
are the UBM's posteriors of its C best Gaussians, A = (μ − m)/v and b = −½ Σ (μ² − m²)/v.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dfasv.compiled import kernel
from dfasv.maths.gmm import Gmm, aligned_zeros, side_by_side
from dfasv.maths.simd import add_scaled, dot, exp, scratch
from dfasv.settings import Options, setting

BLOCK = 128  # frames scored at a time; C to this power must fit in a float64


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
    def of(cls, features: np.ndarray, index: np.ndarray, log_posteriors: np.ndarray) -> "Frames":
        """One segment."""
        return cls(
            side_by_side(features, 1.0),
            np.array(index, np.uint32, order="C"),
            np.array(log_posteriors, np.float32, order="C"),
            np.array([[0, len(features)]]),
        )

    @classmethod
    def join(cls, parts: Sequence["Frames"]) -> "Frames":
        """The segments of all the parts, in order, without the frames that they leave out."""
        pieces = [(part, slice(*span)) for part in parts for span in part.bounds.tolist()]
        rows, index, log_posteriors = (
            np.concatenate([getattr(parts[0], name)[:0], *(getattr(p, name)[s] for p, s in pieces)])
            for name in ("rows", "index", "log_posteriors")
        )
        edges = np.cumsum([0, *(span.stop - span.start for _, span in pieces)])
        return cls(rows, index, log_posteriors, np.column_stack([edges[:-1], edges[1:]]))

    @property
    def lengths(self) -> np.ndarray:
        return self.bounds[:, 1] - self.bounds[:, 0]

    def take(self, segments: np.ndarray) -> "Frames":
        return replace(self, bounds=self.bounds[segments])

    def whole(self) -> "Frames":
        """All the frames as one segment."""
        return replace(self, bounds=np.array([[0, len(self.rows)]]))

    def cut(self, length: int, most: int | None = None) -> "Frames":
        """Segments of `length` frames, at `most` so many and evenly spread; or what there is."""
        starts = length * np.arange(len(self.rows) // length)
        if not len(starts):
            return self.whole()
        if most is not None and most < len(starts):
            starts = starts[(2 * np.arange(most) + 1) * len(starts) // (2 * most)]
        return replace(self, bounds=np.column_stack([starts, starts + length]))


def linear_form(ubm: Gmm, means: np.ndarray) -> np.ndarray:
    """(G, W) the rows [A, b] that `score` takes for a model."""
    means, (centres, variances) = np.asarray(means, np.float32), ubm.single
    slopes = (means - centres) / variances
    return side_by_side(slopes, -0.5 * np.einsum("gd,gd->g", slopes, means + centres))


def score(frames: Frames, model: np.ndarray) -> np.ndarray:
    """Each segment's mean log-likelihood ratio of a model against the UBM; 0 if it is empty."""
    totals = np.zeros(len(frames.bounds))
    if model[0, 0] or model.any():  # an anti-model that is still the UBM costs nothing
        _run(frames, model, totals, np.empty(0, np.float32), model)
    return totals / np.maximum(frames.lengths, 1)


def score_pair(frames: Frames, ubm: Gmm, target: np.ndarray, anti: np.ndarray) -> np.ndarray:
    """Eq. 1, L(U) for each segment: the target model against its anti-model."""
    return score(frames, linear_form(ubm, target)) - score(frames, linear_form(ubm, anti))


def statistics(
    frames: Frames, ubm: Gmm, model: np.ndarray | None = None, weights: np.ndarray | None = None
) -> Statistics:
    """Statistics of all segments under a model (else the UBM), each segment times its weight."""
    (count, dim), segments = ubm.means.shape, len(frames.bounds)
    sums = aligned_zeros((count, frames.rows.shape[1]))
    scale = np.ones(segments, np.float32) if weights is None else weights.astype(np.float32)
    _run(frames, np.zeros_like(sums) if model is None else model, np.zeros(segments), scale, sums)
    return Statistics(sums[:, dim].astype(float), sums[:, :dim].astype(float))


def _run(frames: Frames, model: np.ndarray, *outputs: np.ndarray) -> None:
    _score(frames.rows, frames.index, frames.log_posteriors, model, frames.bounds, *outputs)


@kernel("f4[:,N] u4[:,N] f4[:,N] f4[:,N] i8[:,N] f8[:] f4[:] f4[:,N]")
def _score(
    rows: np.ndarray,
    index: np.ndarray,
    log_posteriors: np.ndarray,
    model: np.ndarray,
    bounds: np.ndarray,
    totals: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """totals[s] = Σ_t log Σ_c exp(log_posteriors[t, c] + rows[t] · model[index[t, c]]).

    If `weights` is not empty, also sums[g] += weights[s] · the model's posterior of g · rows[t].
    """
    top = index.shape[1]
    terms = scratch((top, BLOCK), np.float32)
    best, mass = scratch((BLOCK,), np.float32), scratch((BLOCK,), np.float32)
    for s in range(len(bounds)):
        totals[s] = 0
        for start in range(bounds[s, 0], bounds[s, 1], BLOCK):
            frames = min(BLOCK, bounds[s, 1] - start)
            for i in range(frames):
                t = np.uint64(start + i)
                for c in range(top):
                    terms[c, i] = log_posteriors[t, c] + dot(rows, t, model, index[t, c])
            for i in range(frames):
                highest = terms[0, i]
                for c in range(1, top):
                    highest = terms[c, i] if terms[c, i] > highest else highest
                best[i], mass[i] = highest, 0
            for c in range(top):
                for i in range(frames):
                    terms[c, i] = exp(terms[c, i] - best[i])
                    mass[i] += terms[c, i]
            total, product = 0.0, 1.0
            for i in range(frames):
                total += best[i]
                product *= mass[i]  # so that a block needs one logarithm
            totals[s] += total + np.log(product)
            for i in range(frames if len(weights) else 0):
                t = np.uint64(start + i)
                for c in range(top):
                    add_scaled(sums, index[t, c], weights[s] * terms[c, i] / mass[i], rows, t)
