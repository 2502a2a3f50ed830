"""Stage 4 for one speaker."""

from collections.abc import Sequence

import numpy as np

from dfasv.maths.scoring import Frames, statistics
from dfasv.running import store
from dfasv.running.layout import Experiment, System
from dfasv.running.plugins import Plugin
from dfasv.settings import Options


def enrolled_means(
    experiment: Experiment,
    system: System,
    method: Plugin,
    options: Sequence[Options],
    name: str,
    speech: Frames,
) -> np.ndarray:
    ubm, scp = store.ubm(experiment, name), experiment.subspace(system) / f"space_{name}.scp"
    means = method.call(
        "enroll",
        ubm=ubm,
        frames=speech,
        statistics=statistics(speech, ubm),
        prepared=store.unpack(scp) if method.has("prepare") else {},
        options=next(iter(options), None),
    )
    return method.checked_means(means, ubm.means.shape)
