"""Stage 3 for some recordings: select their Gaussians, and compensate the channel if that is on."""

from collections.abc import Sequence

import numpy as np

from dfasv.maths.channel import Channel
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Frames
from dfasv.maths.selection import align


def align_recordings(
    ubm: Gmm, channel: Channel | None, top: int, recordings: Sequence[np.ndarray]
) -> list[Frames]:
    """The Gaussians are chosen before compensation, and stay."""
    aligned = [Frames.of(features, *align(ubm, features, top)) for features in recordings]
    if channel is None:
        return aligned
    compensated = channel.compensate(aligned, ubm)
    return [
        Frames.of(features, frames.index, frames.log_posteriors)
        for features, frames in zip(compensated, aligned, strict=True)
    ]
