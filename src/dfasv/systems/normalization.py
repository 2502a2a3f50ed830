"""Score normalization, around any system that can be tried on background impostors."""

from collections.abc import Sequence

import numpy as np

from dfasv.maths.normalization import NormOptions, moments, normalize
from dfasv.systems.recordings import Audio
from dfasv.systems.system import Arrays, Model, Scorer, Speech, System


class Normalized(System):
    """With Z-norm, a model also holds the `moments` of its scores on impostors."""

    def __init__(self, inner: Scorer) -> None:
        self.inner, self.design = inner, inner.design

    def model_moments(self, model: Model, gender: str) -> np.ndarray:
        """(4,) the moments of a model's scores on impostors' speech, for Z-norm."""
        options = self.inner.parts.settings(NormOptions)
        return moments(self.inner.score_impostor_speech(model, gender), options).astype(np.float32)

    def test_moments(self, speech: Speech, gender: str) -> np.ndarray:
        """(segments, 4) the moments of each test's scores on impostors' models, for T-norm."""
        options = self.inner.parts.settings(NormOptions)
        return moments(self.inner.score_impostor_models(speech, gender), options)

    def standardize(self, scores: np.ndarray, sides: list[np.ndarray]) -> np.ndarray:
        """`sides` holds the moments of the models, of the tests, or of both."""
        return normalize(scores, sides, adaptive=self.design.norm == "as")

    def enroll(self, speech: Speech, gender: str) -> Model:
        model = self.inner.enroll(speech, gender)
        if self.design.z_normed:
            model["moments"] = self.model_moments(model, gender)
        return model

    def score(self, models: Sequence[Model], speech: Speech, gender: str) -> np.ndarray:
        sides = []
        if self.design.z_normed:
            sides.append(np.array([model["moments"] for model in models])[:, None])
        if self.design.t_normed:
            sides.append(self.test_moments(speech, gender)[None])
        return self.standardize(self.inner.score(models, speech, gender), sides)

    @property
    def genders(self) -> Sequence[str]:
        return self.inner.genders

    @property
    def wide_band(self) -> bool:
        return self.inner.wide_band

    @property
    def scorers(self) -> list[Scorer]:
        return [self.inner]

    def likeliest_gender(self, recordings: Sequence[Audio]) -> str:
        return self.inner.likeliest_gender(recordings)

    def represent(self, recordings: Sequence[Audio], gender: str) -> Speech:
        return self.inner.represent(recordings, gender)

    def represent_enrollment(self, recordings: Sequence[Audio], gender: str) -> Speech:
        return self.inner.represent_enrollment(recordings, gender)

    def side_by_side(self, tests: Sequence[Speech]) -> Speech:
        return self.inner.side_by_side(tests)

    def pack(self, speech: Speech) -> dict[str, np.ndarray]:
        return self.inner.pack(speech)

    def unpack(self, matrices: Arrays) -> Speech:
        return self.inner.unpack(matrices)
