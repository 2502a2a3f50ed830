"""A finished system, applied to new audio with the settings that it was built with."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dfasv.errors import UserError
from dfasv.formats.containers import BadAudio
from dfasv.formats.datadir import Segment
from dfasv.formats.files import digest, file_digest
from dfasv.formats.sources import Source
from dfasv.maths import selection
from dfasv.maths.cepstra import MfccOptions
from dfasv.maths.cohort import CohortOptions
from dfasv.maths.dfa import DfaOptions
from dfasv.maths.features import find_speech, first_speech, make_features
from dfasv.maths.normalization import NormOptions, normalize
from dfasv.maths.scoring import Frames, SelectOptions, score_pair
from dfasv.running import conf, plugins, store
from dfasv.running.adapting import Adapter
from dfasv.running.aligning import Aligner
from dfasv.running.cohorts import choose_cohorts
from dfasv.running.enrolling import enrolled_means
from dfasv.running.frontend import analyse
from dfasv.running.inspector import Inspector
from dfasv.running.layout import Experiment, System
from dfasv.running.norming import model_moments, test_moments

LEAST_SECONDS = 1.0  # of speech, to enroll or to verify
Model = dict[str, np.ndarray]  # target, anti and, for Z-norm, moments


class TrainedSystem:
    def __init__(self, inspector: Inspector, name: str, home: Path) -> None:
        base, self.inspector, self.home = inspector.experiment, inspector, home
        scored = inspector.require(base.scores(name))
        self.system = System(**scored.arguments)
        self.experiment = experiment = Experiment(base.data, base.root, self.system.variant)
        self.front_end = self._settings(MfccOptions, experiment.features("test"))
        self.top = self._settings(SelectOptions, experiment.frames("test")).top
        trained_on = (store.data_dir(experiment, part) for part in ("background", "enroll"))
        if any(data.table("feats.scp") for data in trained_on):
            raise UserError(
                f"{base.root} was trained on features that Kaldi made, which new audio would not "
                "match; train it from audio"
            )
        stamps = inspector.lineage([base.scores(name)])
        self.identity = digest(
            {base.symbol(f): [s.options, s.inputs, s.code] for f, s in stamps.items()}
        )

    def _cepstra(self, files: Sequence[Path]) -> list[np.ndarray]:
        recordings = []
        for file in files:
            (cepstra,) = analyse(Source(str(file)), [Segment("")], self.front_end)
            if isinstance(cepstra, BadAudio):
                raise UserError(f"{file}: {cepstra}")
            recordings.append(cepstra)
        return recordings

    def _features(self, files: Sequence[Path], seconds: float = 0) -> list[np.ndarray]:
        options, recordings = self.front_end, self._cepstra(files)
        frames = sum(find_speech(c[:, 0], replace(options, vad=True)).sum() for c in recordings)
        found = frames * options.frame_shift / 1000
        if found < LEAST_SECONDS:
            raise UserError(
                f"{', '.join(map(str, files))}: {found:.2f} s of speech is too little; give "
                f"{LEAST_SECONDS:g} s or more"
            )
        if seconds:
            return [first_speech(((c, None) for c in recordings), options.frames(seconds), options)]
        return [features for c in recordings if len(features := make_features(c, options))]

    def _frames(self, name: str, recordings: list[np.ndarray]) -> Frames:
        aligned = zip(*Aligner(self.experiment, name, self.top)(recordings), strict=True)
        return Frames.join([Frames.of(x, *np.hsplit(chosen, 2)) for x, chosen in aligned]).whole()

    def likeliest_ubm(self, files: Sequence[Path]) -> str:
        features = np.concatenate(self._features(files))
        return max(
            store.ubm_names(self.experiment),
            key=lambda n: selection.expect(store.ubm(self.experiment, n), features)[1],
        )

    def _plugin(self, function: str, name: str, system: System) -> plugins.Plugin:
        stamp = self.inspector.require(self.experiment.models(system))
        plugin = plugins.load(function, name, self.home)
        if name.endswith(".py") and file_digest(plugin.path) != stamp.code.get(name):
            raise UserError(
                f"{plugin.path} was edited after {system.name} was built; run the recipe again"
            )
        return plugin.with_settings(stamp.settings)

    def _settings(self, kind: type[conf.T], folder: Path) -> conf.T:
        return self.inspector.require(folder).settings(kind)

    def enroll(self, name: str, files: Sequence[Path]) -> Model:
        """Stages 2 to 6 for one speaker, on the UBM `name`."""
        experiment, system, frames = self.experiment, self.system, self.front_end.frames
        speech = self._frames(name, self._features(files, system.seconds))
        method = self._plugin("enroll", system.enroll, system.unadapted)
        target = enrolled_means(experiment, system, method, name, speech)
        anti = store.ubm(experiment, name).means.astype(np.float32)
        if system.adapter:
            choice = self._settings(CohortOptions, experiment.cohorts(system))
            [closest] = choose_cohorts(experiment, name, [(speech, target)], choice)
            cohort = [speaker for speaker, _ in closest]
            dfa = self._settings(DfaOptions, experiment.models(system))
            plugin = self._plugin("adapt", system.adapter, system)
            adapt = Adapter(experiment, plugin, dfa, frames(dfa.segment_seconds), system.negatives)
            (target, anti, _), _ = adapt(name, speech, target, cohort)
        model = {"target": target, "anti": anti}
        if system.z_normed:
            norm = self._settings(NormOptions, experiment.model_norm(system))
            length = frames(norm.segment_seconds)
            moments = model_moments(experiment, name, (target, anti), norm, length)
            model["moments"] = moments.astype(np.float32)
        return model

    def stored(self, speaker: str) -> Model:
        """A model that the recipe enrolled."""
        target, anti = store.model_pair(self.experiment, self.system, speaker)
        model = {"target": target, "anti": anti}
        if self.system.z_normed:
            scp = self.experiment.model_norm(self.system) / "moments.scp"
            model["moments"] = store.archive(scp)[speaker]
        return model

    def score(self, name: str, model: Model, files: Sequence[Path]) -> tuple[float, float]:
        """Stage 7 for one trial: the score, and the seconds of speech."""
        experiment, system = self.experiment, self.system
        speech = self._frames(name, self._features(files))
        score = score_pair(speech, store.ubm(experiment, name), model["target"], model["anti"])
        sides = [model["moments"]] if system.z_normed else []
        if system.t_normed:
            norm = self._settings(NormOptions, experiment.test_norm)
            sides.append(test_moments(experiment, name, speech, norm))
        score = normalize(score, sides, system.norm == "as") if sides else score
        return float(score[0]), len(speech.rows) * self.front_end.frame_shift / 1000
