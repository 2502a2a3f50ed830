import numpy as np
import pytest

from dfasv.maths import kemllr, subspaces
from dfasv.maths.enrollment import extended, map_means, mllr_transform
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Statistics, statistics
from dfasv.running import plugins
from helpers import ROOT, frames_of, random_gmm

METHODS = ["map", "mllr", "rsw", "ev", "emllr", "kemllr"]
PUBLISHED = {"prior": 0, "map_relevance": 0, "ubm_weight": 0}


@pytest.fixture
def ubm(random):
    return random_gmm(random, 40, 4)


@pytest.fixture
def transforms(random):
    return np.eye(4, 5, 1) + 0.15 * random.normal(size=(7, 4, 5))


def plenty(means):
    return Statistics(np.full(len(means), 1e7), 1e7 * means)


def enroll(name, seen, ubm, background, **settings):
    method = plugins.load("enroll", name, ROOT).with_settings(lambda kind: kind(**settings))
    prepared = method.has("prepare") and method.call("prepare", background=background, ubm=ubm)
    return method.call("enroll", statistics=seen, prepared=prepared, ubm=ubm)


def test_map_by_hand():
    means = map_means(
        Statistics(np.array([4.0, 0]), np.array([[8.0], [0]])), np.array([[1.0], [5]]), 16
    )
    assert means.tolist() == [[1.2], [5]]


def test_mllr_with_a_prior_is_weighted_least_squares(ubm, random):
    seen = statistics(frames_of(ubm, random.normal(size=(60, 4))), ubm)
    counts = seen.counts + 300 * ubm.weights
    sums = seen.sums + 300 * ubm.weights[:, None] * ubm.means
    for r, row in enumerate(mllr_transform(seen, ubm, 300)):
        root = np.sqrt(counts / ubm.variances[:, r])
        np.testing.assert_allclose(
            row,
            np.linalg.lstsq(extended(ubm.means) * root[:, None], sums[:, r] / counts * root)[0],
            atol=1e-8,
        )


@pytest.mark.parametrize("name", METHODS)
def test_a_speaker_in_the_subspace_is_recovered(name, ubm, transforms):
    speakers = extended(ubm.means) @ transforms.mT
    weights = np.eye(7)[2] if name == "kemllr" else np.array([0.7, -0.2, 0, 0.1, 0.4, 0, 0])
    truth = np.tensordot(weights * (1.3 if name == "rsw" else 1), speakers, 1)
    found = enroll(
        name,
        plenty(truth),
        ubm,
        list(map(plenty, speakers)),
        **PUBLISHED if name not in METHODS[:2] else {},
    )
    np.testing.assert_allclose(found, truth, atol=2e-3)


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("frames", [1, 20])
def test_a_fifth_of_a_second_gives_finite_means(name, frames, ubm, transforms, random):
    seen = statistics(frames_of(ubm, random.normal(size=(frames, 4))), ubm)
    background = list(map(plenty, extended(ubm.means) @ transforms.mT))
    for settings in ({}, PUBLISHED if name not in METHODS[:2] else {}):
        assert np.isfinite(enroll(name, seen, ubm, background, **settings)).all()


def test_kemllr_worked_example():
    ubm = Gmm(np.full(2, 0.5), np.array([[-1.0], [2]]), np.ones((2, 1)))
    rows = np.array([[[0, 1]], [[0.5, 1.2]], [[-0.2, 0.7]]])
    for most, expected in ((1, [-0.75754069, 2.82944582]), (2, [-0.7, 2.9])):
        space = kemllr.kernel_pca(rows, ubm, 0.5, most)
        np.testing.assert_allclose(
            kemllr.means_at(space, space.coordinates[1], 0.5).ravel(), expected, atol=1e-8
        )
    np.testing.assert_allclose(3 * space.variances, [0.77706708, 0.16911500], atol=1e-8)
    np.testing.assert_allclose(
        kemllr.means_at(space, np.zeros(2), 0.5).ravel(), [-0.87727286, 2.21782440], atol=1e-8
    )


def test_kemllr_projection_and_gradient(ubm, transforms, random):
    space = kemllr.kernel_pca(transforms, ubm, 0.1, 6)
    for w, transform in zip(space.coordinates, transforms, strict=True):
        np.testing.assert_allclose(
            kemllr.means_at(space, w, 0.1), extended(ubm.means) @ transform.T, atol=1e-10
        )
    w, step = 0.3 * space.coordinates[0], 1e-6 * random.normal(size=6)
    difference = (kemllr.means_at(space, w + step, 0.1) - kemllr.means_at(space, w - step, 0.1)) / 2
    np.testing.assert_allclose(
        np.tensordot(step, kemllr.slopes_at(space, w, 0.1), 1), difference, atol=1e-13
    )


@pytest.mark.parametrize("prior", [0, 1])
def test_kemllr_tends_to_emllr_and_is_not_linear(ubm, transforms, random, prior):
    seen = statistics(frames_of(ubm, random.normal(0.3, 1, (400, 4))), ubm)
    options = subspaces.EmllrOptions(**PUBLISHED | {"prior": prior})
    linear = subspaces.in_subspace(seen, ubm, subspaces.emllr_space(transforms, ubm, 4), options)
    gaps = [
        abs(
            kemllr.fit(seen, ubm, kemllr.kernel_pca(transforms, ubm, beta, 4), beta, prior) - linear
        ).max()
        for beta in (1e-6, 0.5)
    ]
    assert gaps[0] < 1e-4 and gaps[1] > 1e-2
