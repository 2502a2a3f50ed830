"""A system's scores: as text for users, and as a vector in the trials' order for later stages."""

import numpy as np

from dfasv.errors import UserError
from dfasv.formats.trials import Trials, write_trials
from dfasv.running import store
from dfasv.running.layout import Experiment
from dfasv.running.output import Output


def with_lowest(scores: np.ndarray) -> np.ndarray:
    """A test without speech is NaN in the vector, and gets the system's lowest score."""
    if np.isnan(scores).all():
        raise UserError("no test has any speech; check the audio, or set --vad=false in mfcc.conf")
    return np.where(np.isnan(scores), np.nanmin(scores), scores)


def save_scores(output: Output, trials: Trials, scores: np.ndarray, name: str = "scores") -> None:
    scores = scores.astype(np.float32)
    output.save({"vector": {name: scores}})
    write_trials(output.file(name), trials, with_lowest(scores))


def load_scores(experiment: Experiment, system: str) -> np.ndarray:
    return store.archive(experiment.scores(system) / "vector.scp")["scores"].astype(float)
