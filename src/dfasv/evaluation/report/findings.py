"""Gather the measured systems of an experiment, and compare each with its baseline."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dfasv.evaluation.measuring import Key, key_of
from dfasv.formats.archives import Archive
from dfasv.maths.evaluation import intervals
from dfasv.maths.metrics import CostOptions, Detection
from dfasv.pipeline.experiment import Experiment
from dfasv.pipeline.scorefiles import load_scores, with_lowest
from dfasv.pipeline.stamps import Stamp
from dfasv.systems.design import Design

ENOUGH_ERRORS = 30  # a rate is then known to about 30%, at 90% confidence


@dataclass
class Findings:
    experiment: Experiment
    systems: dict[str, Design]
    measured: dict[str, Stamp]
    costs: CostOptions
    models: dict[str, Path]  # the folder of each system's models, if it has one

    @property
    def key(self) -> Key:
        return key_of(self.experiment.main, next(iter(self.measured.values())).inputs["data:."])

    def detection(self, name: str) -> Detection:
        return Detection(
            with_lowest(load_scores(self.experiment.scores(name))), self.key.trials.is_target
        )

    def ratios(self, name: str) -> np.ndarray | None:
        if "llrs" not in self.measured[name].outputs:
            return None
        return with_lowest(load_scores(self.experiment.metrics(name), "llrs"))

    def baseline(self, name: str) -> str:
        """Plain MAP on as much speech, else the system's own unadapted form."""
        system = self.systems[name]
        choices = Design(seconds=system.seconds).name, system.unadapted.name, name
        return next(choice for choice in choices if choice in self.systems)

    def replicates(self, name: str, subset: str = "all") -> np.ndarray:
        return Archive(self.experiment.metrics(name) / "bootstrap.scp")[subset].reshape(-1, 2)

    @cached_property
    def results(self) -> pd.DataFrame:
        """results.tsv: a row for each system and subset."""
        rows = []
        for name, stamp in self.measured.items():
            for subset, row in stamp.notes["subsets"].items():
                base = self.baseline(name)
                theirs = self.measured[base].notes["subsets"][subset]
                own = self.replicates(name, subset)
                changes = {f"{m}_change": row[m] - theirs[m] for m in ("eer", "min_dcf")}
                changes |= intervals(own - self.replicates(base, subset), "_change")
                measured = {"system": name, "subset": subset} | row | intervals(own)
                rows.append(measured | {"baseline": base} | changes)
        return pd.DataFrame(rows, columns=None if rows else ["system", "subset", "eer", "min_dcf"])

    def row(self, name: str) -> Any:
        return self.measured[name].notes["subsets"]["all"]

    def with_interval(self, name: str, metric: str) -> tuple[float, float, float]:
        ends = intervals(self.replicates(name))
        return self.row(name)[metric], ends[f"{metric}_low"], ends[f"{metric}_high"]

    @cached_property
    def ranking(self) -> list[str]:
        return sorted(self.systems, key=lambda n: (self.row(n)["min_dcf"], self.row(n)["eer"]))

    def where(self, **fields: Any) -> dict[str, Design]:
        """The systems that are plain MAP but for these fields. `...` is any that is set."""
        wanted = vars(Design()) | fields

        def fits(system: Design) -> bool:
            return all(v if wanted[k] is ... else v == wanted[k] for k, v in vars(system).items())

        return {name: system for name, system in self.systems.items() if fits(system)}

    def answer(self) -> list[str]:
        """Which system is best, and whether significantly."""
        best, row = self.ranking[0], self.row(self.ranking[0])
        cost, eer = row["min_dcf"], row["eer"]
        sentences = [f"{best} has the lowest minDCF: {cost:.4f}, with an EER of {eer:.2f}%."]
        if tied := [name for name in self.ranking[1:] if self.row(name)["min_dcf"] == cost]:
            names = ", ".join([best, *tied[:3]]) + f" and {len(tied) - 3} more" * (len(tied) > 3)
            sentences = [f"{names} tie for the lowest minDCF: {cost:.4f}."]
        rivals = {self.baseline(best): "the baseline"}
        rivals |= {other: "the runner-up" for other in self.ranking[1:2] if other not in rivals}
        for other, role in rivals.items():
            if other in (best, *tied):
                continue
            theirs = self.row(other)["min_dcf"]
            ends = intervals(self.replicates(best) - self.replicates(other))
            low, high = ends["min_dcf_low"], ends["min_dcf_high"]
            sentence = f"That is {1 - cost / theirs:.1%} below {role}, {other}"
            if not np.isnan(low):
                sentence += ": significant" if high < 0 else ": not significant"
                sentence += f" (95% interval of the difference {low:+.4f} to {high:+.4f})"
            sentences.append(f"{sentence}.")
        if (misses := round(row["targets"] * eer / 100)) < ENOUGH_ERRORS:
            sentences.append(
                f"There are too few trials to rely on this: the EER rests on {misses} misses in "
                f"{row['targets']:,} target trials, where it takes {ENOUGH_ERRORS} misses."
            )
        return sentences
