"""A system of speaker vectors: an extractor, a back end, and perhaps DFA.

One extractor serves both genders, so the `gender` of its methods changes nothing.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dfasv.errors import UserError
from dfasv.formats.datadir import POOLED
from dfasv.maths import backends, vector_dfa
from dfasv.maths.cepstra import MfccOptions
from dfasv.maths.cohort import CohortOptions
from dfasv.maths.features import find_speech
from dfasv.maths.ivector import IvectorOptions
from dfasv.maths.normalization import NormOptions
from dfasv.systems.background import FEWEST_IMPOSTORS, numbered, spread
from dfasv.systems.copies import AugmentOptions, degraded, training_noise
from dfasv.systems.design import IVECTOR, XVECTOR
from dfasv.systems.extractor import Extracted, Extractor
from dfasv.systems.front_end import cepstra_of
from dfasv.systems.ivectors import IvectorExtractor
from dfasv.systems.network import Network, NetworkOptions
from dfasv.systems.recordings import NARROW_RATE, Audio
from dfasv.systems.system import Adaptation, Arrays, Cohort, Model, Scorer

BACKGROUND = f"vectors/{POOLED}"  # the part that has each background speaker's (n, dim) vectors


@dataclass(frozen=True, eq=False)
class Vectors:
    """Speech as this system represents it. Each segment is one row."""

    rows: np.ndarray  # (segments, 1 + copies, dim) a vector, then those of its degraded copies

    @property
    def originals(self) -> np.ndarray:
        return self.rows[:, 0]

    def take(self, segments: np.ndarray) -> Vectors:
        return Vectors(self.rows[segments])

    def matrices(self) -> dict[str, np.ndarray]:
        """A matrix of the originals, and one for each kind of copy."""
        return {f"vectors{n}": self.rows[:, n] for n in range(self.rows.shape[1])}

    @classmethod
    def from_matrices(cls, matrices: Arrays) -> Vectors:
        return cls(np.stack([matrices[f"vectors{n}"] for n in range(len(matrices))], axis=1))


def first_seconds(recordings: Sequence[Audio], seconds: float) -> list[Audio]:
    """The recordings up to the moment when so much speech has been heard."""
    options = MfccOptions()
    taken: list[Audio] = []
    missing = options.frames(seconds)
    for audio in recordings:
        speech = np.flatnonzero(find_speech(cepstra_of(audio, options)[:, 0], options))
        if len(speech) >= missing:
            end = (speech[missing - 1] * options.frame_shift + options.frame_length) / 1000
            return [*taken, Audio(audio.samples[: round(end * audio.rate)], audio.rate)]
        taken.append(audio)
        missing -= len(speech)
    return taken


class EmbeddingSystem(Scorer):
    """A model is one row of its back end's `models`."""

    @cached_property
    def extractor(self) -> Extractor:
        parts, name = self.parts, self.design.extractor
        if name == XVECTOR:
            raise UserError(
                f"{self.design.name} scores vectors that another tool made, and cannot make them "
                "from audio; choose a system with --extractor ivector or a network"
            )
        if name == IVECTOR:
            settings = parts.settings(IvectorOptions)
            return IvectorExtractor.from_arrays(parts.arrays("ivector"), settings)
        content = parts.arrays("network")["onnx"].tobytes()
        return Network(content, name, parts.settings(NetworkOptions))

    @cached_property
    def backend(self) -> backends.Backend:
        if self.design.backend == "plda":
            return backends.Plda(**self.parts.arrays("plda"))
        return backends.Cosine()

    @property
    def wide_band(self) -> bool:
        return self.extractor.rate > NARROW_RATE

    def _extracted(self, audio: Audio) -> Extracted:
        extractor = self.extractor
        return audio.derived(extractor.key, lambda: extractor.extract(audio.samples, audio.rate))

    def _vector(self, audio: Audio) -> np.ndarray:
        return self.extractor.finished(self._extracted(audio).vector)

    def _sounding(self, recordings: Sequence[Audio]) -> Sequence[Audio]:
        """The recordings that hold speech; or the first, if none does."""
        return [audio for audio in recordings if self._extracted(audio).frames] or recordings[:1]

    def represent(self, recordings: Sequence[Audio], gender: str) -> Vectors:
        heard = self._sounding(recordings)
        lengths = [max(len(audio.samples), 1) / audio.rate for audio in heard]
        mean = np.average([self._vector(audio) for audio in heard], axis=0, weights=lengths)
        return Vectors(mean.astype(np.float32).reshape(1, 1, -1))  # one segment, without copies

    def represent_enrollment(self, recordings: Sequence[Audio], gender: str) -> Vectors:
        if self.design.seconds:
            recordings = first_seconds(recordings, self.design.seconds)
        copies = self.parts.settings(AugmentOptions).copies("enroll")
        noise = training_noise(self.parts)
        rows = []
        for audio in self._sounding(recordings):
            degraded_vectors = [self._vector(degraded(audio, name, noise)) for name in copies]
            rows.append([self._vector(audio), *degraded_vectors])
        return Vectors(np.array(rows))

    def side_by_side(self, tests: Sequence[Vectors]) -> Vectors:
        return Vectors(np.concatenate([test.rows for test in tests]))

    def pack(self, speech: Vectors) -> dict[str, np.ndarray]:
        return speech.matrices()

    def unpack(self, matrices: Arrays) -> Vectors:
        return Vectors.from_matrices(matrices)

    def first_model(self, speech: Vectors, gender: str) -> Model:
        row = backends.enroll(self.backend, self.backend.prepare(speech.originals))
        return {"model": row.astype(np.float32)}

    def _tests(self, speech: Vectors) -> np.ndarray:
        return self.backend.tests(self.backend.prepare(speech.originals))

    def score(self, models: Sequence[Model], speech: Vectors, gender: str) -> np.ndarray:
        return np.array([model["model"] for model in models]) @ self._tests(speech).T

    @cached_property
    def _background(self) -> dict[str, np.ndarray]:
        """Each background speaker's prepared vectors."""
        stored = self.parts.arrays(BACKGROUND)
        return {speaker: self.backend.prepare(stored[speaker]) for speaker in stored}

    def _means(self, speakers: Sequence[str]) -> np.ndarray:
        return np.array([self._background[speaker].mean(axis=0) for speaker in speakers])

    @cached_property
    def _background_tests(self) -> np.ndarray:
        """Each background speaker as one test, of all the speaker's speech."""
        return self.backend.tests(backends.unit(self._means(list(self._background))))

    def cohorts(self, speakers: Sequence[tuple[Vectors, Model]], gender: str) -> list[Cohort]:
        """A distance is how much lower a speaker scores than the model's own speech does."""
        names = list(self._background)
        size = self.parts.settings(CohortOptions).cohort_size
        found = []
        for speech, model in speakers:
            own = self.score([model], speech, gender).mean()
            distances = own - self._background_tests @ model["model"]
            closest = np.argsort(distances, kind="stable")[:size]
            found.append([(names[i], float(distances[i])) for i in closest])
        return found

    def adapt(
        self, speech: Vectors, model: Model, cohort: Sequence[str], gender: str
    ) -> Adaptation:
        started = time.thread_time()
        options = self.parts.settings(vector_dfa.FeedbackOptions)
        row = model["model"].astype(float)
        prepared = self.backend.prepare(speech.rows)
        own = vector_dfa.positives(self.backend, prepared[:, 0], prepared[:, 1:])
        others = vector_dfa.negatives(
            self.backend,
            row,
            [self._background[speaker] for speaker in cohort],
            float(np.mean(self._background_tests @ row)),
            options.vectors_per_speaker,
        )
        if self.design.negatives:
            most = self.design.negatives
            others = vector_dfa.Samples(others.vectors[:most], others.errors[:most])
        adapted, history = vector_dfa.feedback(row, own, others, options)
        seconds = time.thread_time() - started
        return Adaptation({"model": adapted.astype(np.float32)}, history, seconds)

    @cached_property
    def _impostors(self) -> tuple[np.ndarray, np.ndarray]:
        """Background speakers as models, and as tests."""
        if len(self._background) < FEWEST_IMPOSTORS:
            raise UserError(
                f"--norm needs {FEWEST_IMPOSTORS} background speakers, and there are "
                f"{len(self._background)}; add some"
            )
        speakers = spread(list(self._background), self.parts.settings(NormOptions).num_speakers)
        means = self._means(speakers)
        counts = np.array([len(self._background[speaker]) for speaker in speakers])
        return self.backend.models(means, counts), self.backend.tests(backends.unit(means))

    def score_impostor_speech(self, model: Model, gender: str) -> np.ndarray:
        _, tests = self._impostors
        return tests @ model["model"]

    def score_impostor_models(self, speech: Vectors, gender: str) -> np.ndarray:
        models, _ = self._impostors
        return self._tests(speech) @ models.T

    def learned(self) -> dict[str, Arrays]:
        names = ["ivector" if isinstance(self.extractor, IvectorExtractor) else "network"]
        if self.design.backend == "plda":
            names.append("plda")
        if training_noise(self.parts):
            names.append("noise")
        learned = {name: self.parts.arrays(name) for name in names}
        if self.design.adapter or self.design.norm:
            stored = self.parts.arrays(BACKGROUND)
            learned[BACKGROUND] = numbered(stored, list(stored))
        return learned
