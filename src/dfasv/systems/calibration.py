"""A system's calibration: what turns its scores into likelihood ratios and decisions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dfasv.maths import calibration
from dfasv.maths.bandwidth import Band
from dfasv.maths.decisions import Decider, Impostors, Levels, Qualities, Ratio, Roommates

FEWEST_SPEAKERS = 8  # a calibration on fewer gives no decisions
DECIDER_PARTS = {"impostors": Impostors, "ratio": Ratio, "levels": Levels, "roommates": Roommates}


@dataclass(frozen=True)
class Calibration:
    """A calibration has a `decider` if it was fitted on cut and filtered speech. Otherwise it has
    only `weights` for the score, which hold for trials like those of the experiment."""

    speakers: int  # whom it was fitted on
    bands: tuple[int, ...]  # those that its trials were in
    decider: Decider | None = None
    weights: tuple[float, ...] = ()

    @classmethod
    def of_scores_alone(cls, weights: list[float]) -> Calibration:
        """An experiment of format 1 recorded nothing else, and has always given decisions."""
        # The number of speakers is unknown, so this claims the least that allows decisions.
        return cls(FEWEST_SPEAKERS, bands=(Band.WIDE,), weights=tuple(weights))

    def ratios(
        self, scores: np.ndarray, qualities: Qualities, colleagues: Sequence[int] = ()
    ) -> np.ndarray:
        if self.decider:
            return self.decider.ratios(scores, qualities, colleagues)
        return calibration.apply(np.array(self.weights), scores[:, None])

    def thresholds(self, false_accepts: float, qualities: Qualities) -> np.ndarray:
        if self.decider:
            return self.decider.thresholds(false_accepts, qualities)
        # An impostor's likelihood ratio has a mean of 1, so it passes 1/rate at most that often.
        return np.array([-np.log(false_accepts)])

    def record(self) -> dict[str, Any]:
        record = dict(vars(self))
        if self.decider:
            parts = self.decider._asdict()
            record["decider"] = {name: _as_lists(part) for name, part in parts.items() if part}
        return record

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Calibration:
        decider = None
        if record["decider"]:
            parts = {name: _from_lists(name, lists) for name, lists in record["decider"].items()}
            decider = Decider(**parts)
        return cls(record["speakers"], tuple(record["bands"]), decider, tuple(record["weights"]))


def _as_lists(part: Any) -> dict[str, Any]:
    return {field: array.tolist() for field, array in part._asdict().items()}


def _from_lists(name: str, lists: dict[str, Any]) -> Any:
    arrays = {field: np.array(values, float) for field, values in lists.items()}
    return DECIDER_PARTS[name](**arrays)
