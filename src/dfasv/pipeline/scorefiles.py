"""A system's scores: as text for users, and as a vector in the trials' order for later stages."""

from pathlib import Path

import numpy as np

from dfasv.errors import UserError
from dfasv.formats.archives import Archive
from dfasv.formats.trials import Trials, write_trials
from dfasv.pipeline.output import Output


def with_lowest(scores: np.ndarray) -> np.ndarray:
    """A test without speech is NaN in the vector, and gets the system's lowest score."""
    if np.isnan(scores).all():
        raise UserError("no test has any speech; check the audio, or set --vad=false in mfcc.conf")
    return np.where(np.isnan(scores), np.nanmin(scores), scores)


def save_scores(output: Output, trials: Trials, scores: np.ndarray, name: str = "scores") -> None:
    scores = scores.astype(np.float32)
    output.save({"vector": {name: scores}})
    write_trials(output.file(name), trials, with_lowest(scores))


def load_scores(folder: Path, name: str = "scores") -> np.ndarray:
    return Archive(folder / "vector.scp")[name].astype(float)
