"""Back ends, which compare speaker vectors: the cosine, and PLDA.

Both first `prepare` a vector, which leaves it with unit length. A speaker is then the mean of
some prepared vectors. Both write a speaker as one row of `models` and a test as one row of
`tests`, so that a score is the product of two rows. The first `dim` columns are linear in the
test, and are the ones that DFA adapts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dfasv.errors import UserError
from dfasv.settings import Options, setting

FEWEST_REPEATS = 3  # vectors beyond each speaker's first, which show how one speaker varies


@dataclass(frozen=True)
class PldaOptions(Options):
    conf = "plda"
    projection: str = setting(
        "wccn",
        "before the length is normalized: WCCN, LDA or nothing",
        choices=("wccn", "lda", "none"),
    )
    lda_dim: int = setting(
        0, "directions that LDA keeps; 0 for all that tell speakers apart", least=0
    )
    prior_speakers: float = setting(
        2.0, "for each dimension; covariances are shrunk as if so many were round", least=1e-3
    )


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each row at length 1. A row of zeros stays as it is."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


@dataclass(frozen=True)
class Cosine:
    """The cosine of the angle between a speaker's mean and a test. It needs no training."""

    def prepare(self, vectors: np.ndarray) -> np.ndarray:
        return unit(vectors.astype(float))

    def models(self, means: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return unit(means)

    def tests(self, prepared: np.ndarray) -> np.ndarray:
        return prepared


@dataclass(frozen=True, eq=False)
class Plda:
    """PLDA as Ioffe (2006) and Kaldi have it. After `transform`, one speaker's vectors have unit
    variance in every direction, and the speakers themselves have the variances `psi`."""

    centre: np.ndarray  # (D,) of the raw vectors
    projection: np.ndarray  # (D, K) LDA or WCCN
    mean: np.ndarray  # (K,) of the prepared vectors
    transform: np.ndarray  # (K, K)
    psi: np.ndarray  # (K,)

    def prepare(self, vectors: np.ndarray) -> np.ndarray:
        return unit((vectors.astype(float) - self.centre) @ self.projection)

    def _transformed(self, prepared: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Each row is scaled to the length that the mean of so many vectors should have."""
        rows = (prepared - self.mean) @ self.transform
        deviation = np.sqrt(self.psi + 1 / counts[:, None])
        return unit(rows / deviation) * deviation * np.sqrt(len(self.psi))

    def models(self, means: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """(S, 2K + 1) the log-likelihood ratio's coefficients of [x, x², 1]."""
        # A test of this speaker has this mean and variance; one of anybody has 0 and `anybody`.
        uncertainty = self.psi / (counts[:, None] * self.psi + 1)
        mean = counts[:, None] * uncertainty * self._transformed(unit(means), counts)
        variance, anybody = 1 + uncertainty, 1 + self.psi
        constant = -0.5 * np.sum(mean**2 / variance + np.log(variance / anybody), axis=1)
        return np.column_stack([mean / variance, 0.5 * (1 / anybody - 1 / variance), constant])

    def tests(self, prepared: np.ndarray) -> np.ndarray:
        ones = np.ones(len(prepared))
        rows = self._transformed(prepared, ones)
        return np.column_stack([rows, rows**2, ones])


type Backend = Cosine | Plda


class _Spread(NamedTuple):
    mean: np.ndarray  # (K,) of the speakers, who count equally
    transform: np.ndarray  # (K, K) its columns separate speakers, the best one first
    psi: np.ndarray  # (K,) the ratio of the variance between speakers to that within one


def _spread(speakers: Sequence[np.ndarray], prior_speakers: float) -> _Spread:
    """How vectors vary between speakers, in units of how they vary within one.

    A few hundred speakers cannot fill a covariance of a few hundred dimensions: its smallest
    variances come out too small, and would decide every score. So both covariances are shrunk
    towards a round one, and the more so the fewer speakers there are.
    """
    prior = prior_speakers * speakers[0].shape[1]
    shrinkage = prior / (prior + len(speakers))

    def shrunk_covariance(offsets: np.ndarray, degrees_of_freedom: int) -> np.ndarray:
        covariance = offsets.T @ offsets / degrees_of_freedom
        round_one = np.eye(len(covariance)) * max(covariance.diagonal().mean(), 1e-30)
        return (1 - shrinkage) * covariance + shrinkage * round_one

    means = np.array([own.mean(axis=0) for own in speakers])
    offsets = np.concatenate([own - mean for own, mean in zip(speakers, means, strict=True)])
    within = shrunk_covariance(offsets, len(offsets) - len(means))
    between = shrunk_covariance(means - means.mean(axis=0), len(means) - 1)
    whitening = np.linalg.inv(np.linalg.cholesky(within)).T
    psi, rotation = np.linalg.eigh(whitening.T @ between @ whitening)
    # eigh gives the smallest variance first, so both are reversed.
    return _Spread(means.mean(axis=0), whitening @ rotation[:, ::-1], psi[::-1].copy())


def train_plda(speakers: Sequence[np.ndarray], options: PldaOptions) -> Plda:
    """Train PLDA on each background speaker's (n, D) vectors."""
    repeats = sum(len(own) - 1 for own in speakers)
    if len(speakers) < 2 or repeats < FEWEST_REPEATS:
        raise UserError(
            f"PLDA needs several background speakers with several utterances each, and there are "
            f"{len(speakers) + repeats} utterances of {len(speakers)} speakers; add some, write "
            "--background=cut-2s,reverb in conf/augment.conf for copies, or use --backend cosine"
        )
    speakers = [own.astype(float) for own in speakers]
    # LDA's transform is WCCN followed by a rotation, which changes no score unless it is cut.
    centre, projection, _ = _spread(speakers, options.prior_speakers)
    if options.projection == "none":
        projection = np.eye(len(centre))
    elif options.projection == "lda":
        most = min(len(centre), len(speakers) - 1)
        if options.lda_dim > most:
            raise UserError(
                f"LDA finds at most {most} directions in {len(speakers)} speakers' vectors of "
                f"size {len(centre)}; lower --lda-dim in conf/plda.conf"
            )
        kept = options.lda_dim or most
        projection = projection[:, :kept]
    prepared = [unit((own - centre) @ projection) for own in speakers]
    return Plda(centre, projection, *_spread(prepared, options.prior_speakers))


def enroll(backend: Backend, prepared: np.ndarray) -> np.ndarray:
    """One speaker's row of `models`."""
    return backend.models(prepared.mean(axis=0, keepdims=True), np.array([len(prepared)]))[0]
