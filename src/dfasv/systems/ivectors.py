"""The i-vector extractor, which the recipe trains itself."""

from typing import Self

import numpy as np

from dfasv.maths.factors import FactorModel
from dfasv.maths.features import make_features
from dfasv.maths.gmm import Gmm
from dfasv.maths.ivector import IvectorOptions, ivectors, piece_statistics
from dfasv.systems.extractor import Extracted, Extractor
from dfasv.systems.front_end import cepstra_of
from dfasv.systems.recordings import Audio
from dfasv.systems.system import Arrays


def ivector_features(audio: Audio, options: IvectorOptions) -> np.ndarray:
    return make_features(cepstra_of(audio, options.front_end), options.front_end)


class IvectorExtractor(Extractor):
    def __init__(self, ubm: Gmm, model: FactorModel, options: IvectorOptions) -> None:
        self.ubm, self.model, self.options = ubm, model, options
        self.rate = options.sample_frequency

    @classmethod
    def from_arrays(cls, arrays: Arrays, options: IvectorOptions) -> Self:
        ubm = Gmm(*(arrays[name].astype(float) for name in ("weights", "means", "variances")))
        return cls(ubm, FactorModel(arrays["directions"]), options)

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            "weights": self.ubm.weights,
            "means": self.ubm.means,
            "variances": self.ubm.variances,
            "directions": self.model.directions,
        }

    def extract(self, samples: np.ndarray, rate: int) -> Extracted:
        features = ivector_features(Audio(samples, rate), self.options)
        pieces = piece_statistics(features, self.ubm, self.options.posterior_scale)
        [vector] = ivectors(pieces.sum(axis=0, keepdims=True), self.model)
        return Extracted(vector, len(features))
