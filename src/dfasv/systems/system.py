"""A system: all that was learned from the background. It knows no experiment and no stamp.

The stage scripts and the verifier call the same methods. A system reads what it has learned
through `Parts`, which an experiment's folders and a bundle both provide.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from dfasv.formats.datadir import POOLED
from dfasv.settings import Options
from dfasv.systems.design import Design
from dfasv.systems.plugins import Plugin
from dfasv.systems.recordings import Audio

type Arrays = Mapping[str, np.ndarray]
type Model = dict[str, np.ndarray]  # one enrolled speaker
type Speech = Any  # recordings as one kind of system represents them: in segments, with `take`
type Cohort = list[tuple[str, float]]  # background speakers and their distances, closest first


class Parts(Protocol):
    """What a system has learned, by name, and the settings that it was trained with."""

    recorded: dict[str, dict[str, Any]]  # each conf name's settings

    @property
    def groups(self) -> Sequence[str]:
        """The genders that have models of their own, f and m, or just POOLED."""

    def has(self, name: str) -> bool: ...

    def arrays(self, name: str) -> Arrays:
        """A part, such as 'ubm/f'."""

    def settings[T: Options](self, kind: type[T], name: str = "") -> T:
        """`name` tells two uses of one class apart. By default it is the class's conf name."""

    def plugin(self, function: str, method: str) -> Plugin:
        """The script of an enrollment method or an adapter, as it was when the system was made."""


class System(ABC):
    """`gender` is always the model's: f, m, or POOLED if it is unknown or does not matter."""

    design: Design

    @property
    @abstractmethod
    def genders(self) -> Sequence[str]:
        """The genders that speakers can be enrolled as."""

    @property
    @abstractmethod
    def wide_band(self) -> bool:
        """Whether it listens above the telephone band."""

    @property
    @abstractmethod
    def scorers(self) -> list[Scorer]:
        """The systems inside it that have learned something."""

    def likeliest_gender(self, recordings: Sequence[Audio]) -> str:
        return self.genders[0]

    @abstractmethod
    def represent(self, recordings: Sequence[Audio], gender: str) -> Speech:
        """Stages 2 and 3 for one test, which may be in several recordings."""

    @abstractmethod
    def represent_enrollment(self, recordings: Sequence[Audio], gender: str) -> Speech:
        """The same for an enrollment, which the system may cut short or add degraded copies to."""

    @abstractmethod
    def side_by_side(self, tests: Sequence[Speech]) -> Speech:
        """Several tests as the segments of one `Speech`, which `score` takes in one call."""

    @abstractmethod
    def enroll(self, speech: Speech, gender: str) -> Model:
        """Stages 4 to 6 for one speaker."""

    @abstractmethod
    def score(self, models: Sequence[Model], speech: Speech, gender: str) -> np.ndarray:
        """Stage 7: (models, segments) scores."""

    @abstractmethod
    def pack(self, speech: Speech) -> dict[str, np.ndarray]:
        """One speaker's speech as matrices. More speech is more rows of the same matrices."""

    @abstractmethod
    def unpack(self, matrices: Arrays) -> Speech: ...


class Adaptation(NamedTuple):
    model: Model
    history: Sequence[tuple[float, int, int]]  # loss, mis-verified positives and negatives
    seconds: float  # of processor time in the adapter itself


class Scorer(System):
    """A system that makes scores of its own, unlike the normalization and fusion that wrap it."""

    def __init__(self, design: Design, parts: Parts) -> None:
        self.design, self.parts = design, parts

    @property
    def genders(self) -> Sequence[str]:
        return self.parts.groups

    @property
    def scorers(self) -> list[Scorer]:
        return [self]

    @property
    def methods(self) -> dict[str, str]:
        """The scripts that it runs, by their function: enroll or adapt."""
        return {}

    def group(self, gender: str) -> str:
        """The name of the background models that serve this gender."""
        return POOLED if POOLED in self.parts.groups else gender

    def enroll(self, speech: Speech, gender: str) -> Model:
        model = self.first_model(speech, gender)
        if not self.design.adapter:
            return model
        [cohort] = self.cohorts([(speech, model)], gender)
        return self.adapt(speech, model, [speaker for speaker, _ in cohort], gender).model

    @abstractmethod
    def first_model(self, speech: Speech, gender: str) -> Model:
        """Stage 4: the model before any adapter."""

    def common_part(self, gender: str) -> Model:
        """The arrays that all first models of a gender have alike, and that are stored once."""
        return {}

    @abstractmethod
    def cohorts(self, speakers: Sequence[tuple[Speech, Model]], gender: str) -> list[Cohort]:
        """Stage 5, for several speakers at once."""

    @abstractmethod
    def adapt(self, speech: Speech, model: Model, cohort: Sequence[str], gender: str) -> Adaptation:
        """Stage 6: the model after it has learned from its errors on its cohort."""

    def score_trials(
        self, models: Sequence[Model], speech: Speech, tried: Sequence[np.ndarray], gender: str
    ) -> list[np.ndarray]:
        """Stage 7 for a trial list: each model's scores on its own segments, in rising order."""
        pairs = zip(models, tried, strict=True)
        return [self.score([model], speech.take(own), gender)[0] for model, own in pairs]

    @abstractmethod
    def score_impostor_speech(self, model: Model, gender: str) -> np.ndarray:
        """For Z-norm: the model's scores on background speech."""

    @abstractmethod
    def score_impostor_models(self, speech: Speech, gender: str) -> np.ndarray:
        """For T-norm: (segments, impostors) the speech's scores on background models."""

    @abstractmethod
    def learned(self) -> dict[str, Arrays]:
        """The parts that a bundle must hold, for this design with its normalization."""
