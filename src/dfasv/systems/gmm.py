"""The GMM-UBM system of both papers. A model is a speaker's means, and those of an anti-model."""

import time
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from dfasv.errors import UserError
from dfasv.maths import selection
from dfasv.maths.adaptation import adapt_speaker
from dfasv.maths.cepstra import MfccOptions
from dfasv.maths.channel import Channel
from dfasv.maths.cohort import CohortOptions
from dfasv.maths.dfa import Adapted, DfaOptions, Problem
from dfasv.maths.eigenspace import Eigenspace
from dfasv.maths.features import first_speech, make_features
from dfasv.maths.gmm import Gmm
from dfasv.maths.normalization import NormOptions
from dfasv.maths.scoring import (
    Frames,
    SelectOptions,
    linear_form,
    score_each,
    score_pairs,
    statistics,
)
from dfasv.systems.alignment import align_recordings
from dfasv.systems.background import (
    FEWEST_IMPOSTORS,
    Background,
    frames_as_matrix,
    frames_from_matrix,
    numbered,
    spread,
)
from dfasv.systems.cohorts import CohortSearch
from dfasv.systems.copies import AugmentOptions, degraded, training_noise
from dfasv.systems.front_end import cepstra_of
from dfasv.systems.plugins import Plugin
from dfasv.systems.recordings import NARROW_RATE, Audio
from dfasv.systems.system import Adaptation, Arrays, Cohort, Model, Parts, Scorer


class _Group:
    """What one UBM's speakers share. Each part is read when it is first needed."""

    def __init__(self, parts: Parts, name: str) -> None:
        self.parts, self.name = parts, name

    def part(self, name: str) -> dict[str, np.ndarray]:
        """The arrays are read-only, so that a user's method cannot change them for the next."""
        if not self.parts.has(f"{name}/{self.name}"):
            return {}
        arrays = dict(self.parts.arrays(f"{name}/{self.name}"))
        for array in arrays.values():
            array.flags.writeable = False
        return arrays

    @cached_property
    def ubm(self) -> Gmm:
        return Gmm(**self.part("ubm"))

    @cached_property
    def channel(self) -> Channel | None:
        arrays = self.part("channel")
        return Channel(**arrays) if arrays else None

    @cached_property
    def subspace(self) -> dict[str, np.ndarray]:
        return self.part("subspace")

    @cached_property
    def eigenvoices(self) -> Eigenspace:
        return Eigenspace(**self.part("eigenvoices"))

    @cached_property
    def background(self) -> Background:
        return Background(self.parts, self.name, self.ubm)

    @cached_property
    def cohort_search(self) -> CohortSearch:
        return CohortSearch(self.background)

    @cached_property
    def impostors(self) -> list[str]:
        speakers = self.background.speakers
        if len(speakers) < FEWEST_IMPOSTORS:
            raise UserError(
                f"--norm needs {FEWEST_IMPOSTORS} background speakers for each UBM, and "
                f"'{self.name}' has {len(speakers)}; add some"
            )
        return spread(speakers, self.parts.settings(NormOptions).num_speakers)

    @cached_property
    def impostor_models(self) -> list[np.ndarray]:
        return [linear_form(self.ubm, self.background.means(name)) for name in self.impostors]

    @cached_property
    def impostor_speech(self) -> Frames:
        """A bundle holds just these segments, and an experiment cuts them from the background."""
        if stored := self.part("impostor_speech"):
            dim = self.ubm.means.shape[1]
            return Frames.join([frames_from_matrix(matrix, dim) for matrix in stored.values()])
        options = self.parts.settings(NormOptions)
        length = self.parts.settings(MfccOptions).frames(options.segment_seconds)
        segments = []
        for speaker in self.impostors:
            chosen = self.background.speech(speaker).cut(length, options.segments_per_speaker)
            segments.append(Frames.join([chosen]))  # a copy, which frees the speaker's other frames
        return Frames.join(segments)


