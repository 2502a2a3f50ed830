"""Stage 8 for one system: its calibration, and its metrics on each subset of the trials."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dfasv.errors import UserError
from dfasv.formats.datadir import DataDir
from dfasv.formats.trials import read_trials
from dfasv.maths import calibration
from dfasv.maths.calibration import CalibrationOptions
from dfasv.maths.evaluation import summary
from dfasv.maths.metrics import Detection
from dfasv.maths.significance import bootstrap, linked_speakers
from dfasv.running import store
from dfasv.running.inspector import Inspector, Stale
from dfasv.running.layout import Experiment
from dfasv.running.output import JOURNAL
from dfasv.running.scorefiles import load_scores, with_lowest


def scored_systems(inspector: Inspector) -> dict[str, Stale | None]:
    """Every system that was ever scored, and why it is stale if it is."""
    folders = sorted(inspector.experiment.scores("").glob(f"*/{JOURNAL}"))
    return {journal.parent.name: inspector.stale(journal.parent) for journal in folders}


class Key:
    def __init__(self, path: Path) -> None:
        self.trials, self.data = read_trials(path), path.parent

    @cached_property
    def speakers(self) -> np.ndarray:
        """(2, N) who speaks in each trial's model and test, by the corpus's tables and labels."""
        trials = self.trials
        people = DataDir(self.data).table("model2spk")
        talkers = DataDir(self.data / "test").table("utt2spk")
        model = np.unique([people.get(m, m) for m in trials.models], return_inverse=True)[1]
        test = np.unique([talkers[name] for name in trials.tests], return_inverse=True)[1]
        return linked_speakers(model[trials.model], test[trials.test], trials.is_target)

    @cached_property
    def subsets(self) -> dict[str, np.ndarray]:
        """All trials, and those of each gender's models, where both classes occur."""
        trials, genders = self.trials, DataDir(self.data / "enroll").genders
        gender = np.array([genders.get(model, "") for model in trials.models])[trials.model]
        subsets = {"all": np.ones(len(trials), bool), "f": gender == "f", "m": gender == "m"}
        usable = (n for n, rows in subsets.items() if 0 < trials.is_target[rows].sum() < rows.sum())
        return {name: subsets[name] for name in usable}

    def calibrate(
        self, scores: np.ndarray, weights: list[float] | None, options: CalibrationOptions
    ) -> tuple[list[float] | None, np.ndarray | None]:
        """The weights for new recordings, if none are given, and each trial's ratio."""
        if weights:
            return weights, calibration.apply(np.array(weights), scores[:, None])
        heard, ratios = ~np.isnan(scores), scores.copy()
        known = scores[heard, None], self.trials.is_target[heard]
        if not 0 < known[1].sum() < heard.sum():
            return None, None
        held_out = calibration.cross_validate(*known, self.speakers[:, heard], options)
        ratios[heard] = np.nan if held_out is None else held_out
        return calibration.fit(*known, options).tolist(), None if held_out is None else ratios


key_of = store.while_unchanged(1)(Key)


def measure(
    experiment: Experiment, name: str, borrowed: list[float] | None, options: list[Any]
) -> tuple[dict[str, Any], dict[str, np.ndarray], np.ndarray | None]:
    """A system's calibration and metrics, each subset's bootstrap, and the calibrated scores."""
    fitting, costs, resampling = options
    key, scores = key_of(experiment.trials), load_scores(experiment, name)
    weights, ratios = key.calibrate(scores, borrowed, fitting)
    rows, replicates = {}, {}
    for subset, chosen in key.subsets.items():
        detection = Detection(with_lowest(scores)[chosen], key.trials.is_target[chosen])
        calibrated = None if ratios is None else with_lowest(ratios)[chosen]
        rows[subset] = summary(detection, costs, calibrated)
        replicates[subset] = bootstrap(detection, key.speakers[:, chosen], costs, resampling)
    return {"calibration": weights, "subsets": rows}, replicates, ratios


def borrowed_calibration(inspector: Inspector, other: str, system: str) -> list[float]:
    """Another experiment's fit for a system, which must have the same settings and UBM there."""
    ours = inspector.experiment
    lender = Experiment(ours.data.with_name(other), ours.root.with_name(other))
    theirs = Inspector(lender, as_built=True)
    folder = theirs.experiment.metrics(system)
    stamp = None if theirs.stale(folder) else theirs.require(folder)
    if not stamp or not stamp.notes["calibration"] or stamp.arguments["borrowed"]:
        raise UserError(
            f"--calibrate-on {other}: it has no calibration of its own for {system}; run that "
            "system there on labelled trials, or give --calibrate-on none"
        )

    def recipe_of(side: Inspector) -> dict[str, Any]:
        stamps = side.lineage([side.experiment.scores(system)])
        return {
            side.experiment.symbol(f): [s.options, f.name == "ubm" and side.identity(f)]
            for f, s in stamps.items()
        }

    if recipe_of(inspector) != recipe_of(theirs):
        raise UserError(
            f"--calibrate-on {other}: {system} has other settings or another background there, so "
            "its scores have another scale; make them alike, or give --calibrate-on none"
        )
    return stamp.notes["calibration"]
