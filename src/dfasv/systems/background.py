"""One UBM's background speakers, on whom cohorts, eigenspaces and score normalization draw."""

from collections.abc import Mapping
from functools import cached_property
from threading import Lock
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from dfasv.maths.enrollment import MapOptions, map_means
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Frames, Statistics, linear_form, score, statistics
from dfasv.systems.system import Arrays, Parts

FEWEST_IMPOSTORS = 3
SPEECH_BYTES = 400_000_000  # of background speech that one process keeps in memory


class BackgroundModel(NamedTuple):
    statistics: Statistics
    means: np.ndarray
    fit: float  # its score on its own speech, L_j(U_j) of Eq. 30


def model_speaker(speech: Frames, ubm: Gmm, options: MapOptions) -> BackgroundModel:
    seen = statistics(speech, ubm)
    means = map_means(seen, ubm.means, options.relevance)
    return BackgroundModel(seen, means, score(speech, linear_form(ubm, means))[0])


def frames_as_matrix(frames: Frames, dim: int) -> np.ndarray:
    """(T, D + 2C) each frame's features, its Gaussians and their log-posteriors."""
    columns = frames.rows[:, :dim], frames.index, frames.log_posteriors
    return np.concatenate(columns, axis=1, dtype=np.float32)


def frames_from_matrix(matrix: np.ndarray, dim: int) -> Frames:
    index, log_posteriors = np.hsplit(matrix[:, dim:], 2)
    return Frames.of(matrix[:, :dim], index, log_posteriors)


def _bytes_of(frames: Frames) -> int:
    return frames.rows.nbytes + frames.index.nbytes + frames.log_posteriors.nbytes


class Background:
    """The background speakers' speech, statistics and means, each made when it is not stored.

    An experiment stores their statistics, and a bundle their speech or only their means. The rest
    would take much room, and is quickly made again.
    """

    def __init__(self, parts: Parts, group: str, ubm: Gmm) -> None:
        self.parts, self.group, self.ubm = parts, group, ubm

    def _part(self, name: str) -> Arrays:
        return self.parts.arrays(f"{name}/{self.group}")

    @cached_property
    def speakers(self) -> list[str]:
        for name in ("stats", "means"):
            if self.parts.has(f"{name}/{self.group}"):
                return list(self._part(name))
        return list(self._part("speech"))

    @cached(LRUCache(SPEECH_BYTES, _bytes_of), lock=Lock())
    def speech(self, speaker: str) -> Frames:
        """All of a speaker's speech, as one segment."""
        return frames_from_matrix(self._part("speech")[speaker], self.ubm.means.shape[1])

    def means(self, speaker: str) -> np.ndarray:
        if self.parts.has(f"means/{self.group}"):
            return self._part("means")[speaker]
        return self.model(speaker).means

    def model(self, speaker: str) -> BackgroundModel:
        options = self.parts.settings(MapOptions, "background")
        if not self.parts.has(f"stats/{self.group}"):
            return model_speaker(self.speech(speaker), self.ubm, options)
        stored = self._part("stats")[speaker].astype(float)
        seen = Statistics(stored[:, 0], stored[:, 1:])
        means = map_means(seen, self.ubm.means, options.relevance).astype(np.float32)
        return BackgroundModel(seen, means, self.parts.arrays("fit")[speaker][0])


def spread(speakers: list[str], most: int) -> list[str]:
    """At most so many speakers, taken evenly from all."""
    count = min(len(speakers), most)
    return [speakers[i * len(speakers) // count] for i in range(count)]


def numbered(arrays: Mapping[str, np.ndarray], keys: list[str]) -> dict[str, np.ndarray]:
    """A bundle names no background speaker. The numbers sort as the names did."""
    return {f"{number:06}": arrays[key] for number, key in enumerate(keys)}
