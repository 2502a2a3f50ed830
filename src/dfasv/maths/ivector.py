"""I-vectors (Dehak et al., 2011): the hidden factors of a recording, as its speaker vector.

The factors describe all that differs between recordings, speaker and channel alike. It is the
back end that tells the two apart.
"""

import math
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
    num_iters: int = setting(1, "EM iterations after the PCA", least=0)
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


def piece_statistics(features: np.ndarray, ubm: Gmm, scale: float) -> np.ndarray:
    """(pieces, G + G·D) the counts and then the offsets of each piece of one recording.

    A long recording gives several training samples. Their sum is the whole recording's statistics.
    """
    rows = []
    for piece in np.array_split(features, max(1, math.ceil(len(features) / LONGEST_PIECE))):
        frames = Frames.of(piece, *selection.align(ubm, piece, SelectOptions().top))
        seen = statistics(frames, ubm)
        offsets = seen.about(ubm.means) / np.sqrt(ubm.variances)
        rows.append(scale * np.concatenate([seen.counts, offsets.ravel()]))
    return np.array(rows, np.float32)


def ivectors(recordings: np.ndarray, model: FactorModel) -> np.ndarray:
    """(N, K) from each recording's statistics. With no frames it is the prior's mean, all zeros."""
    counts, offsets = np.hsplit(recordings, [len(model.directions)])
    return model.factors(counts, offsets)


def train_ubm(frames: np.ndarray, gaussians: int) -> Gmm:
    """A mixture this small needs neither jobs nor checkpoints."""
    if len(frames) < 2 * em.FEWEST_FRAMES * gaussians:
        raise UserError(
            f"{len(frames)} frames of background speech are too few for {gaussians} Gaussians; "
            "add speech, or lower --num-gauss in conf/ivector.conf"
        )
    options = em.UbmOptions(num_gauss=gaussians, num_frames=len(frames))
    random = np.random.default_rng(options.seed)
    ubm = em.initial(frames.shape[1])
    for iteration in em.schedule(options):
        drawn = random.choice(len(frames), min(len(frames), iteration.frames), replace=False)
        sums, _ = selection.expect(em.split(ubm, iteration.gaussians), frames[drawn])
        ubm = em.maximize(sums, frames.shape[1], options.variance_floor)
    return em.split(ubm, gaussians)


def train_ivectors(pieces: np.ndarray, options: IvectorOptions) -> FactorModel:
    """Train the factors on the statistics of pieces of background speech, without any labels."""
    dim = options.ivector_dim or min(USUAL_DIM, max(2, len(pieces) // PIECES_PER_DIRECTION))
    if len(pieces) <= dim:
        raise UserError(
            f"{len(pieces)} pieces of background speech are too few for i-vectors of size {dim}; "
            "add speech, or lower --ivector-dim in conf/ivector.conf"
        )
    counts, offsets = np.hsplit(pieces, [options.num_gauss])
    return train_factors(counts, offsets, dim, options.num_iters, rescale=True)
