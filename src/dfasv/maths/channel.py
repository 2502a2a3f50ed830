"""Channel compensation in the feature domain.

Short pieces of one speaker's speech differ by channel and by the words spoken. Factor analysis
finds the directions U of that variation among the means; each recording's share is subtracted.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dfasv.maths.eigenspace import leading_eigenpairs
from dfasv.maths.enrollment import MapOptions, map_means
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Frames, statistics
from dfasv.settings import Options, setting

MOST_NUMBERS = 150_000_000  # in the pieces' statistics, which bounds the memory
TOGETHER = 128  # recordings compensated in one pass over U, which is too large for the cache


@dataclass(frozen=True)
class ChannelOptions(Options):
    conf = "channel"
    rank: int = setting(0, "directions removed; 0 turns compensation off", least=0, most=400)
    piece_seconds: float = setting(3.0, "of speech in a training piece", least=0.1)
    num_pieces: int = setting(3000, "the most pieces for each UBM", least=10)
    num_iters: int = setting(3, "EM iterations after the PCA", least=0)


def share_out(available: dict[str, int], ubm: Gmm, options: ChannelOptions) -> dict[str, int]:
    """How many of each speaker's pieces to train on. Speakers with one piece teach nothing."""
    budget = min(options.num_pieces, MOST_NUMBERS // ubm.means.size)
    speakers = [speaker for speaker, pieces in available.items() if pieces > 1]
    speakers = speakers[:: max(1, math.ceil(3 * len(speakers) / budget))]
    # The largest equal share that fits: those with much speech fill what the others leave.
    fitting = (n for n in range(2, 200) if sum(min(n, available[s]) for s in speakers) <= budget)
    each = max(fitting, default=2)
    return {speaker: min(each, available[speaker]) for speaker in speakers}


def piece_statistics(pieces: Frames, ubm: Gmm) -> tuple[np.ndarray, np.ndarray]:
    """One speaker's pieces: (P, G) counts and (P, G·D) whitened sums about the speaker's model."""
    speaker = map_means(statistics(pieces.whole(), ubm), ubm.means, MapOptions().relevance)
    each = [statistics(pieces.take(np.array([p])), ubm) for p in range(len(pieces.bounds))]
    deviation = np.sqrt(ubm.variances)
    offsets = [(piece.about(speaker) / deviation).ravel() for piece in each]
    return np.array([piece.counts for piece in each], np.float32), np.array(offsets, np.float32)


@dataclass(frozen=True, eq=False)
class Channel:
    directions: np.ndarray  # (G, D, K) U, in units of each Gaussian's standard deviation

    @cached_property
    def _triangle(self) -> tuple[np.ndarray, np.ndarray]:
        """Symmetric matrices are kept by their upper half: its places, and the way back."""
        rank = self.directions.shape[2]
        upper, back = np.triu_indices(rank), np.empty((rank, rank), int)
        back[upper] = back.T[upper] = np.arange(len(upper[0]))
        return np.ravel_multi_index(upper, back.shape), back

    def _halved(self, symmetric: np.ndarray) -> np.ndarray:
        return symmetric.reshape(len(symmetric), -1).take(self._triangle[0], axis=1)

    @cached_property
    def _products(self) -> np.ndarray:
        parts = np.array_split(self.directions, math.ceil(len(self.directions) / 16))
        return np.concatenate([self._halved(part.mT @ part) for part in parts])  # U_g' U_g

    def _posterior(self, counts: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (P, K, K) precision of the factors x under a unit prior, and precision · mean."""
        rank = self.directions.shape[2]
        precision = (counts @ self._products).take(self._triangle[1], axis=1)
        precision += np.eye(rank, dtype=np.float32)
        return precision, (offsets @ self.directions.reshape(-1, rank))[..., None]

    def improved(self, counts: np.ndarray, offsets: np.ndarray) -> "Channel":
        """One EM iteration of factor analysis."""
        count, dim, rank = self.directions.shape
        factors, moments = [], []
        for start in range(0, len(counts), 256):
            precision, pull = self._posterior(counts[start:][:256], offsets[start:][:256])
            covariance = np.linalg.inv(precision)
            x = covariance @ pull
            factors.append(x[..., 0])
            moments.append(self._halved(covariance + x * x.mT))
        second = counts.T @ np.concatenate(moments)
        cross = (offsets.T @ np.concatenate(factors)).reshape(count, dim, rank)
        ridge = 1e-3 * np.eye(rank, dtype=np.float32)  # for a Gaussian that no piece used
        rows = [
            np.linalg.solve(second[g][self._triangle[1]] + ridge, cross[g].T).T
            for g in range(count)
        ]
        return Channel(np.ascontiguousarray(rows))

    def compensate(self, recordings: Sequence[Frames], ubm: Gmm) -> Iterator[np.ndarray]:
        """(T, D) each frame less Σ_g γ_t(g) U_g x, for the factors x of its whole recording."""
        from dfasv.maths.kernels import mixtures

        (count, dim, rank), deviation = self.directions.shape, np.sqrt(ubm.single[1])
        for start in range(0, len(recordings), TOGETHER):
            batch = recordings[start : start + TOGETHER]
            counts = np.empty((len(batch), count), np.float32)
            offsets = np.empty((len(batch), count * dim), np.float32)
            for i, seen in enumerate(statistics(recording, ubm) for recording in batch):
                counts[i], offsets[i] = seen.counts, (seen.about(ubm.means) / deviation).ravel()
            x = np.linalg.solve(*self._posterior(counts, offsets))[..., 0]
            shifts = (x @ self.directions.reshape(-1, rank).T).reshape(-1, count, dim)
            for recording, shift in zip(batch, shifts, strict=True):
                features = recording.rows[:, :dim].copy()
                posteriors = np.exp(recording.log_posteriors)
                subtract = mixtures.subtract_shifts(dim, recording.top)
                if not subtract(features, recording.index, posteriors, shift * deviation):
                    raise recording.misfit(shift)
                yield features


def train_channel(counts: np.ndarray, offsets: np.ndarray, options: ChannelOptions) -> Channel:
    """PCA of the pieces' offsets, then EM."""
    count = counts.shape[1]
    few = slice(None, None, math.ceil(len(counts) / 1000))  # enough for a start, and eigh is cubic
    damping = counts[few, :, None] + np.float32(MapOptions().relevance)
    shifts = (offsets[few].reshape(len(damping), count, -1) / damping).reshape(len(damping), -1)
    _, vectors = leading_eigenpairs(shifts @ shifts.T, options.rank)
    directions = shifts.T @ (vectors / np.sqrt(len(shifts))).astype(np.float32)
    channel = Channel(directions.reshape(count, -1, vectors.shape[1]))
    for _ in range(options.num_iters):
        channel = channel.improved(counts, offsets)
    return channel
