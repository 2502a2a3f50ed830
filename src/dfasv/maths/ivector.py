"""I-vectors (Dehak et al., 2011): the hidden factors of a recording, as its speaker vector.

The factors describe all that differs between recordings, speaker and channel alike. It is the
back end that tells the two apart.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dfasv.errors import UserError
from dfasv.maths import em, selection
from dfasv.maths.cepstra import MfccOptions
from dfasv.maths.factors import FactorModel, train_factors
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Frames, SelectOptions, statistics
from dfasv.settings import Options, setting

LONGEST_PIECE = 1500  # frames in one training sample
USUAL_DIM = 120
PIECES_PER_DIRECTION = 4  # with fewer, the directions would describe the training pieces alone
UBM_FRAMES = 300_000


@dataclass(frozen=True)
class IvectorOptions(Options):
    conf = "ivector"
    sample_frequency: int = setting(8000, "all audio is resampled to this", least=8000, most=48000)
    num_ceps: int = setting(20, "coefficients, to which deltas are added", least=2, most=30)
    normalization: str = setting(
        "none",
        "as in mfcc.conf; none keeps the long-term spectrum, and leaves channels to the back end",
        choices=("warp", "sliding", "mean", "none"),
    )
    num_gauss: int = setting(64, "Gaussians in the extractor's own UBM", least=1, most=2048)
    ivector_dim: int = setting(
        0, f"0 for {USUAL_DIM}, or fewer if the background is small", least=0, most=600
    )
    num_iters: int = setting(5, "EM iterations after the PCA", least=0)
    num_pieces: int = setting(3000, "the most pieces of speech to train on", least=10)
    posterior_scale: float = setting(
        0.5, "what a frame counts for, since neighbours are not independent", least=0.01, most=1
    )

    @property
    def front_end(self) -> MfccOptions:
        return MfccOptions(
            sample_frequency=self.sample_frequency,
            frame_length=25,
            low_freq=20,
            high_freq=-50,
            num_mel_bins=30,
            num_ceps=self.num_ceps,
            normalization=self.normalization,
        )


def training_pieces(features: np.ndarray, most: int) -> list[np.ndarray]:
    """A long recording gives several training samples, taken evenly from all of it."""
    if len(features) == 0:
        return []
    pieces = np.array_split(features, math.ceil(len(features) / LONGEST_PIECE))
    return [piece.copy() for piece in pieces[:: math.ceil(len(pieces) / most)]]


def _statistics(features: np.ndarray, ubm: Gmm, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """The counts and offsets that factor analysis takes."""
    frames = Frames.of(features, *selection.align(ubm, features, SelectOptions().top))
    seen = statistics(frames, ubm)
    offsets = seen.about(ubm.means) / np.sqrt(ubm.variances)
    return (scale * seen.counts).astype(np.float32), (scale * offsets).astype(np.float32).ravel()


def ivector(features: np.ndarray, ubm: Gmm, model: FactorModel, scale: float) -> np.ndarray:
    """(K,) from one recording's features. With no frames it is the prior's mean, all zeros."""
    counts, offsets = _statistics(features, ubm, scale)
    return model.factors(counts[None], offsets[None])[0]


def _train_ubm(pieces: Sequence[np.ndarray], gaussians: int) -> Gmm:
    """A mixture this small needs neither jobs nor checkpoints."""
    step = math.ceil(sum(map(len, pieces)) / UBM_FRAMES)
    frames = np.concatenate([piece[::step] for piece in pieces])
    options = em.UbmOptions(num_gauss=gaussians, num_frames=UBM_FRAMES)
    random = np.random.default_rng(options.seed)
    ubm = em.initial(frames.shape[1])
    for iteration in em.schedule(options):
        drawn = random.choice(len(frames), min(len(frames), iteration.frames), replace=False)
        sums, _ = selection.expect(em.split(ubm, iteration.gaussians), frames[drawn])
        ubm = em.maximize(sums, frames.shape[1], options.variance_floor)
    return em.split(ubm, gaussians)


def train_ivectors(
    pieces: Sequence[np.ndarray], options: IvectorOptions
) -> tuple[Gmm, FactorModel]:
    """Train a UBM and its factors on pieces of background speech, without speaker labels."""
    frames = sum(map(len, pieces))
    dim = options.ivector_dim or min(USUAL_DIM, max(2, len(pieces) // PIECES_PER_DIRECTION))
    if len(pieces) <= dim or frames < 2 * em.FEWEST_FRAMES * options.num_gauss:
        raise UserError(
            f"{len(pieces)} pieces of background speech with {frames} frames are too few for "
            f"i-vectors of size {dim} on {options.num_gauss} Gaussians; add speech, or lower "
            "--ivector-dim and --num-gauss in conf/ivector.conf"
        )
    ubm = _train_ubm(pieces, options.num_gauss)
    each = [_statistics(piece, ubm, options.posterior_scale) for piece in pieces]
    counts, offsets = (np.array(column) for column in zip(*each, strict=True))
    return ubm, train_factors(counts, offsets, dim, options.num_iters)
