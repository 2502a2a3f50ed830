"""Channel compensation in the feature domain.

Short pieces of one speaker's speech differ by channel and by the words spoken. Factor analysis
finds the directions U of that variation among the means; each recording's share is subtracted.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dfasv.maths.enrollment import MapOptions, map_means
from dfasv.maths.factors import FactorModel, train_factors
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Frames, statistics
from dfasv.settings import Options, setting

MOST_NUMBERS = 150_000_000  # in the pieces' statistics, which bounds the memory
MOST_PIECES_EACH = 199  # of one speaker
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
    # Of very many speakers only some are taken, so that each can give about three pieces.
    stride = max(1, math.ceil(3 * len(speakers) / budget))
    speakers = speakers[::stride]
    # The largest equal share that fits: those with much speech fill what the others leave.
    each = 2
    for share in range(3, MOST_PIECES_EACH + 1):
        if sum(min(share, available[speaker]) for speaker in speakers) > budget:
            break
        each = share
    return {speaker: min(each, available[speaker]) for speaker in speakers}


def piece_statistics(pieces: Frames, ubm: Gmm) -> tuple[np.ndarray, np.ndarray]:
    """One speaker's pieces: (P, G) counts and (P, G·D) whitened sums about the speaker's model."""
    speaker = map_means(statistics(pieces.whole(), ubm), ubm.means, MapOptions().relevance)
    each = [statistics(pieces.take(np.array([p])), ubm) for p in range(len(pieces.bounds))]
    deviation = np.sqrt(ubm.variances)
    offsets = [(piece.about(speaker) / deviation).ravel() for piece in each]
    return np.array([piece.counts for piece in each], np.float32), np.array(offsets, np.float32)


class Channel(FactorModel):
    def factors_of(self, recordings: Sequence[Frames], ubm: Gmm) -> np.ndarray:
        """(recordings, K) the most likely factors x of each."""
        count, dim, rank = self.directions.shape
        deviation = np.sqrt(ubm.single.variances)
        found = np.empty((len(recordings), rank), np.float32)
        for start in range(0, len(recordings), TOGETHER):
            batch = recordings[start : start + TOGETHER]
            counts = np.empty((len(batch), count), np.float32)
            offsets = np.empty((len(batch), count * dim), np.float32)
            for i, recording in enumerate(batch):
                seen = statistics(recording, ubm)
                counts[i] = seen.counts
                offsets[i] = (seen.about(ubm.means) / deviation).ravel()
            found[start : start + TOGETHER] = self.factors(counts, offsets)
        return found

    def compensate(
        self, recordings: Sequence[Frames], ubm: Gmm, factors: np.ndarray | None = None
    ) -> Iterator[np.ndarray]:
        """(T, D) each frame less Σ_g γ_t(g) U_g x, for the factors x of its whole recording."""
        from dfasv.maths.kernels import mixtures

        if factors is None:
            factors = self.factors_of(recordings, ubm)
        count, dim, rank = self.directions.shape
        deviation = np.sqrt(ubm.single.variances)
        for start in range(0, len(recordings), TOGETHER):
            batch = recordings[start : start + TOGETHER]
            x = factors[start : start + TOGETHER]
            shifts = (x @ self.directions.reshape(-1, rank).T).reshape(-1, count, dim)
            for recording, shift in zip(batch, shifts, strict=True):
                features = recording.rows[:, :dim].copy()
                posteriors = np.exp(recording.log_posteriors)
                subtract = mixtures.subtract_shifts(dim, recording.top)
                if not subtract(features, recording.index, posteriors, shift * deviation):
                    raise recording.misfit(shift)
                yield features


def train_channel(counts: np.ndarray, offsets: np.ndarray, options: ChannelOptions) -> Channel:
    return Channel(train_factors(counts, offsets, options.rank, options.num_iters).directions)
