"""A finished system, applied to new audio with the settings that it was built with."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dfasv.errors import UserError
from dfasv.formats.audio import Source
from dfasv.formats.containers import BadAudio
from dfasv.formats.datadir import Segment
from dfasv.formats.files import digest, file_digest
from dfasv.maths import selection
from dfasv.maths.cepstra import MfccOptions
from dfasv.maths.cohort import CohortOptions
from dfasv.maths.dfa import DfaOptions
from dfasv.maths.features import find_speech, first_speech, make_features
from dfasv.maths.normalization import NormOptions, normalize
from dfasv.maths.scoring import Frames, SelectOptions, score_pair
from dfasv.running import plugins, store
from dfasv.running.adapting import Adapter
from dfasv.running.aligning import aligned
from dfasv.running.cohorts import choose_cohort
from dfasv.running.enrolling import enrolled_means
from dfasv.running.frontend import analyse
from dfasv.running.layout import Experiment, System
from dfasv.running.norming import model_moments, test_moments
from dfasv.running.stamps import Inspector
from dfasv.settings import Options

LEAST_SECONDS = 1.0  # of speech, to enroll or to verify
Model = dict[str, np.ndarray]  # target, anti and, for Z-norm, moments


class TrainedSystem:
    def __init__(self, inspector: Inspector, name: str, home: Path) -> None:
        base, self.inspector, self.home = inspector.experiment, inspector, home
        scored = inspector.require(base.scores(name))
        self.system = System(**scored.arguments)
        self.experiment = experiment = Experiment(base.data, base.root, self.system.variant)
        self.front_end = inspector.require(experiment.features("test")).settings(MfccOptions)
        self.top = inspector.require(experiment.frames("test")).settings(SelectOptions).top
        self.z, self.t = (self.system.norm in ("s", "as", side) for side in "zt")
        if any(
            store.data_dir(experiment, part).table("feats.scp") for part in ("background", "enroll")
        ):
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
        found = (
            sum(find_speech(c[:, 0], replace(options, vad=True)).sum() for c in recordings)
            * options.frame_shift
            / 1000
        )
        if found < LEAST_SECONDS:
            raise UserError(
                f"{', '.join(map(str, files))}: {found:.2f} s of speech is too little; give "
                f"{LEAST_SECONDS:g} s or more"
            )
        if seconds:
            return [first_speech(((c, None) for c in recordings), options.frames(seconds), options)]
        return [features for c in recordings if len(features := make_features(c, options))]

    def _frames(self, name: str, recordings: list[np.ndarray]) -> Frames:
        parts = (aligned(self.experiment, name, features, self.top) for features in recordings)
        return Frames.join(
            [Frames.of(features, *np.hsplit(chosen, 2)) for features, chosen in parts]
        ).whole()

    def likeliest_ubm(self, files: Sequence[Path]) -> str:
        features = np.concatenate(self._features(files))
        return max(
            store.ubm_names(self.experiment),
            key=lambda n: selection.expect(store.ubm(self.experiment, n), features)[1],
        )

    def _plugin(
        self, function: str, name: str, system: System
    ) -> tuple[plugins.Plugin, list[Options]]:
        plugin, stamp = (
            plugins.load(function, name, self.home),
            self.inspector.require(self.experiment.models(system)),
        )
        if name.endswith(".py") and file_digest(plugin.path) != stamp.code.get(name):
            raise UserError(
                f"{plugin.path} was edited after {system.name} was built; run the recipe again"
            )
        return plugin, [stamp.settings(kind) for kind in plugin.options]

    def enroll(self, name: str, files: Sequence[Path]) -> Model:
        """Stages 2 to 6 for one speaker, on the UBM `name`."""
        experiment, system, stamp = self.experiment, self.system, self.inspector.require
        speech = self._frames(name, self._features(files, system.seconds))
        target = enrolled_means(
            experiment,
            system,
            *self._plugin("enroll", system.enroll, system.unadapted),
            name,
            speech,
        )
        anti = store.ubm(experiment, name).means.astype(np.float32)
        if system.adapter:
            cohort = choose_cohort(
                experiment,
                name,
                speech,
                target,
                stamp(experiment.cohorts(system)).settings(CohortOptions),
            )
            dfa = stamp(experiment.models(system)).settings(DfaOptions)
            plugin, own = self._plugin("adapt", system.adapter, system)
            adapter = Adapter(
                experiment,
                plugin,
                dfa,
                own,
                self.front_end.frames(dfa.segment_seconds),
                system.negatives,
            )
            (target, anti, _), _ = adapter(name, speech, target, [speaker for speaker, _ in cohort])
        model = {"target": target, "anti": anti}
        if self.z:
            norm = self._norm_options(experiment.model_norm(system))
            moments = model_moments(
                experiment, name, (target, anti), norm, self.front_end.frames(norm.segment_seconds)
            )
            model["moments"] = moments.astype(np.float32)
        return model

    def _norm_options(self, folder: Path) -> NormOptions:
        return self.inspector.require(folder).settings(NormOptions)

    def stored(self, speaker: str) -> Model:
        """A model that the recipe enrolled."""
        model = dict(
            zip(
                ("target", "anti"),
                store.model_pair(self.experiment, self.system, speaker),
                strict=True,
            )
        )
        return model | (
            {
                "moments": store.archive(self.experiment.model_norm(self.system) / "moments.scp")[
                    speaker
                ]
            }
            if self.z
            else {}
        )

    def score(self, name: str, model: Model, files: Sequence[Path]) -> tuple[float, float]:
        """Stage 7 for one trial: the score, and the seconds of speech."""
        speech = self._frames(name, self._features(files))
        score = score_pair(speech, store.ubm(self.experiment, name), model["target"], model["anti"])
        sides = [model["moments"]] if self.z else []
        if self.t:
            sides.append(
                test_moments(
                    self.experiment, name, speech, self._norm_options(self.experiment.test_norm)
                )
            )
        score = normalize(score, sides, self.system.norm == "as") if sides else score
        return float(score[0]), len(speech.rows) * self.front_end.frame_shift / 1000
