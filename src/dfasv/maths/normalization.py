"""Score normalization by background speakers."""

from dataclasses import dataclass

import numpy as np

from dfasv.settings import Options, setting


@dataclass(frozen=True)
class NormOptions(Options):
    conf = "norm"
    num_speakers: int = setting(300, "the most background speakers used for each UBM", least=2)
    segments_per_speaker: int = setting(2, "impostor segments from each, for Z-norm", least=1)
    segment_seconds: float = setting(6.0, "of speech in an impostor segment", least=0.1)
    adaptive_top: int = setting(40, "AS-norm keeps this many of the highest scores", least=2)


def moments(impostor_scores: np.ndarray, options: NormOptions) -> np.ndarray:
    """(..., 4) along the last axis: the mean and deviation of all scores, then of the highest."""
    top = np.sort(impostor_scores, axis=-1)[..., -options.adaptive_top :]
    columns = []
    for scores in (impostor_scores, top):
        columns += [scores.mean(axis=-1), np.maximum(scores.std(axis=-1), 1e-6)]
    return np.stack(columns, axis=-1)


def normalize(scores: np.ndarray, sides: list[np.ndarray], adaptive: bool) -> np.ndarray:
    """Standardize by each side's moments, the model's (Z) or the test's (T), and average (S)."""
    mean, deviation = (2, 3) if adaptive else (0, 1)  # These are columns of `moments`.
    return np.mean([(scores - side[..., mean]) / side[..., deviation] for side in sides], axis=0)
