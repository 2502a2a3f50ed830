"""A weighted average of several systems' scores. It needs no labels."""

from collections.abc import Sequence

import numpy as np

from dfasv.formats.datadir import POOLED
from dfasv.systems.design import Design
from dfasv.systems.recordings import Audio
from dfasv.systems.system import Arrays, Model, Scorer, Speech, System


def fuse(design: Design, scores: Sequence[np.ndarray]) -> np.ndarray:
    """The weighted average of the members' scores."""
    return np.average(scores, axis=0, weights=design.weights or None)


def merge(members: Sequence[Arrays]) -> dict[str, np.ndarray]:
    """The members' models, or their speech, as one set of arrays."""
    return {f"{n}-{key}": own[key] for n, own in enumerate(members) for key in own}


def share(merged: Arrays, member: int) -> dict[str, np.ndarray]:
    """One member's arrays, from those that `merge` joined."""
    prefix = f"{member}-"
    return {key.removeprefix(prefix): merged[key] for key in merged if key.startswith(prefix)}


class Fused(System):
    """Several systems as one. Its speech is a list of each member's own."""

    def __init__(self, design: Design, members: Sequence[System]) -> None:
        self.design, self.members = design, members
        # A member with one model for all takes any gender, so one that tells them apart decides.
        self._chooser = next((m for m in members if POOLED not in m.genders), members[0])

    @property
    def genders(self) -> Sequence[str]:
        return self._chooser.genders

    @property
    def wide_band(self) -> bool:
        return any(member.wide_band for member in self.members)

    @property
    def scorers(self) -> list[Scorer]:
        return [scorer for member in self.members for scorer in member.scorers]

    def likeliest_gender(self, recordings: Sequence[Audio]) -> str:
        return self._chooser.likeliest_gender(recordings)

    def represent(self, recordings: Sequence[Audio], gender: str) -> Speech:
        return [member.represent(recordings, gender) for member in self.members]

    def represent_enrollment(self, recordings: Sequence[Audio], gender: str) -> Speech:
        return [member.represent_enrollment(recordings, gender) for member in self.members]

    def side_by_side(self, tests: Sequence[Speech]) -> Speech:
        return [m.side_by_side([test[n] for test in tests]) for n, m in enumerate(self.members)]

    def enroll(self, speech: Speech, gender: str) -> Model:
        return merge([member.enroll(speech[n], gender) for n, member in enumerate(self.members)])

    def score(self, models: Sequence[Model], speech: Speech, gender: str) -> np.ndarray:
        scores = [
            member.score([share(model, n) for model in models], speech[n], gender)
            for n, member in enumerate(self.members)
        ]
        return fuse(self.design, scores)

    def pack(self, speech: Speech) -> dict[str, np.ndarray]:
        return merge([member.pack(speech[n]) for n, member in enumerate(self.members)])

    def unpack(self, matrices: Arrays) -> Speech:
        return [member.unpack(share(matrices, n)) for n, member in enumerate(self.members)]
