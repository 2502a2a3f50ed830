"""I-vectors, back ends and DFA on vectors, against answers that are found another way."""

import subprocess

import kaldiio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

from dfasv.errors import UserError
from dfasv.maths.backends import Cosine, PldaOptions, enroll, train_plda, unit
from dfasv.maths.factors import FactorModel
from dfasv.maths.gmm import Gmm
from dfasv.maths.ivector import (
    IvectorOptions,
    ivectors,
    piece_statistics,
    train_ivectors,
    train_ubm,
)
from dfasv.maths.vector_dfa import FeedbackOptions, Samples, feedback, negatives, positives
from helpers import needs, write


def speakers_of(random, count, each):
    """Six dimensions, of which the first varies much within a speaker."""
    noise = np.array([4, 0.3, 0.3, 0.3, 0.3, 0.3])
    return [2 + random.normal(size=6) + noise * random.normal(size=(each, 6)) for _ in range(count)]


def scores_of(backend, enrolled, tests):
    models = np.array([enroll(backend, backend.prepare(own)) for own in enrolled])
    return models @ backend.tests(backend.prepare(tests)).T


def test_the_cosine_of_a_mean_of_unit_vectors():
    scores = scores_of(Cosine(), [np.array([[5.0, 0], [0, 0.1]])], np.array([[3.0, 4], [0, 0]]))
    np.testing.assert_allclose(scores, [[1.4 / np.sqrt(2), 0]])


@pytest.mark.parametrize("projection", ["wccn", "lda", "none"])
def test_plda_learns_to_ignore_what_varies_within_a_speaker(random, projection):
    plda = train_plda(speakers_of(random, 200, 5), PldaOptions(projection))
    new = speakers_of(random, 60, 2)
    enrolled, tests = [own[:1] for own in new], np.array([own[1] for own in new])
    found = [
        scores_of(b, enrolled, tests).argmax(axis=0) == np.arange(60) for b in (Cosine(), plda)
    ]
    assert found[1].mean() > found[0].mean() + 0.2


def test_plda_scores_are_ratios_of_gaussian_densities(random):
    plda, count = train_plda(speakers_of(random, 30, 4), PldaOptions()), 3
    own, test = np.split(plda.prepare(speakers_of(random, 1, count + 1)[0]), [count])
    mean = plda._transformed(unit(own.mean(axis=0))[None], np.array([count]))[0]
    pair = np.append(mean, plda.tests(test)[0, :6])
    apart = np.diag(np.append(plda.psi + 1 / count, plda.psi + 1))
    together = apart + np.kron([[0, 1], [1, 0]], np.diag(plda.psi))
    densities = [multivariate_normal(cov=cov).logpdf(pair) for cov in (together, apart)]
    assert plda.tests(test)[0] @ enroll(plda, own) == pytest.approx(densities[0] - densities[1])


@needs("ivector-plda-scoring")
@pytest.mark.parametrize("options", [PldaOptions(), PldaOptions("lda", 4)])
def test_kaldi_gives_the_same_plda_scores(tmp_path, random, options):
    """Kaldi does all from the raw vectors on: centring, projection, lengths, means and scores."""
    plda = train_plda(speakers_of(random, 30, 4), options)
    enrolled = [own[: n + 1] for n, own in enumerate(speakers_of(random, 3, 3))]
    tests = speakers_of(random, 1, 4)[0]

    def text(array):
        rows = "\n".join(" ".join(map(str, row)) for row in np.atleast_2d(array))
        return f" [ {rows} ]\n"

    write(tmp_path / "centre", text(plda.centre))
    write(tmp_path / "projection", text(plda.projection.T))
    write(
        tmp_path / "plda",
        f"<Plda>{text(plda.mean)}{text(plda.transform.T)}{text(plda.psi)}</Plda> ",
    )
    keys = [[f"s{n}-{i}" for i in range(n + 1)] for n in range(3)]
    write(tmp_path / "spk2utt", "".join(f"s{n} {' '.join(keys[n])}\n" for n in range(3)))
    write(tmp_path / "trials", "".join(f"s{n} t{i}\n" for n in range(3) for i in range(4)))
    vectors = dict(zip(sum(keys, []), np.concatenate(enrolled), strict=True))
    vectors |= {f"t{i}": test for i, test in enumerate(tests)}
    kaldiio.save_ark(str(tmp_path / "raw"), {k: v.astype("f4") for k, v in vectors.items()})
    script = """
        ivector-subtract-global-mean centre ark:raw ark:- | transform-vec projection ark:- ark:- |
          ivector-normalize-length --scaleup=false ark:- ark:prepared
        ivector-mean ark:spk2utt ark:prepared ark:means ark,t:counts
        ivector-normalize-length --scaleup=false ark:means ark:models
        ivector-plda-scoring --num-utts=ark:counts plda ark:models ark:prepared trials scores"""
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, check=True)
    theirs = np.loadtxt(tmp_path / "scores", usecols=2).reshape(3, 4)
    np.testing.assert_allclose(scores_of(plda, enrolled, tests), theirs, rtol=1e-4, atol=1e-4)


