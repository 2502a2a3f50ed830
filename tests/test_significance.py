"""Intervals for many systems at once, operating points, and speakers who are one person."""

import numpy as np
import pytest
from scipy.stats import norm

from dfasv.maths.evaluation import operating_point
from dfasv.maths.metrics import Detection
from dfasv.maths.same_person import likely_pairs
from dfasv.maths.significance import interval, joint_intervals


def test_joint_intervals_of_independent_comparisons_are_sidaks(random):
    draws = random.normal(size=(40_000, 10))
    expected = norm.ppf(1 - (1 - 0.95**0.1) / 2)
    np.testing.assert_allclose(np.abs(joint_intervals(draws)), expected, rtol=0.03)


def test_one_comparison_and_its_copies_cost_nothing(random):
    draws = random.gamma(3, size=(500, 1))
    draws[0] = np.nan
    copies = np.c_[draws, 2 * draws, 0 * draws]
    np.testing.assert_allclose(joint_intervals(copies)[:, :2], interval(draws) * [1, 2])
    assert np.isnan(joint_intervals(copies)[:, 2]).all()
    assert np.isnan(joint_intervals(np.empty((0, 3)))).all()


def test_the_best_of_twenty_equal_systems_is_seldom_significant(random):
    plain = joint = 0
    for _ in range(200):
        losses = random.normal(size=(60, 20))  # speakers × systems
        means = random.multinomial(60, np.full(60, 1 / 60), 400) @ losses / 60
        differences = means[:, 1:] - means[:, :1]
        plain += np.any(interval(differences)[1] < 0)
        joint += np.any(joint_intervals(differences)[1] < 0)
    assert plain > 30 and joint <= 12


def test_operating_points_by_hand():
    scores = np.r_[np.arange(100.0), 50, 94, 94.5, 99.5]
    detection = Detection(scores, np.arange(104) >= 100)
    assert operating_point(detection, 0.05) == (94.25, 0.5)
    assert operating_point(detection, 0.001) == (99.25, 0.75)
    tied = Detection(np.zeros(104), detection.is_target)
    assert operating_point(tied, 0.05) == (0, 1)


@pytest.mark.parametrize("count", [4, 40])
def test_one_person_under_two_names_is_found_and_strangers_are_not(random, count):
    speakers = np.indices((count, count)).reshape(2, -1).repeat(6, axis=1)
    is_target = speakers[0] == speakers[1]
    scores = random.normal(size=len(is_target)) + np.where(is_target, 8, 0)
    assert not likely_pairs(scores, is_target, speakers)
    assert not likely_pairs(scores - np.where(is_target, 7.5, 0), is_target, speakers)
    scores[np.isin(speakers, [1, 3]).all(axis=0) & ~is_target] += 6
    [pair] = likely_pairs(scores, is_target, speakers)
    assert pair[:3] == (1, 3, 12) and pair.likeness == pytest.approx(0.75, abs=0.15)


def test_two_strangers_who_score_far_below_their_own_trials_are_not_one_person(random):
    speakers = np.indices((10, 10)).reshape(2, -1).repeat(5, axis=1)
    is_target = speakers[0] == speakers[1]
    scores = random.normal(size=len(is_target)) + np.where(is_target, 8, 0)
    among_the_two = np.isin(speakers, [1, 3]).all(axis=0)
    scores[among_the_two & ~is_target] += 5
    assert likely_pairs(scores, is_target, speakers)
    scores[among_the_two & is_target] += 8
    assert not likely_pairs(scores, is_target, speakers)
