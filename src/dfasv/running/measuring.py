"""Stage 8's view of an experiment: its systems, its labelled trials, and their subsets."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dfasv.errors import UserError
from dfasv.formats.datadir import DataDir
from dfasv.formats.trials import read_trials
from dfasv.maths.significance import linked_speakers
from dfasv.running import store
from dfasv.running.layout import Experiment
from dfasv.running.output import JOURNAL
from dfasv.running.stamps import Inspector, Stale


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
        people, talkers = (
            DataDir(self.data).table("model2spk"),
            DataDir(self.data / "test").table("utt2spk"),
        )
        model = np.unique([people.get(name, name) for name in trials.models], return_inverse=True)[
            1
        ]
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


key_of = store.while_unchanged(1)(Key)


def borrowed_calibration(inspector: Inspector, other: str, system: str) -> list[float]:
    """Another experiment's fit for a system, which must have the same settings and UBM there."""
    ours = inspector.experiment
    theirs = Inspector(
        Experiment(ours.data.with_name(other), ours.root.with_name(other)), as_built=True
    )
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
