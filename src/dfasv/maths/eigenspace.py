"""Principal directions of a set of speakers, for eigenvoice enrollment, EMLLR and E-MVSE."""

from typing import NamedTuple

import numpy as np


class Eigenspace(NamedTuple):
    centre: np.ndarray  # the speakers' average, shaped like one speaker
    directions: np.ndarray  # (M, ...) orthonormal, the widest first
    variances: np.ndarray  # (M,) of each coordinate among the speakers

    def first(self, count: int | None) -> Eigenspace:
        return Eigenspace(self.centre, self.directions[:count], self.variances[:count])


def leading_eigenpairs(gram: np.ndarray, most: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues that are not zero, and their eigenvectors as columns."""
    values, vectors = np.linalg.eigh(gram.astype(float))
    rounding = max(values[-1], 0) * 10 * np.finfo(gram.dtype).eps
    largest_first = np.flatnonzero(values > rounding)[::-1]
    kept = largest_first[:most]
    return values[kept], vectors[:, kept]


def principal_directions(speakers: np.ndarray, most: int | None = None) -> Eigenspace:
    """A thin SVD through the S × S Gram matrix, as there are far fewer speakers than means."""
    count, centre = len(speakers), speakers.mean(axis=0)
    centred = (speakers - centre).reshape(count, -1)
    most = count - 1 if most is None else min(most, count - 1)
    values, vectors = leading_eigenpairs(centred @ centred.T, most)
    directions = (vectors / np.sqrt(values)).T.astype(centred.dtype) @ centred
    return Eigenspace(centre, directions.reshape(-1, *centre.shape), values / count)