class GmmSystem(Scorer):
    @cached_property
    def _groups(self) -> dict[str, _Group]:
        return {name: _Group(self.parts, name) for name in self.parts.groups}

    def of(self, gender: str) -> _Group:
        """The UBM that serves this gender, and all that was learned with it."""
        return self._groups[self.group(gender)]

    @cached_property
    def front_end(self) -> MfccOptions:
        return self.parts.settings(MfccOptions)

    @property
    def methods(self) -> dict[str, str]:
        chosen = {"enroll": self.design.enroll, "adapt": self.design.adapter}
        return {function: method for function, method in chosen.items() if method}

    @cached_property
    def method(self) -> Plugin:
        return self.parts.plugin("enroll", self.design.enroll)

    @cached_property
    def adapter(self) -> Plugin:
        return self.parts.plugin("adapt", self.design.adapter)

    @cached_property
    def _noise(self) -> Audio | None:
        return training_noise(self.parts)

    @property
    def wide_band(self) -> bool:
        return self.front_end.top_frequency > NARROW_RATE / 2

    def _features(self, recordings: Sequence[Audio]) -> list[np.ndarray]:
        """The features of the recordings that hold speech; or one empty matrix, if none does."""
        options = self.front_end
        features = [make_features(cepstra_of(audio, options), options) for audio in recordings]
        return [matrix for matrix in features if len(matrix)] or features[:1]

    def likeliest_gender(self, recordings: Sequence[Audio]) -> str:
        features = np.concatenate(self._features(recordings))

        def log_likelihood(gender: str) -> float:
            _, total = selection.expect(self.of(gender).ubm, features)
            return total

        return max(self.genders, key=log_likelihood)

    def align(self, recordings: Sequence[np.ndarray], gender: str) -> list[Frames]:
        """Stage 3, from each recording's features."""
        group = self.of(gender)
        top = self.parts.settings(SelectOptions).top
        return align_recordings(group.ubm, group.channel, top, recordings)

    def first_seconds(
        self, recordings: Iterable[tuple[np.ndarray, np.ndarray | None]], gender: str
    ) -> Frames:
        """An enrollment cut short, from each recording's cepstra and perhaps a VAD of its own."""
        frames = self.front_end.frames(self.design.seconds)
        return self.align([first_speech(recordings, frames, self.front_end)], gender)[0]

    def first_frames(self, recordings: Sequence[np.ndarray], gender: str) -> Frames:
        """An enrollment cut short, from finished features, which nothing normalizes."""
        frames = self.front_end.frames(self.design.seconds)
        return self.align([np.concatenate(recordings)[:frames]], gender)[0]

    def represent(self, recordings: Sequence[Audio], gender: str) -> Frames:
        return Frames.join(self.align(self._features(recordings), gender)).whole()

    def represent_enrollment(self, recordings: Sequence[Audio], gender: str) -> Frames:
        if self.design.seconds:
            cepstra = [(cepstra_of(audio, self.front_end), None) for audio in recordings]
            return self.first_seconds(cepstra, gender)
        copies = [
            degraded(audio, name, self._noise)
            for name in self.parts.settings(AugmentOptions).copies("enroll")
            for audio in recordings
        ]
        return self.represent([*recordings, *copies], gender)

    def side_by_side(self, tests: Sequence[Frames]) -> Frames:
        return Frames.join(tests)

    def _enrolled_means(self, speech: Frames, gender: str) -> np.ndarray:
        ubm = self.of(gender).ubm
        prepared = dict(self.of(gender).subspace)
        seen = statistics(speech, ubm)
        means = self.method.call(
            "enroll", ubm=ubm, frames=speech, statistics=seen, prepared=prepared
        )
        return self.method.checked_means(means, ubm.means.shape)

    def first_model(self, speech: Frames, gender: str) -> Model:
        return {"target": self._enrolled_means(speech, gender)} | self.common_part(gender)

    def common_part(self, gender: str) -> Model:
        return {"anti": self.of(gender).ubm.single.means}

    def cohorts(self, speakers: Sequence[tuple[Frames, Model]], gender: str) -> list[Cohort]:
        targets = [(speech, model["target"]) for speech, model in speakers]
        return self.of(gender).cohort_search.closest(targets, self.parts.settings(CohortOptions))

    def adapt(self, speech: Frames, model: Model, cohort: Sequence[str], gender: str) -> Adaptation:
        group = self.of(gender)
        plugin = self.adapter
        seconds = []  # of each call of the adapter
        eigenvoices = None
        if plugin.wants("eigenvoices"):
            eigenvoices = group.eigenvoices.first(plugin.number)

        def call_adapter(problem: Problem) -> Adapted:
            for array in (problem.ubm.weights, problem.ubm.means, problem.ubm.variances):
                array.flags.writeable = False
            started = time.thread_time()
            result = plugin.call("adapt", problem=problem, eigenvoices=eigenvoices)
            seconds.append(time.thread_time() - started)
            if not isinstance(result, tuple) or len(result) not in (2, 3):
                raise UserError(
                    f"{plugin.path}: adapt() must return (target means, anti-model means)"
                )
            shape = group.ubm.means.shape
            target, anti = (plugin.checked_means(means, shape) for means in result[:2])
            history = result[2] if len(result) == 3 else ()
            return Adapted(target, anti, history)

        adapted = adapt_speaker(
            call_adapter,
            group.ubm,
            speech,
            model["target"],
            [group.background.speech(speaker) for speaker in cohort],
            self.parts.settings(DfaOptions),
            1000 / self.front_end.frame_shift,
            self.design.negatives,
            lambda part: self._enrolled_means(part, gender),
        )
        pair = {"target": adapted.target.astype("f4"), "anti": adapted.anti.astype("f4")}
        return Adaptation(pair, adapted.history, sum(seconds))

    def score(self, models: Sequence[Model], speech: Frames, gender: str) -> np.ndarray:
        every = [np.arange(len(speech.bounds))] * len(models)
        return np.array(self.score_trials(models, speech, every, gender))

    def score_trials(
        self, models: Sequence[Model], speech: Frames, tried: Sequence[np.ndarray], gender: str
    ) -> list[np.ndarray]:
        pairs = [(model["target"], model["anti"]) for model in models]
        return score_pairs(speech, self.of(gender).ubm, pairs, tried)

    def score_impostor_speech(self, model: Model, gender: str) -> np.ndarray:
        return self.score([model], self.of(gender).impostor_speech, gender)[0]

    def score_impostor_models(self, speech: Frames, gender: str) -> np.ndarray:
        forms = self.of(gender).impostor_models
        every = [np.arange(len(speech.bounds))] * len(forms)
        return np.column_stack(score_each(speech, forms, every))

    @cached_property
    def dim(self) -> int:
        return self.of(self.genders[0]).ubm.means.shape[1]

    def pack(self, speech: Frames) -> dict[str, np.ndarray]:
        return {"frames": frames_as_matrix(speech, self.dim)}

    def unpack(self, matrices: Arrays) -> Frames:
        return frames_from_matrix(matrices["frames"], self.dim)

    def learned(self) -> dict[str, Arrays]:
        design = self.design
        learned: dict[str, Arrays] = {}
        if self._noise:
            learned["noise"] = self.parts.arrays("noise")
        for name, group in self._groups.items():
            own = {part: group.part(part) for part in ("ubm", "channel", "subspace")}
            if design.adapter and self.adapter.wants("eigenvoices"):
                own["eigenvoices"] = group.eigenvoices.first(self.adapter.number)._asdict()
            if design.adapter:
                speech = self.parts.arrays(f"speech/{name}")
                own["speech"] = numbered(speech, group.background.speakers)
            elif design.t_normed:
                means = {speaker: group.background.means(speaker) for speaker in group.impostors}
                own["means"] = numbered(means, group.impostors)
            if design.z_normed and not design.adapter:
                cut = frames_as_matrix(group.impostor_speech, self.dim)
                spans = enumerate(group.impostor_speech.bounds)
                own["impostor_speech"] = {f"{n:06}": cut[a:b] for n, (a, b) in spans}
            learned |= {f"{part}/{name}": arrays for part, arrays in own.items() if arrays}
        return learned
