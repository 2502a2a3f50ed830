from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax, logsumexp, softmax

from dfasv.errors import UserError
from dfasv.maths import em
from dfasv.maths.channel import Channel, ChannelOptions, piece_statistics, train_channel
from dfasv.maths.cohort import Voice, distance, negative_samples
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Frames, linear_form, score, score_each, statistics
from dfasv.maths.selection import align, expect
from helpers import frames_of, log_densities, naive_score, random_gmm, score_pair


@pytest.mark.parametrize(("dim", "top"), [(4, 3), (30, 5), (45, 20)])
@given(count=st.integers(20, 300), frames=st.integers(1, 60), scale=st.floats(0.01, 100))
def test_the_screen_loses_nothing_at_any_scale(dim, top, count, frames, scale):
    random = np.random.default_rng(count)
    plain = random_gmm(random, count, dim)
    ubm = Gmm(plain.weights, (plain.means + 3) * scale, plain.variances * scale**2)
    features = ((random.normal(size=(frames, dim)) * 1.5 + 3) * scale).astype(np.float32)
    index, values = align(ubm, features, top)
    exact = log_densities(ubm, features)
    for chosen in (-np.sort(-exact, 1)[:, :top], np.take_along_axis(exact, index.astype(int), 1)):
        np.testing.assert_allclose(values, log_softmax(chosen, 1), atol=2e-3)
    assert all(len(set(row)) == len(row) for row in index)
    sums, total = expect(ubm, features)
    np.testing.assert_allclose(sums[:, -1], softmax(exact, 1).sum(0), atol=3e-3)
    assert total == pytest.approx(logsumexp(exact, 1).sum(), abs=3e-3 * frames)


def test_scores_and_statistics_match_scipy(random):
    ubm, features = random_gmm(random), random.normal(size=(700, 4))
    target, anti = ubm.means + 0.3 * random.normal(size=(2, 12, 4))
    frames = frames_of(ubm, features)
    expected = [
        naive_score(ubm, target, features[a:b], frames.index[a:b])
        - naive_score(ubm, anti, features[a:b], frames.index[a:b])
        for a, b in ((0, 300), (300, 600))
    ]
    np.testing.assert_allclose(score_pair(frames.cut(300), ubm, target, anti), expected, atol=1e-5)
    posteriors = softmax(log_densities(ubm, features, target), axis=1)
    counts, sums = statistics(frames_of(ubm, features, 12), ubm, linear_form(ubm, target))
    np.testing.assert_allclose(counts, posteriors.sum(0), rtol=1e-4)
    np.testing.assert_allclose(sums, posteriors.T @ features, atol=1e-3)


def test_models_that_take_turns_score_as_they_do_alone(random):
    ubm = random_gmm(random)
    frames = frames_of(ubm, random.normal(size=(40_000, 4))).in_segments([13_000, 0, *[900] * 30])
    models = [linear_form(ubm, ubm.means + shift) for shift in (0.1, -0.2, 0.3)]
    tried = [np.arange(32), np.array([1, 20, 31]), np.array([], int)]
    for model, own, scores in zip(models, tried, score_each(frames, models, tried), strict=True):
        assert np.array_equal(scores, score(frames, model)[own])


def test_an_em_step_matches_scipy(random):
    ubm, features = random_gmm(random), random.normal(size=(5000, 4)).astype(np.float32)
    sums, total = expect(ubm, features)
    densities = log_densities(ubm, features)
    posteriors, updated = softmax(densities, axis=1), em.maximize(sums, 4, 1e-4)
    means = posteriors.T @ features / posteriors.sum(0)[:, None]
    assert total == pytest.approx(logsumexp(densities, 1).sum(), rel=1e-5)
    np.testing.assert_allclose(updated.weights, posteriors.mean(0), rtol=1e-3)
    np.testing.assert_allclose(updated.means, means, atol=1e-3)
    np.testing.assert_allclose(
        updated.variances,
        posteriors.T @ features**2 / posteriors.sum(0)[:, None] - means**2,
        atol=2e-3,
    )


@pytest.mark.parametrize("size", [1, 2, 3, 24])
def test_training_floors_variances_and_leaves_no_dead_gaussian(random, size):
    features = random.normal(size=(3000, 3)).astype(np.float32)
    features[:1000] = 4  # a spike, on which a Gaussian would collapse
    gmm = em.initial(3)
    for step in em.schedule(em.UbmOptions(num_gauss=size)):
        gmm = em.maximize(expect(em.split(gmm, step.gaussians), features)[0], 3, 0.01)
    gmm = em.split(gmm, size)
    assert len(gmm.weights) == size and gmm.weights.sum() == pytest.approx(1)
    assert gmm.weights.min() * 3000 > 1 and (gmm.variances >= 0.006 * features.var(0)).all()


