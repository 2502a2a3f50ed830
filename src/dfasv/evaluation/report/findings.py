"""The measured systems of one condition, and how each compares with its baseline."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dfasv.evaluation.measuring import Key, key_of
from dfasv.formats.archives import Archive
from dfasv.maths.evaluation import intervals
from dfasv.maths.metrics import CostOptions, Detection
from dfasv.maths.significance import joint_intervals
from dfasv.pipeline.experiment import Condition
from dfasv.pipeline.inspector import Inspector
from dfasv.pipeline.scorefiles import load_scores, with_lowest
from dfasv.pipeline.stamps import Stamp
from dfasv.systems.design import Design

COLUMNS = ("eer", "min_dcf")  # of a bootstrap's replicates
IDS_FROM_PATHS = ("folders", "voxceleb")  # These corpora's ids write a space and a % as in a URL.
FEWEST_FOR_A_VERDICT = 10  # speakers; a bootstrap over fewer gives intervals that are too narrow


@dataclass
class Findings:
    inspector: Inspector
    condition: Condition
    systems: dict[str, Design]
    measured: dict[str, Stamp]
    labels: dict[str, str] = field(default_factory=dict)  # the user's choice of systems, if any

    @classmethod
    def of(cls, inspector: Inspector, condition: Condition, names: list[str]) -> Findings:
        experiment = inspector.experiment
        systems, measured = {}, {}
        for name in names:
            scored = inspector.require(experiment.scores(name, condition.name))
            systems[name] = Design.from_record(scored.arguments)
            measured[name] = inspector.require(experiment.metrics(name, condition.name))
        return cls(inspector, condition, systems, measured)

    def only(self, labels: dict[str, str]) -> Findings:
        """The systems that the user chose for the figures, under the names given to them."""
        if not labels:
            return self
        systems = {name: self.systems[name] for name in labels if name in self.systems}
        measured = {name: self.measured[name] for name in systems}
        return replace(self, systems=systems, measured=measured, labels=labels)

    def label(self, name: str) -> str:
        return self.labels.get(name, name)

    @cached_property
    def corpus_kind(self) -> str:
        return self.inspector.experiment.recall().get("corpus", {}).get("kind", "")

    def as_named(self, key: str) -> str:
        """An id as the user named its folder or file. Ids that the user wrote stay as they are."""
        if self.corpus_kind not in IDS_FROM_PATHS:
            return key
        return key.replace("%20", " ").replace("%25", "%")

    @cached_property
    def costs(self) -> CostOptions:
        return next(iter(self.measured.values())).settings(CostOptions)

    @cached_property
    def key(self) -> Key:
        return key_of(self.condition, self.inspector.identity(self.condition.data))

    @property
    def has_metrics(self) -> bool:
        return any(stamp.notes["subsets"] for stamp in self.measured.values())

    def _metrics(self, name: str) -> Path:
        return self.inspector.experiment.metrics(name, self.condition.name)

    def made_from(self, name: str) -> dict[Path, Stamp]:
        """The outputs that a system's scores come from, the nearest first."""
        return self.inspector.lineage([self.inspector.experiment.scores(name, self.condition.name)])

    def models(self, name: str) -> tuple[Path, Stamp]:
        """The output that holds the models of a system that was trained here."""
        role_of = self.inspector.experiment.role_of
        outputs = self.made_from(name).items()
        return next((folder, stamp) for folder, stamp in outputs if role_of(folder) == "models")

    def scores(self, name: str) -> np.ndarray:
        """A system's score for each trial. NaN stands for a test without speech."""
        return load_scores(self.inspector.experiment.scores(name, self.condition.name))

    def detection(self, name: str) -> Detection:
        return Detection(with_lowest(self.scores(name)), self.key.trials.is_target)

    def ratios(self, name: str) -> np.ndarray | None:
        if "llrs" not in self.measured[name].outputs:
            return None
        return with_lowest(load_scores(self._metrics(name), "llrs"))

    def replicates(self, name: str, subset: str = "all") -> np.ndarray:
        return self._bootstraps[name][subset].reshape(-1, len(COLUMNS))

    @cached_property
    def _bootstraps(self) -> dict[str, Archive]:
        return {name: Archive(self._metrics(name) / "bootstrap.scp") for name in self.systems}

    def row(self, name: str, subset: str = "all") -> Any:
        """A system's metrics, by the names of the columns of results.tsv."""
        return self.measured[name].notes["subsets"][subset]

    def with_interval(self, name: str, metric: str) -> tuple[float, float, float]:
        ends = intervals(self.replicates(name))
        return self.row(name)[metric], ends[f"{metric}_low"], ends[f"{metric}_high"]

    def baseline(self, name: str) -> str:
        """Plain MAP on as much speech, with the same swept settings if there is such a system.

        Failing that, it is the system's own unadapted form. Another tool's scores may be compared
        with any of our systems. A system that has no baseline gets its own name.
        """
        design = self.systems[name]
        plain = Design(seconds=design.seconds)
        choices = [plain.with_sweeps(design.swept).name, plain.name, design.unadapted.name]
        if design.outside:
            choices += [other for other in self.systems if not self.systems[other].outside]
        for choice in choices:
            if choice != name and choice in self.systems:
                return choice
        return name

    @cached_property
    def ranking(self) -> list[str]:
        return sorted(self.systems, key=lambda n: (self.row(n)["min_dcf"], self.row(n)["eer"]))

    def featured(self, most: int) -> list[str]:
        """The systems for a figure: those that the user chose, if any.

        Otherwise the baseline and the best come first, then other tools' scores, then the rest.
        Of the rest, systems that differ only in swept settings or in negatives share one place.
        """
        if self.labels:
            return list(self.systems)
        best = self.ranking[0]
        outside = [name for name in self.ranking if self.systems[name].outside]
        chosen = list(dict.fromkeys([self.baseline(best), best, *outside]))
        for name in self.ranking:
            if self._family(name) not in map(self._family, chosen):
                chosen.append(name)
        return chosen[:most]

    def _family(self, name: str) -> str:
        return replace(self.systems[name], swept=(), negatives=0).name

    def map_with(self, *fields: str) -> dict[str, Design]:
        """The systems that are named as plain MAP is with just these fields of `Design` set.

        So `map_with("adapter")` has map+mve, but not map, map-4s+mve or map+mve+znorm.
        """
        found = {}
        for name, design in self.systems.items():
            chosen = {key: getattr(design, key) for key in fields}
            if design.trained_here and all(chosen.values()) and Design(**chosen).name == name:
                found[name] = design
        return found

    def differences(self, pairs: list[tuple[str, str]], metric: str) -> np.ndarray:
        """(pairs, 3) the first's metric less the second's, and intervals that hold all at once."""
        if not pairs:
            return np.empty((0, 3))
        names = {name for pair in pairs for name in pair}
        drawn = {name: self.replicates(name)[:, COLUMNS.index(metric)] for name in names}
        low, high = joint_intervals(np.column_stack([drawn[a] - drawn[b] for a, b in pairs]))
        observed = [self.row(a)[metric] - self.row(b)[metric] for a, b in pairs]
        return np.column_stack([observed, low, high])

    def against_baselines(self, metric: str) -> dict[str, np.ndarray]:
        """The `differences` of each system that has a baseline, best first."""
        names = [name for name in self.ranking if self.baseline(name) != name]
        pairs = [(name, self.baseline(name)) for name in names]
        return dict(zip(names, self.differences(pairs, metric), strict=True))

    def verdict(self, difference: np.ndarray) -> str:
        _, low, high = difference
        if self.key.people < FEWEST_FOR_A_VERDICT:
            return "too few speakers to tell"
        if high < 0:
            return "lower"
        return "higher" if low > 0 else "not shown to differ"

    def results(self) -> pd.DataFrame:
        """This condition's part of results.tsv: a row for each system and subset."""
        rows = []
        for name, stamp in self.measured.items():
            base = self.baseline(name)
            for subset, row in stamp.notes["subsets"].items():
                base_row = self.row(base, subset)
                drawn, base_drawn = self.replicates(name, subset), self.replicates(base, subset)
                changes = {f"{metric}_change": row[metric] - base_row[metric] for metric in COLUMNS}
                changes |= intervals(drawn - base_drawn, "_change")
                measured = {"system": name, "subset": subset} | row | intervals(drawn)
                rows.append(measured | {"baseline": base} | changes)
        table = pd.DataFrame(rows, columns=None if rows else ["system", "subset", *COLUMNS])
        return table.assign(condition=self.condition.name)
