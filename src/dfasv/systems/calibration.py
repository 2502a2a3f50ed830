"""A system's calibration: what turns its scores into likelihood ratios and decisions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dfasv.maths import calibration
from dfasv.maths.decisions import Decider, Qualities

FEWEST_SPEAKERS = 8  # a calibration on fewer gives no decisions


@dataclass(frozen=True)
class Calibration:
    """It has a `decider` if it was fitted on speech that was cut and filtered. Otherwise it has
    only `weights` for the score, which hold for trials like those of the experiment."""

    speakers: int  # whom it was fitted on
    covers_wide: bool
    covers_narrow: bool
    decider: Decider | None = None
    weights: tuple[float, ...] = ()

    @classmethod
    def of_scores_alone(cls, weights: list[float]) -> "Calibration":
        """An experiment of format 1 recorded nothing else, and has always given decisions."""
        return cls(FEWEST_SPEAKERS, covers_wide=True, covers_narrow=False, weights=tuple(weights))

    def ratios(self, scores: np.ndarray, qualities: Qualities) -> np.ndarray:
        if self.decider:
            return self.decider.ratios(scores, qualities)
        return calibration.apply(np.array(self.weights), scores[:, None])

    def thresholds(self, false_accepts: float, qualities: Qualities) -> np.ndarray:
        if self.decider:
            return self.decider.thresholds(false_accepts, qualities)
        # An impostor's likelihood ratio has a mean of 1, so it passes 1/rate at most that often.
        return np.array([-np.log(false_accepts)])

    def record(self) -> dict[str, Any]:
        record = dict(vars(self))
        if self.decider:
            record["decider"] = {
                name: part.tolist() for name, part in self.decider._asdict().items()
            }
        return record

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Calibration":
        fields: dict[str, Any] = record | {"weights": tuple(record["weights"])}
        if parts := record["decider"]:
            fields["decider"] = Decider(**{name: np.array(parts[name], float) for name in parts})
        return cls(**fields)
