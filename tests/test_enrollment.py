from inspect import signature
from runpy import run_path

import numpy as np
import pytest

from dfasv.errors import UserError
from dfasv.maths import kemllr, subspaces
from dfasv.maths.enrollment import extended, map_means, mllr_transform
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Statistics, linear_form, score, statistics
from helpers import ROOT, frames_of, random_gmm

METHODS = ["map", "mllr", "rsw", "ev", "emllr", "kemllr"]
PUBLISHED = {"prior": 0, "map_relevance": 0, "ubm_weight": 0}
EXTRAS = {"realignments": 2, "learn_ubm_weight": True, "references": "mllr", "start": "identity"}


@pytest.fixture
def ubm(random):
    return random_gmm(random, 40, 4)


@pytest.fixture
def transforms(random):
    return np.eye(4, 5, 1) + 0.15 * random.normal(size=(7, 4, 5))


def plenty(means):
    return Statistics(np.full(len(means), 1e7), 1e7 * means)


def enroll(name, seen, ubm, background, frames=None, **settings):
    """Call a method's file with those of the settings that it knows."""
    method = run_path(str(ROOT / f"steps/enroll/{name}.py"))
    wanted = signature(method["enroll"]).parameters
    kind = wanted["options"].annotation
    options = kind(**{key: value for key, value in settings.items() if hasattr(kind, key)})
    offered = {"statistics": seen, "frames": frames, "ubm": ubm, "options": options}
    if "prepare" in method:
        offered["prepared"] = method["prepare"](background, ubm, options)
    return method["enroll"](**{key: offered[key] for key in wanted})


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
    found = enroll(name, plenty(truth), ubm, list(map(plenty, speakers)), **PUBLISHED)
    np.testing.assert_allclose(found, truth, atol=2e-3)


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("frames", [1, 20])
def test_a_fifth_of_a_second_gives_finite_means(name, frames, ubm, transforms, random):
    seen = statistics(frames_of(ubm, random.normal(size=(frames, 4))), ubm)
    background = list(map(plenty, extended(ubm.means) @ transforms.mT))
    for settings in ({}, PUBLISHED | {"prior_frames": 0}):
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


@pytest.mark.parametrize("learn", [False, True])
@pytest.mark.parametrize("prior", [0, 1])
def test_kemllr_tends_to_emllr_and_is_not_linear(ubm, transforms, random, prior, learn):
    seen = statistics(frames_of(ubm, random.normal(0.3, 1, (400, 4))), ubm)
    options = subspaces.EmllrOptions(**PUBLISHED | {"prior": prior}, learn_ubm_weight=learn)
    linear = subspaces.in_subspace(seen, ubm, subspaces.emllr_space(transforms, ubm, 4), options)
    gaps = [
        abs(
            kemllr.fit(
                seen,
                ubm,
                subspaces.kemllr_space(
                    transforms, ubm, subspaces.KemllrOptions(beta=beta, dimensions=4)
                ),
                beta,
                prior,
                None,
                learn,
            )
            - linear
        ).max()
        for beta in (1e-6, 0.5)
    ]
    assert gaps[0] < 1e-4 and gaps[1] > 1e-2


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("settings", [{}, PUBLISHED | EXTRAS | {"beta": 0.3}])
def test_the_scale_of_the_features_changes_nothing(name, settings, ubm, transforms, random):
    features, found = random.normal(0.3, 1, (200, 4)), []
    for scale in (1.0, np.array([1, 10, 1, 1]), 1e-5):
        scaled = Gmm(ubm.weights, ubm.means * scale, ubm.variances * np.square(scale))
        frames = frames_of(scaled, features * scale)
        background = list(map(plenty, extended(ubm.means) @ transforms.mT * scale))
        seen = statistics(frames, scaled)
        means = enroll(name, seen, scaled, background, frames, dimensions=3, **settings)
        found.append(means / scale)
    np.testing.assert_allclose(found[1:], [found[0]] * 2, atol=1e-3)


@pytest.mark.parametrize("name", METHODS[1:])
def test_realigning_raises_the_likelihood(name, ubm, transforms, random):
    frames = frames_of(ubm, random.normal(0.8, 1, (300, 4)))
    background = list(map(plenty, extended(ubm.means) @ transforms.mT))
    fits = []
    for times in (0, 1, 4):
        settings = PUBLISHED | {"realignments": times, "prior_frames": 0}
        means = enroll(name, statistics(frames, ubm), ubm, background, frames, **settings)
        fits.append(score(frames, linear_form(ubm, means))[0])
    assert fits[0] < fits[1] < fits[2]


@pytest.mark.parametrize("name", METHODS[2:])
def test_a_learned_weight_recovers_the_ubm(name, ubm, transforms):
    background = list(map(plenty, extended(ubm.means) @ transforms.mT))
    fixed, learned = (
        enroll(name, plenty(ubm.means), ubm, background, **PUBLISHED, learn_ubm_weight=learn)
        for learn in (False, True)
    )
    assert abs(fixed - ubm.means).max() > 0.05
    np.testing.assert_allclose(learned, ubm.means, atol=2e-3)


def test_the_identity_projects_onto_a_speaker_who_has_it(ubm, transforms):
    transforms[3] = np.eye(4, 5, 1)
    space = kemllr.kernel_pca(transforms, ubm, 0.3, 6)
    np.testing.assert_allclose(space.identity, space.coordinates[3], atol=1e-9)


def test_speakers_with_little_speech_are_left_out(ubm, transforms):
    background = list(map(plenty, extended(ubm.means) @ transforms.mT))
    brief, seen = Statistics(np.ones(40), np.ones((40, 4))), background[0]
    np.testing.assert_array_equal(
        enroll("ev", seen, ubm, [*background, brief], fewest_frames=41),
        enroll("ev", seen, ubm, background),
    )
    with pytest.raises(UserError, match=r"lower --fewest-frames in ev\.conf"):
        enroll("ev", seen, ubm, [seen, brief], fewest_frames=41)


def test_a_narrow_kernel_gives_means_or_a_refusal(ubm, transforms, random):
    seen = statistics(frames_of(ubm, random.normal(0.3, 1, (200, 4))), ubm)
    background = list(map(plenty, extended(ubm.means) @ transforms.mT))
    assert np.isfinite(enroll("kemllr", seen, ubm, background, beta=10, prior=0)).all()
    background = list(map(plenty, 20 * extended(ubm.means) @ transforms.mT))
    with pytest.raises(UserError, match=r"--beta=10 in kemllr\.conf"):
        enroll("kemllr", seen, ubm, background, beta=10)
