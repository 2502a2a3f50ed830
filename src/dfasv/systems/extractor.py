"""An extractor turns a recording into one speaker vector."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np


class Extracted(NamedTuple):
    vector: np.ndarray  # (dim,) before `Extractor.finished`; all zeros for digital silence
    frames: int  # of speech, 10 ms each


class Extractor(ABC):
    rate: int  # of the audio that it listens to

    @property
    def key(self) -> Hashable:
        """Extractors with the same key `extract` the same vectors."""
        return self

    @abstractmethod
    def extract(self, samples: np.ndarray, rate: int) -> Extracted:
        """The vector of some mono samples, which lie within ±1 and may have any rate."""

    def finished(self, vector: np.ndarray) -> np.ndarray:
        """A last step that costs nothing, so systems that differ only in it share the rest."""
        return vector

    def embed(self, samples: np.ndarray, rate: int) -> np.ndarray:
        return self.finished(self.extract(samples, rate).vector)
