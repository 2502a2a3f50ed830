"""Gather the measured systems of an experiment, and compare each with its baseline."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dfasv.maths.evaluation import intervals
from dfasv.maths.metrics import CostOptions, Detection
from dfasv.running import store
from dfasv.running.layout import Experiment, System
from dfasv.running.measuring import Key, key_of
from dfasv.running.scorefiles import load_scores, with_lowest
from dfasv.running.stamps import Stamp


@dataclass
class Findings:
    experiment: Experiment
    systems: dict[str, System]
    measured: dict[str, Stamp]
    costs: CostOptions

    @property
    def key(self) -> Key:
        return key_of(self.experiment.trials)

    def detection(self, name: str) -> Detection:
        return Detection(with_lowest(load_scores(self.experiment, name)), self.key.trials.is_target)

    def ratios(self, name: str) -> np.ndarray | None:
        stored = store.archive(self.experiment.metrics(name) / "vector.scp").get("llrs")
        return None if stored is None else with_lowest(stored.astype(float))

    def baseline(self, name: str) -> str:
        """Plain MAP on as much speech, else the system's own unadapted form."""
        system = self.systems[name]
        choices = System(seconds=system.seconds).name, system.unadapted.name, name
        return next(choice for choice in choices if choice in self.systems)

    def replicates(self, name: str, subset: str = "all") -> np.ndarray:
        return store.archive(self.experiment.metrics(name) / "bootstrap.scp")[subset].reshape(-1, 2)

    @cached_property
    def results(self) -> pd.DataFrame:
        """results.tsv: a row for each system and subset."""
        rows = []
        for name, stamp in self.measured.items():
            for subset, row in stamp.notes["subsets"].items():
                base = self.baseline(name)
                theirs = self.measured[base].notes["subsets"][subset]
                own = self.replicates(name, subset)
                changes = {
                    f"{metric}_change": row[metric] - theirs[metric]
                    for metric in ("eer", "min_dcf")
                }
                paired = intervals(own - self.replicates(base, subset), "_change")
                rows.append(
                    {
                        "system": name,
                        "subset": subset,
                        **row,
                        **intervals(own),
                        "baseline": base,
                        **changes,
                        **paired,
                    }
                )
        return pd.DataFrame(rows, columns=None if rows else ["system", "subset", "eer", "min_dcf"])

    def row(self, name: str, subset: str = "all") -> Any:
        return self.measured[name].notes["subsets"][subset] | intervals(
            self.replicates(name, subset)
        )

    @cached_property
    def ranking(self) -> list[str]:
        return sorted(
            self.systems, key=lambda name: (self.row(name)["min_dcf"], self.row(name)["eer"])
        )

    def where(self, **fields: Any) -> dict[str, System]:
        """The systems that are plain MAP but for these fields. `...` is any that is set."""
        wanted = vars(System()) | fields

        def fits(key: str, value: Any) -> bool:
            return bool(value) if wanted[key] is ... else value == wanted[key]

        return {
            n: s for n, s in self.systems.items() if all(fits(*item) for item in vars(s).items())
        }

    def answer(self) -> list[str]:
        """Which system is best, and whether significantly."""
        best, row = self.ranking[0], self.row(self.ranking[0])
        sentences = [
            f"{best} has the lowest minDCF: {row['min_dcf']:.4f}, with an EER of {row['eer']:.2f}%."
        ]
        rivals = {self.baseline(best): "the baseline"}
        rivals |= {other: "the runner-up" for other in self.ranking[1:2] if other not in rivals}
        rivals.pop(best, None)
        for other, role in rivals.items():
            theirs = self.row(other)["min_dcf"]
            ends = intervals(self.replicates(best) - self.replicates(other))
            gap = (
                f"That is {1 - row['min_dcf'] / theirs if theirs else 0:.1%} below {role}, {other}"
            )
            low, high = ends["min_dcf_low"], ends["min_dcf_high"]
            verdict = "significant" if high < 0 else "not significant"
            sentences.append(
                f"{gap}."
                if np.isnan(low)
                else f"{gap}: {verdict} (95% interval of the difference {low:+.4f} to {high:+.4f})."
            )
        return sentences
