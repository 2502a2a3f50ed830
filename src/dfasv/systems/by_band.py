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

WIDE_MEMBER, NARROW_MEMBER = 0, 1


class BandedSpeech(NamedTuple):
    members: list[Speech]
    seconds: np.ndarray  # (segments, 2) of speech in the wide band, and in a narrower one


def _seconds_by_band(recordings: Sequence[Audio]) -> np.ndarray:
    seconds = speech_seconds(recordings)
    row = [seconds, 0] if main_band(recordings) == Band.WIDE else [0, seconds]
    return np.array([row], np.float32)


def _is_mostly_wide(seconds: np.ndarray) -> np.ndarray:
    return seconds[:, 0] >= seconds[:, 1]


class ByBand(Fused):
    def represent(self, recordings: Sequence[Audio], gender: str) -> BandedSpeech:
        return BandedSpeech(super().represent(recordings, gender), _seconds_by_band(recordings))

    def represent_enrollment(self, recordings: Sequence[Audio], gender: str) -> BandedSpeech:
        return BandedSpeech(
            super().represent_enrollment(recordings, gender), _seconds_by_band(recordings)
        )

    def side_by_side(self, tests: Sequence[BandedSpeech]) -> BandedSpeech:
        members = super().side_by_side([test.members for test in tests])
        return BandedSpeech(members, np.concatenate([test.seconds for test in tests]))

    def enroll(self, speech: BandedSpeech, gender: str) -> Model:
        return super().enroll(speech.members, gender) | {"seconds": speech.seconds}

    def score(self, models: Sequence[Model], speech: BandedSpeech, gender: str) -> np.ndarray:
        enrolled_wide = np.array([_is_mostly_wide(model["seconds"]) for model in models])
        is_wide = enrolled_wide & _is_mostly_wide(speech.seconds)
        scores = np.empty(is_wide.shape)
        for number, served in ((WIDE_MEMBER, is_wide), (NARROW_MEMBER, ~is_wide)):
            if served.any():
                own = [share(model, number) for model in models]
                every = self.members[number].score(own, speech.members[number], gender)
                scores[served] = every[served]
        return scores

    def pack(self, speech: BandedSpeech) -> dict[str, np.ndarray]:
        return super().pack(speech.members) | {"seconds": speech.seconds}

    def unpack(self, matrices: Arrays) -> BandedSpeech:
        return BandedSpeech(
            super().unpack(matrices), matrices["seconds"].sum(axis=0, keepdims=True)
        )