@pytest.mark.parametrize(
    ("dim", "scale"), [(4, 1e-5), (4, [10, 1, 1e4, 1e-3]), (200, 30), (200, 0.01), (200, 1e-5)]
)
def test_training_and_scoring_are_the_same_at_any_scale(random, dim, scale):
    plain = random.normal(size=(4, dim))[np.arange(2000) % 4] + random.normal(size=(2000, dim))
    plain[:, -1] = 2  # A column that never changes.

    def trained(features):
        gmm = em.initial(dim)
        for step in em.schedule(em.UbmOptions(num_gauss=4, num_iters=3)):
            gmm = em.maximize(expect(em.split(gmm, step.gaussians), features)[0], dim, 0.01)
        model = gmm.means.copy()
        model[:, :-1] += 0.1 * np.sqrt(gmm.variances[:, :-1])
        return gmm, score(frames_of(gmm, features).cut(500), linear_form(gmm, model))

    (expected, expected_scores), (scaled, scores) = trained(plain), trained(plain * scale)
    np.testing.assert_allclose(scaled.means / scale, expected.means, atol=2e-3)
    np.testing.assert_allclose(scaled.variances / np.square(scale), expected.variances, rtol=2e-3)
    np.testing.assert_allclose(scores, expected_scores, atol=2e-4)


def test_what_does_not_fit_the_model_is_refused(random):
    ubm, features = random_gmm(random), random.normal(size=(300, 4))
    frames, model = frames_of(ubm, features), linear_form(ubm, ubm.means + 1)
    channel = Channel(np.ones((12, 4, 1), np.float32))
    index = frames.index.copy()
    index[-1, -1] = 4_000_000_000
    damaged = {
        "names Gaussian 4000000000": replace(frames, index=index),
        "differ in length": replace(frames, index=frames.index[:-1]),
        "their segments": replace(frames, bounds=np.array([[0, 301]])),
        "width": Frames.of(np.zeros((300, 9)), frames.index, frames.log_posteriors),
    }
    for fault, wrong in damaged.items():
        with pytest.raises(UserError, match=fault):
            score(wrong, model)
        with pytest.raises(UserError, match=fault):
            list(channel.compensate([wrong], ubm))
    with pytest.raises(UserError, match="4 columns"):
        align(ubm, features[:, :3], 3)
    with pytest.raises(UserError, match="4 columns"):
        expect(ubm, features[0])
    with pytest.raises(UserError, match="another UBM"):
        linear_form(ubm, ubm.means[:1])


def test_the_cohort_distance_is_equation_30_per_frame(random):
    ubm = random_gmm(random)
    means = ubm.means + random.normal(size=(2, 12, 4))
    speech = [random.normal(size=(n, 4)) for n in (50, 400)]
    voices = []
    for model, features in zip(means, speech, strict=True):
        frames, form = frames_of(ubm, features, 12), linear_form(ubm, model)
        voices.append(Voice(frames, form, score(frames, form)[0]))
    p = [[logsumexp(log_densities(ubm, x, model), 1).mean() for model in means] for x in speech]
    assert distance(*voices) == pytest.approx(p[0][0] - p[0][1] + p[1][1] - p[1][0], abs=1e-4)

    short, long = negative_samples(
        [voice.speech for voice in voices], voices[0].model, 100, 2, True
    )
    assert short.bounds.tolist() == [[0, 50]]
    assert set(score(long, voices[0].model)) == set(
        np.sort(score(voices[1].speech.cut(100), voices[0].model))[2:]
    )


def test_compensation_removes_a_planted_channel(random):
    ubm = Gmm(np.full(4, 0.25), 20 * np.eye(4), np.ones((4, 4)))
    direction = np.array([1.0, -1, 0, 0])

    def piece(strength):
        return (
            ubm.means[random.integers(4, size=300)]
            + random.normal(size=(300, 4))
            + strength * direction
        )

    speakers = [
        frames_of(ubm, np.concatenate([piece(s) for s in random.normal(size=10)])) for _ in range(8)
    ]
    counts, offsets = zip(*(piece_statistics(s.cut(300), ubm) for s in speakers), strict=True)
    channel = train_channel(np.concatenate(counts), np.concatenate(offsets), ChannelOptions(rank=1))
    frames = frames_of(ubm, piece(1.5) + [0, 0, 1, 0])
    [alone] = channel.compensate([frames], ubm)
    *_, together = channel.compensate([*speakers, frames], ubm)
    np.testing.assert_allclose(together, alone, atol=1e-5)
    left = (alone - ubm.means[frames.index[:, 0]]).mean(0)
    np.testing.assert_allclose(left, [0, 0, 1, 0], atol=0.2)
