import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llreval.quick_eval import scoreslabels_2_eer_cllr_mincllr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve

from dfasv.maths import calibration
from dfasv.maths.evaluation import agreement, summary
from dfasv.maths.metrics import CostOptions, Detection, eer, min_dcf
from dfasv.maths.normalization import NormOptions, moments, normalize
from dfasv.maths.significance import BootstrapOptions, bootstrap, interval, linked_speakers, mcnemar

COSTS = CostOptions()


@pytest.fixture
def grid(random):
    """Ten speakers' models against twenty tests of each."""
    model, test = np.divmod(np.arange(2000), 200)
    is_target = model == test // 20
    return (
        random.normal(size=2000) + 2 * is_target,
        is_target,
        linked_speakers(model, test, is_target),
    )


def test_the_papers_table_2_gives_its_table_1():
    is_target, systems = np.arange(22275) < 2025, []
    for misses, alarms, cost in ((652, 282, 0.0459841975), (610, 190, 0.0394123457)):
        accepted = np.concatenate([np.arange(2025) >= misses, np.arange(20250) < alarms])
        systems.append(Detection(accepted.astype(float), is_target))
        assert min_dcf(*systems[-1].rates, COSTS) == pytest.approx(cost, abs=1e-10)
    assert [(row["only_first"], row["only_second"]) for row in agreement(*systems, COSTS)] == [
        (0, 42),
        (0, 92),
        (0, 134),
    ]


def test_mcnemar():
    found = [mcnemar(*pair) for pair in ((119, 77), (142, 50), (261, 127), (0, 0))]
    np.testing.assert_allclose(found, [3.301728e-3, 2.106014e-11, 9.127343e-12, 1], rtol=1e-6)


def test_equal_scores_are_chance():
    row = summary(Detection(np.ones(20), np.arange(20) < 2), COSTS, None)
    assert [row["eer"], row["min_dcf_norm"], row["min_cllr"]] == pytest.approx([50, 1, 1])


@given(*[st.lists(st.integers(-4, 4), min_size=1, max_size=30)] * 2)
def test_tied_scores_agree_with_scikit_learn(targets, others):
    scores = np.array(targets + others, float)
    is_target = np.arange(len(targets + others)) < len(targets)
    alarms, hits, _ = roc_curve(is_target, scores, drop_intermediate=False)
    rates = Detection(scores, is_target).rates
    assert min_dcf(*rates, COSTS) == pytest.approx(min(0.1 * (1 - hits) + 0.99 * alarms))
    assert eer(*rates) == pytest.approx(100 * np.interp(0, alarms + hits - 1, alarms))


def test_cllr_agrees_with_llreval(grid):
    from llreval.bayes_error_rate import fast_Bayes_error_rate

    scores, is_target, _ = grid
    row = summary(Detection(scores, is_target), COSTS, scores)
    _, cllr, least = scoreslabels_2_eer_cllr_mincllr(scores, is_target.astype(int))
    error = fast_Bayes_error_rate(scores, is_target.astype(int), np.array([-COSTS.threshold]))
    assert [row["cllr"], row["min_cllr"], row["act_dcf"]] == pytest.approx(
        [cllr, least, 1.09 * error[0]]
    )


def test_fusion_agrees_with_scikit_learn(random):
    is_target = np.arange(40000) < 10000
    scores = random.normal(size=(40000, 2)) * [1, 5] + is_target[:, None] * [2, 4] + 30
    theirs = LogisticRegression(alpha=1e-9, class_weight="balanced", tol=1e-9, max_iter=999).fit(
        scores - 30, is_target
    )
    ours = calibration.apply(
        calibration.fit(scores, is_target, calibration.CalibrationOptions(floor=0)), scores
    )
    np.testing.assert_allclose(ours, theirs.decision_function(scores - 30), atol=0.02)


def test_cross_validation_never_sees_a_trials_speakers(grid, random):
    scores, is_target, speakers = grid
    assert speakers.max() == 9
    options = calibration.CalibrationOptions()
    before = calibration.cross_validate(scores[:, None], is_target, speakers, options)
    for trial in (0, 150, 777):
        involved = np.isin(speakers, speakers[:, trial]).any(0) & (np.arange(2000) != trial)
        after = calibration.cross_validate(
            (scores + 9 * involved)[:, None], is_target, speakers, options
        )
        assert after[trial] == before[trial]


def test_a_bootstrap_replicate_is_the_metric_on_repeated_speakers(grid):
    scores, is_target, speakers = grid
    drawn = np.bincount(np.random.default_rng(0).choice(10, 10), minlength=10)[speakers]
    rows = np.repeat(np.arange(2000), np.where(is_target, drawn[0], drawn.prod(0)))
    rates = Detection(scores[rows], is_target[rows]).rates
    found = bootstrap(Detection(scores, is_target), speakers, COSTS, BootstrapOptions(1))
    assert found[0] == pytest.approx([eer(*rates), min_dcf(*rates, COSTS)])


def test_normalization_by_hand():
    z, t = (
        moments(np.array(s), NormOptions(adaptive_top=2))
        for s in ([-3.0, -1, 1, 3], [0.0, 0, 4, 6])
    )
    assert normalize(np.array(7.0), [z], False) == pytest.approx(7 / np.sqrt(5))
    assert normalize(np.array(7.0), [z, t], True) == pytest.approx((5 + 2) / 2)


def test_calibration_recovers_a_known_ratio_with_a_floor(random):
    is_target = np.arange(100_000) < 50_000
    scores = random.normal(size=100_000) + 3 * (is_target & (random.random(100_000) > 0.02))
    weights = calibration.fit(scores[:, None], is_target, calibration.CalibrationOptions())
    grid = np.linspace(-3, 4, 8)
    truth = np.log(0.02 + 0.98 * np.exp(3 * grid - 4.5))
    np.testing.assert_allclose(calibration.apply(weights, grid[:, None]), truth, atol=0.15)


def test_replicates_that_never_vary_give_no_interval():
    ends = interval(np.column_stack([np.zeros(41), np.arange(41.0)]))
    assert np.isnan(ends[:, 0]).all() and ends[:, 1] == pytest.approx([1, 39])
