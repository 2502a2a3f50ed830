"""Stage 8 for one system: its calibration, and its metrics on each subset of the trials."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dfasv.formats.datadir import DataDir
from dfasv.formats.subsets import read_subsets
from dfasv.formats.trials import read_trials
from dfasv.maths import calibration
from dfasv.maths.calibration import CalibrationOptions
from dfasv.maths.evaluation import summary
from dfasv.maths.metrics import Detection, has_both_kinds
from dfasv.maths.significance import bootstrap, linked_speakers
from dfasv.pipeline.experiment import Condition, corpus_band
from dfasv.pipeline.scorefiles import load_scores, with_lowest
from dfasv.systems.calibration import Calibration


class Key:
    """A condition's trials, and what is known about them."""

    def __init__(self, condition: Condition) -> None:
        self.condition, self.trials = condition, read_trials(condition.trials)

    @cached_property
    def speakers(self) -> np.ndarray:
        """(2, N) who speaks in each trial's model and test, by the corpus's tables and labels."""
        trials, condition = self.trials, self.condition
        people = DataDir(condition.data).table("model2spk")
        talkers = DataDir(condition.test.data).table("utt2spk")
        talkers |= DataDir(condition.data / "test").table("utt2person")
        _, model = np.unique([people.get(m, m) for m in trials.models], return_inverse=True)
        _, test = np.unique([talkers[name] for name in trials.tests], return_inverse=True)
        return linked_speakers(model[trials.model], test[trials.test], trials.is_target)

    @cached_property
    def people(self) -> int:
        """How many speakers have target trials."""
        return len(np.unique(self.speakers[0, self.trials.is_target]))

    @cached_property
    def subsets(self) -> dict[str, np.ndarray]:
        """All trials, each gender's and the key's own subsets, where both classes occur."""
        trials, genders = self.trials, DataDir(self.condition.enroll.data).genders
        gender = np.array([genders.get(model, "") for model in trials.models])[trials.model]
        subsets = {"all": np.ones(len(trials), bool), "f": gender == "f", "m": gender == "m"}
        for name, rows in read_subsets(self.condition.data / "subsets").items():
            subsets.setdefault(name, rows)
        return {
            name: rows for name, rows in subsets.items() if has_both_kinds(trials.is_target[rows])
        }

    def calibrate(
        self, scores: np.ndarray, options: CalibrationOptions
    ) -> tuple[Calibration | None, np.ndarray | None]:
        """A fit on all the trials, for new recordings, and each trial's cross-validated ratio."""
        heard = ~np.isnan(scores)  # A test without speech has a score of NaN, and keeps it.
        inputs, is_target = scores[heard, None], self.trials.is_target[heard]
        if not has_both_kinds(is_target):
            return None, None
        weights = tuple(calibration.fit(inputs, is_target, options).tolist())
        fitted = Calibration(self.people, (corpus_band(self.condition.data),), weights=weights)
        held_out = calibration.cross_validate(inputs, is_target, self.speakers[:, heard], options)
        if held_out is None:
            return fitted, None
        ratios = scores.copy()
        ratios[heard] = held_out
        return fitted, ratios


@lru_cache(1)
def key_of(condition: Condition, _version: str) -> Key:
    """`_version` is the identity of the condition's data, as a worker may outlive a run."""
    return Key(condition)


class Measured(NamedTuple):
    calibration: Calibration | None
    ratios: np.ndarray | None  # each trial's calibrated score
    rows: dict[str, dict[str, float]]  # each subset's metrics
    replicates: dict[str, np.ndarray]  # each subset's bootstrap


def measure(
    condition: Condition,
    version: str,
    folder: Path,
    borrowed: Calibration | None,
    options: list[Any],
) -> Measured:
    """`folder` holds the scores. `options` are those of calibration, costs and the bootstrap."""
    fitting, costs, resampling = options
    key, scores = key_of(condition, version), load_scores(folder)
    fitted: Calibration | None
    ratios: np.ndarray | None
    if borrowed:
        fitted = borrowed
        ratios = calibration.apply(np.array(borrowed.weights), scores[:, None])
    else:
        fitted, ratios = key.calibrate(scores, fitting)
    rows, replicates = {}, {}
    for subset, chosen in key.subsets.items():
        detection = Detection(with_lowest(scores)[chosen], key.trials.is_target[chosen])
        calibrated = None if ratios is None else with_lowest(ratios)[chosen]
        rows[subset] = summary(detection, costs, calibrated)
        replicates[subset] = bootstrap(detection, key.speakers[:, chosen], costs, resampling)
    return Measured(fitted, ratios, rows, replicates)
