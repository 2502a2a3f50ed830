"""Stage 3 for one recording: select its Gaussians, and compensate its channel if that is on."""

import numpy as np

from dfasv.maths.channel import Channel
from dfasv.maths.scoring import Frames
from dfasv.maths.selection import align
from dfasv.running import store
from dfasv.running.layout import Experiment

_channel = store.while_unchanged(16)(lambda scp: Channel(**store.unpack(scp)))


class Aligner:
    def __init__(self, experiment: Experiment, name: str, top: int) -> None:
        self.ubm, self.top = store.ubm(experiment, name), top
        scp = experiment.channel / f"channel_{name}.scp"
        self.channel = _channel(scp) if scp.exists() else None

    def __call__(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features to score, and a (T, 2C) matrix of Gaussian indices, then log-posteriors."""
        selection = align(self.ubm, features, self.top)
        if self.channel:
            features = self.channel.compensate(Frames.of(features, *selection), self.ubm)
        return features, np.concatenate(selection, axis=1, dtype=np.float32)
