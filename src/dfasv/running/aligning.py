"""Stage 3 for some recordings: select their Gaussians, and compensate the channel if that is on."""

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

    def __call__(self, recordings: list[np.ndarray]) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The features to score, and (T, 2C) matrices of Gaussian indices, then log-posteriors."""
        chosen = [align(self.ubm, features, self.top) for features in recordings]
        if self.channel:
            frames = [Frames.of(x, *best) for x, best in zip(recordings, chosen, strict=True)]
            recordings = list(self.channel.compensate(frames, self.ubm))
        return recordings, [np.concatenate(best, axis=1, dtype=np.float32) for best in chosen]
