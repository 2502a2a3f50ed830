"""Stage 6 for one speaker."""

import time
from dataclasses import dataclass

import numpy as np

from dfasv.errors import UserError
from dfasv.maths.cohort import negative_samples
from dfasv.maths.dfa import Adapted, DfaOptions, Problem
from dfasv.maths.eigenspace import Eigenspace
from dfasv.maths.scoring import Frames, linear_form
from dfasv.running import store
from dfasv.running.layout import Experiment
from dfasv.running.plugins import Plugin


@dataclass(frozen=True)
class Adapter:
    experiment: Experiment
    plugin: Plugin
    dfa: DfaOptions
    segment_frames: int
    negatives: int  # the most; 0 for J × B

    def __call__(
        self, name: str, speech: Frames, means: np.ndarray, cohort: list[str]
    ) -> tuple[Adapted, float]:
        """The adapted pair, and the processor seconds that the adapter itself took."""
        ubm, each = store.ubm(self.experiment, name), self.dfa.segments_per_speaker
        closest = cohort[: -(-self.negatives // each) or None]
        impostors = [store.speech(self.experiment, "background", name, s) for s in closest]
        model = linear_form(ubm, means)
        negatives = negative_samples(impostors, model, self.segment_frames, each, self.dfa.hardest)
        positives = speech.cut(self.segment_frames)
        samples, first = Frames.join([positives, *negatives]), len(positives.bounds)
        kept = np.arange(len(samples.bounds))[: first + self.negatives if self.negatives else None]
        problem = Problem(
            ubm, means.astype(float), ubm.means.copy(), samples.take(kept), kept >= first, self.dfa
        )
        eigenvoices = None
        if self.plugin.wants("eigenvoices"):
            scp = self.experiment.eigenvoices / f"space_{name}.scp"
            eigenvoices = Eigenspace(**store.unpack(scp)).first(self.plugin.number)

        started = time.thread_time()
        result = self.plugin.call("adapt", problem=problem, eigenvoices=eigenvoices)
        seconds = time.thread_time() - started
        if not isinstance(result, tuple) or len(result) not in (2, 3):
            raise UserError(
                f"{self.plugin.path}: adapt() must return (target means, anti-model means)"
            )
        target, anti = (self.plugin.checked_means(part, ubm.means.shape) for part in result[:2])
        return Adapted(target, anti, *result[2:]), seconds


def enough_speakers(experiment: Experiment, adapter: str, eigenvoices: int) -> None:
    most = store.most_eigenvoices(experiment)
    if eigenvoices > most:
        raise UserError(
            f"{adapter} needs {eigenvoices + 1} background speakers for each UBM, and one has only "
            f"{most + 1}; choose Z <= {most}, or add background speakers"
        )
