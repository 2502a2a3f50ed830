"""Stage 3 for one recording: select its Gaussians, and compensate its channel if that is on."""

import numpy as np

from dfasv.maths.channel import Channel
from dfasv.maths.scoring import Frames
from dfasv.maths.selection import align
from dfasv.running import store
from dfasv.running.layout import Experiment

_channel = store.while_unchanged(16)(lambda scp: Channel(**store.unpack(scp)))


def aligned(
    experiment: Experiment, name: str, features: np.ndarray, top: int
) -> tuple[np.ndarray, np.ndarray]:
    """The features to score, and a (T, 2C) matrix of Gaussian indices, then log-posteriors."""
    ubm, scp = store.ubm(experiment, name), experiment.channel / f"channel_{name}.scp"
    if not len(features):
        return features, np.empty((0, 0))
    selection = align(ubm, features, top)
    if scp.exists():
        features = _channel(scp).compensate(Frames.of(features, *selection), ubm)
    return features, np.concatenate(selection, axis=1, dtype=np.float32)