@given(st.integers(2, 8), st.integers(3, 5), st.sampled_from([1e-5, 1e4]))
def test_plda_needs_few_speakers_and_ignores_the_scale(count, each, scale):
    random = np.random.default_rng(count)
    background, [own, tests] = speakers_of(random, count, each), speakers_of(random, 2, 3)
    plain = scores_of(train_plda(background, PldaOptions()), [own], tests)
    scaled = train_plda([scale * vectors for vectors in background], PldaOptions())
    np.testing.assert_allclose(scores_of(scaled, [scale * own], scale * tests), plain, atol=1e-6)


def test_plda_refuses_what_the_background_cannot_teach(random):
    with pytest.raises(UserError, match="several utterances each"):
        train_plda(speakers_of(random, 30, 1), PldaOptions())
    with pytest.raises(UserError, match="at most 3 directions"):
        train_plda(speakers_of(random, 4, 5), PldaOptions("lda", 4))


def test_an_ivector_worked_by_hand():
    """Eight frames at 3, one Gaussian N(1, 4) and U = 0.5. At half weight n = 4 and the offset is
    4 (3 − 1)/2 = 4, so x = U·4 / (1 + n U²) = 1."""
    ubm = Gmm(np.ones(1), np.ones((1, 1)), np.full((1, 1), 4.0))
    model = FactorModel(np.full((1, 1, 1), 0.5, np.float32))
    for frames, expected in ((8, 1), (0, 0)):
        seen = piece_statistics(np.full((frames, 1), 3, "f4"), ubm, 0.5)
        assert ivectors(seen, model).item() == pytest.approx(expected)


def test_ivectors_find_the_factors_that_made_the_recordings(random):
    means, directions = 8 * random.normal(size=(4, 5)), 0.4 * random.normal(size=(4, 5, 2))
    factors = random.normal(size=(80, 2))
    pieces = [
        ((means + directions @ x)[random.integers(4, size=300)] + random.normal(size=(300, 5)))
        for x in factors
    ]
    ubm = train_ubm(np.concatenate(pieces[:60]), 4)
    seen = np.concatenate([piece_statistics(piece, ubm, 0.5) for piece in pieces])
    vectors = ivectors(seen, train_ivectors(seen[:60], IvectorOptions(num_gauss=4, ivector_dim=2)))
    found = np.column_stack([vectors[60:], np.ones(20)])
    unexplained = np.linalg.lstsq(found, factors[60:])[1]
    assert (unexplained < 0.03 * np.sum(factors[60:] ** 2, axis=0)).all()
    # The training vectors have their prior's covariance, as their posteriors are narrow.
    assert vectors[:60].T @ vectors[:60] / 60 == pytest.approx(np.eye(2), abs=0.06)
    with pytest.raises(UserError, match="too few for i-vectors of size 60"):
        train_ivectors(seen[:60], IvectorOptions(num_gauss=4, ivector_dim=60))


@given(st.integers(0, 20000))
def test_a_recordings_pieces_are_short_and_hold_every_frame(frames):
    ubm = Gmm(np.ones(1), np.zeros((1, 1)), np.ones((1, 1)))
    counts = piece_statistics(np.zeros((frames, 1)), ubm, 1)[:, 0]
    assert counts.sum() == pytest.approx(frames, rel=1e-4) and counts.max() < 1500.5


def test_positives_are_scored_on_a_model_that_has_not_seen_them():
    own = np.array([[1.0, 0], [1, 0], [0, 1]])
    copies = np.tile([0.6, 0.8], (3, 1, 1))
    half = np.sqrt(0.5)
    scores = np.array([half, 1.4 * half, half, 1.4 * half, 0, 0.6])
    np.testing.assert_allclose(positives(Cosine(), own, copies).errors, scores - 2 * half / 3)
    assert len(positives(Cosine(), own[:1], copies[:1, :0]).errors) == 0


def test_negatives_are_the_hardest_of_each_cohort_speaker():
    cohort = [np.array([[0.0, 1], [0.8, 0.6], [0.6, 0.8]]), np.array([[-1.0, 0]])]
    chosen = negatives(Cosine(), np.array([1.0, 0]), cohort, usual=0.1, each=2)
    np.testing.assert_allclose(chosen.errors, [0.7, 0.5, -1.1])


@given(st.integers(0, 1000), st.integers(0, 6), st.sampled_from([0.003, 0.3]))
def test_feedback_finds_the_minimum_that_scipy_finds(seed, count, stiffness):
    random = np.random.default_rng(seed)
    own, others = (
        Samples(unit(random.normal(size=(n, 5))), random.normal(size=n)) for n in (count, 9)
    )
    model = unit(random.normal(size=5))

    def loss(move):
        missed = np.minimum(own.errors + own.vectors @ move, 0) ** 2
        accepted = np.maximum(others.errors + others.vectors @ move, 0) ** 2
        return missed.sum() / max(count, 1) + accepted.mean() + stiffness * move @ move

    best = minimize(loss, np.zeros(5), tol=1e-9)
    adapted, history = feedback(model, own, others, FeedbackOptions(stiffness=stiffness))
    assert history[-1][0] == pytest.approx(best.fun, abs=1e-7)
    np.testing.assert_allclose(adapted, unit(model + best.x), atol=1e-3)
