"""Whether two recordings seem to come from one room and microphone, by the sound of their pauses.

Two people who share their surroundings sound more alike than two people in their own homes.
"""

import numpy as np

from dfasv.maths.bandwidth import Band
from dfasv.maths.cepstra import MfccOptions, cosine_transform
from dfasv.maths.features import DECIBEL, DIGITAL_SILENCE

QUIET_SHARE, FEWEST_QUIET = 0.08, 8  # A recording's quietest frames count as its pauses.
# Floors that are closer than the first number of dB are one room's, and those beyond the second
# are two rooms'. A telephone's filter and codec make all floors more alike.
LIMITS = {Band.WIDE: (2.5, 4.0), Band.NARROW: (2.5, 4.0), Band.TELEPHONE: (1.5, 2.5)}
# If only one side has passed through a telephone, we compare just the frequencies that it keeps.
PASSBAND = slice(4, 21)  # the filters from about 400 to 3,100 Hz
PASSBAND_LIMITS = 2.0, 3.0


def noise_floor(cepstra: np.ndarray) -> np.ndarray:
    """The shape of the spectrum in the pauses, from the default front end's cepstra.

    The energy is left out, so the gain does not matter.
    """
    energy = cepstra[:, 0]
    recorded = cepstra[energy > energy.max() - DIGITAL_SILENCE]
    count = max(FEWEST_QUIET, round(QUIET_SHARE * len(recorded)))
    quietest = np.argsort(recorded[:, 0])[:count]
    return recorded[quietest, 1:].mean(axis=0)


def sharing(floors: np.ndarray, bands: np.ndarray, test: np.ndarray, test_band: Band) -> np.ndarray:
    """(N,) 1 for each of the floors that is like the test's, falling to 0 for one that is not."""
    # The transform's transpose undoes it, and gives each filter's difference in dB.
    to_filters = cosine_transform(MfccOptions())[:, 1:].T
    differences = (floors - test) @ to_filters / DECIBEL
    overall = np.interp(differences.std(axis=1), LIMITS[test_band], [1, 0])
    in_passband = np.interp(differences[:, PASSBAND].std(axis=1), PASSBAND_LIMITS, [1, 0])
    one_is_a_call = (bands == Band.TELEPHONE) != (test_band == Band.TELEPHONE)
    return np.where(one_is_a_call, in_passband, overall)
