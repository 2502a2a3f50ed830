"""From a score to a decision: calibration by length and band, colleagues, and shared rooms."""

import itertools
import json

import numpy as np
import pytest
from scipy import signal

from dfasv.api import Verifier
from dfasv.evaluation import varied_trials
from dfasv.maths import decisions
from dfasv.maths.bandwidth import Band
from dfasv.maths.calibration import CalibrationOptions
from dfasv.maths.decisions import Qualities
from dfasv.maths.surroundings import sharing
from dfasv.systems.calibration import Calibration
from dfasv.systems.copies import degraded
from dfasv.systems.front_end import mean_floor
from dfasv.systems.recordings import Audio
from helpers import SHARED, needs_shared


def test_wide_enrollments_with_only_telephone_tests_calibrate_both_bands(random):
    trials = np.zeros(3000, varied_trials.TRIAL)
    trials["is_target"] = np.arange(3000) < 300
    trials["score"] = random.normal(np.where(trials["is_target"], 4, 0))
    trials["enroll_seconds"], trials["test_seconds"] = 20, 5
    trials["enroll_band"], trials["test_band"] = Band.WIDE, Band.TELEPHONE
    calibration = varied_trials.calibrate(trials, CalibrationOptions())
    assert calibration.bands == (Band.WIDE, Band.TELEPHONE)


def test_colleagues_who_all_score_high_raise_the_bar(random):
    count = 20_000
    is_target, seconds, band = random.random(count) < 0.2, np.full(count, 9.0), np.zeros(count, int)
    scores = random.normal(size=count) + np.where(is_target, 6, 0)
    qualities = Qualities(seconds, seconds, band, band)
    decider = decisions.fit(scores, is_target, qualities, CalibrationOptions())
    one = Qualities(9.0, 9.0, 0, 0)
    threshold = decider.thresholds(0.01, one)
    for shift, accepted_alone in ((0, 0.01), (1.5, 0.2)):
        tests = random.normal(shift, 1, (400, 20))
        alone = np.array([decider.ratios(test, one) for test in tests])
        among = np.array([decider.ratios(test, one, range(20)) for test in tests])
        assert np.mean(alone > threshold) == pytest.approx(accepted_alone, rel=0.4)
        assert 0.002 < np.mean(among > threshold) < 0.02 and (among <= alone).all()
    one_voice = np.full(6, 7.0)  # the same person under six names is no crowd of impostors
    assert (decider.ratios(one_voice, one, range(6)) == decider.ratios(one_voice, one)).all()


@needs_shared("librispeech-16k")
def test_impostors_in_the_speakers_room_meet_a_higher_bar(random):
    count = 20_000
    is_target, seconds, band = random.random(count) < 0.2, np.full(count, 9.0), np.zeros(count, int)
    qualities = Qualities(seconds, seconds, band, band)
    scores = random.normal(size=count) + np.where(is_target, 6, 0)
    decider = decisions.fit(scores, is_target, qualities, CalibrationOptions())
    roommates = decisions.fit_roommates(random.normal(1.5, 1, count), qualities, decider.impostors)
    calibration = Calibration(9, (0,), decider._replace(roommates=roommates))
    calibration = Calibration.from_record(json.loads(json.dumps(calibration.record())))

    apart, together = Qualities(9.0, 9.0, 0, 0, 0.0), Qualities(9.0, 9.0, 0, 0, 1.0)
    attempts = np.array([4.0, 6.0])
    lowered = attempts - 1.5 * decisions.ROOM_GAIN
    np.testing.assert_array_equal(
        calibration.ratios(attempts, apart), decider.ratios(attempts, apart)
    )
    threshold = calibration.thresholds(0.01, apart)
    assert (calibration.ratios(attempts, together) > threshold).tolist() == [False, True]
    assert calibration.ratios(attempts, together)[1] == pytest.approx(
        decider.ratios(lowered, apart)[1], abs=1
    )
    # Only the speaker sounds like this room, and the four colleagues do not.
    attempt, own_room = np.array([5.0, 0, 0, 0, 0]), apart._replace(sharing=np.eye(5)[0])
    assert calibration.ratios(attempt, own_room, range(5))[0] > threshold


def test_a_room_is_known_by_its_pauses_at_any_gain(random):
    def recording(hum, gain=1.0):
        """A second of loud sound that differs each time, between pauses, in one room's noise."""
        noise = signal.lfilter([1], [1, -hum], random.normal(0, 1e-3, 24000))
        sound = signal.lfilter([1], [1, random.uniform(-0.9, 0.9)], random.normal(0, 0.1, 8000))
        return Audio(gain * (noise + np.pad(sound, 8000)), 8000)

    padded = Audio(np.pad(recording(0.9).samples, 8000), 8000)
    floors = [mean_floor([each]) for each in (recording(0.9, 0.03), padded, recording(-0.5))]
    floors, direct, test = np.array(floors), np.full(3, Band.NARROW), recording(0.9)
    assert sharing(floors, direct, mean_floor([test]), Band.NARROW).tolist() == [1, 1, 0]
    call = mean_floor([degraded(test, "telephone", None)])
    assert sharing(floors, direct, call, Band.TELEPHONE).tolist() == [1, 1, 0]
    assert sharing(call[None], np.array([Band.TELEPHONE]), floors[0], Band.NARROW) == 1


@needs_shared("an4")
def test_strangers_at_one_microphone_are_not_one_person():
    """They say the same words too. Their scores alone would pass a third of them."""
    verifier = Verifier(model="gmm")
    men = [sorted(folder.iterdir()) for folder in sorted((SHARED / "an4").glob("m*"))[:25]]
    verdicts = [verifier.same(one[:6], other[6:9], 0.01) for one, other in itertools.pairwise(men)]
    assert sum(verdict.accepted for verdict in verdicts) <= 2
    assert sum(verifier.same(one[:6], one[6:9], 0.01).accepted for one in men[:8]) >= 6


def test_the_decider_finds_known_ratios_and_thresholds_at_every_length(random):
    from scipy.stats import norm

    def model(qualities):
        """The impostors' mean and deviation, and how many deviations higher the targets are."""
        enroll, test, narrow, *_ = qualities
        spread = np.exp(test**-0.5 - 1)
        return 0.5 * enroll**-0.5 + np.where(narrow, 1, 0), spread, 3 + 0 * spread

    count = 200_000
    narrow, is_target = random.integers(2, size=count), random.random(count) < 0.2
    qualities = Qualities(*np.exp(random.uniform(0.3, 4, (2, count))), narrow, narrow)
    mean, spread, apart = model(qualities)
    scores = mean + spread * (random.normal(size=count) + np.where(is_target, apart, 0))
    decider = decisions.fit(scores, is_target, qualities, CalibrationOptions(floor=0))
    for one in (Qualities(2.0, 2.0, 1, 1), Qualities(30.0, 20.0, 0, 0)):
        mean, spread, apart = model(one)
        standard = np.array([0, 1.5, norm.isf(0.01)])
        ratios = decider.ratios(mean + spread * standard, one)
        np.testing.assert_allclose(ratios, apart * standard - apart**2 / 2, atol=0.2)
        assert decider.thresholds(0.01, one) == pytest.approx(ratios[2], abs=0.15)
        assert decider.thresholds(1e-7, one) > apart * norm.isf(1e-6) - apart**2 / 2
