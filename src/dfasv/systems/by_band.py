"""Two systems as one: the first for trials that are wide-band on both sides, the second if not.

A wide-band GMM takes the empty half of a telephone recording for a trait of the speaker, so it is
of no use there.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dfasv.maths.bandwidth import Band
from dfasv.systems.front_end import main_band, speech_seconds
from dfasv.systems.fusion import Fused, share
from dfasv.systems.recordings import Audio
from dfasv.systems.system import Arrays, Model, Speech


class Both(NamedTuple):
    members: list[Speech]
    wide_seconds: np.ndarray  # (segments,) of speech, and negative for speech in a narrower band


def _wide_seconds(recordings: Sequence[Audio]) -> np.ndarray:
    """The sign tells the band. So when speech is added, the sum tells the band of most of it."""
    seconds = speech_seconds(recordings)
    return np.array([seconds if main_band(recordings) == Band.WIDE else -seconds], np.float32)


class ByBand(Fused):
    def represent(self, recordings: Sequence[Audio], gender: str) -> Both:
        return Both(super().represent(recordings, gender), _wide_seconds(recordings))

    def represent_enrollment(self, recordings: Sequence[Audio], gender: str) -> Both:
        return Both(super().represent_enrollment(recordings, gender), _wide_seconds(recordings))

    def side_by_side(self, tests: Sequence[Both]) -> Both:
        members = super().side_by_side([test.members for test in tests])
        return Both(members, np.concatenate([test.wide_seconds for test in tests]))

    def enroll(self, speech: Both, gender: str) -> Model:
        return super().enroll(speech.members, gender) | {"wide_seconds": speech.wide_seconds}

    def score(self, models: Sequence[Model], speech: Both, gender: str) -> np.ndarray:
        wide, narrow = (
            member.score([share(model, n) for model in models], speech.members[n], gender)
            for n, member in enumerate(self.members)
        )
        enrolled_wide = np.array([model["wide_seconds"] >= 0 for model in models])
        return np.where(enrolled_wide & (speech.wide_seconds >= 0), wide, narrow)

    def pack(self, speech: Both) -> dict[str, np.ndarray]:
        return super().pack(speech.members) | {"wide_seconds": speech.wide_seconds}

    def unpack(self, matrices: Arrays) -> Both:
        return Both(super().unpack(matrices), matrices["wide_seconds"].sum(keepdims=True))
