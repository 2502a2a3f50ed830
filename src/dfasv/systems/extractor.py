"""An extractor turns a recording into one speaker vector."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np


class Extracted(NamedTuple):
    vector: np.ndarray  # (dim,) before `Extractor.finished`; all zeros for digital silence
    frames: int  # of speech, 10 ms each

    def record(self) -> np.ndarray:
        """The frames and then the vector, as they are stored."""
        return np.append(np.float32(self.frames), self.vector)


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
