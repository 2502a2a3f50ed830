"""Stage 3 for some recordings: select their Gaussians, and compensate the channel if that is on.

The search takes long and its findings are small, so an experiment stores only those. The frames
are quickly made from them whenever a later stage needs them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dfasv.maths.channel import Channel
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Frames
from dfasv.maths.selection import best_gaussians, log_posteriors


class Findings(NamedTuple):
    indices: Sequence[np.ndarray]  # each recording's (T, C) best Gaussians
    factors: np.ndarray | None  # (recordings, K) the channel's, if it is compensated


def search(
    ubm: Gmm, channel: Channel | None, top: int, recordings: Sequence[np.ndarray]
) -> Findings:
    """The Gaussians are chosen before compensation, and stay."""
    findings = Findings([best_gaussians(ubm, features, top) for features in recordings], None)
    if channel is None:
        return findings
    plain = make_frames(ubm, None, recordings, findings)
    return findings._replace(factors=channel.factors_of(plain.apart(), ubm))


def make_frames(
    ubm: Gmm, channel: Channel | None, recordings: Sequence[np.ndarray], findings: Findings
) -> Frames:
    """A segment for each recording."""
    features, index = np.concatenate(recordings), np.concatenate(findings.indices)
    frames = Frames.of(features, index, log_posteriors(ubm, features, index))
    frames = frames.in_segments([len(recording) for recording in recordings])
    if channel is not None:
        compensated = channel.compensate(frames.apart(), ubm, findings.factors)
        for (start, end), matrix in zip(frames.bounds, compensated, strict=True):
            frames.rows[start:end, : matrix.shape[1]] = matrix
    return frames


def align_recordings(
    ubm: Gmm, channel: Channel | None, top: int, recordings: Sequence[np.ndarray]
) -> list[Frames]:
    return make_frames(ubm, channel, recordings, search(ubm, channel, top, recordings)).apart()
