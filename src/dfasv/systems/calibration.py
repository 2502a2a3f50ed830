"""A system's calibration: what turns its scores into likelihood ratios and decisions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dfasv.maths import calibration
from dfasv.maths.bandwidth import Band
from dfasv.maths.decisions import Decider, Impostors, Qualities

FEWEST_SPEAKERS = 8  # a calibration on fewer gives no decisions


@dataclass(frozen=True)
class Calibration:
    """A calibration has a `decider` if it was fitted on cut and filtered speech. Otherwise it has
    only `weights` for the score, which hold for trials like those of the experiment."""

    speakers: int  # whom it was fitted on
    bands: tuple[int, ...]  # those that its trials were in
    decider: Decider | None = None
    weights: tuple[float, ...] = ()

    @classmethod
    def of_scores_alone(cls, weights: list[float]) -> "Calibration":
        """An experiment of format 1 recorded nothing else, and has always given decisions."""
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
            impostors, *tables = self.decider
            record["decider"] = [[part.tolist() for part in parts] for parts in (impostors, tables)]
        return record

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Calibration":
        fields: dict[str, Any] = record | {key: tuple(record[key]) for key in ("bands", "weights")}
        if record["decider"]:
            impostors, tables = ([np.array(p, float) for p in parts] for parts in record["decider"])
            fields["decider"] = Decider(Impostors(*impostors), *tables)
        return cls(**fields)
