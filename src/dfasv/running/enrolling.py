"""Stage 4 for one speaker."""

import numpy as np

from dfasv.maths.scoring import Frames, statistics
from dfasv.running import store
from dfasv.running.layout import Experiment, System
from dfasv.running.plugins import Plugin


def enrolled_means(
    experiment: Experiment, system: System, method: Plugin, name: str, speech: Frames
) -> np.ndarray:
    ubm, scp = store.ubm(experiment, name), experiment.subspace(system) / f"space_{name}.scp"
    prepared = store.unpack(scp).copy() if method.has("prepare") else {}
    seen = statistics(speech, ubm)
    means = method.call("enroll", ubm=ubm, frames=speech, statistics=seen, prepared=prepared)
    return method.checked_means(means, ubm.means.shape)
