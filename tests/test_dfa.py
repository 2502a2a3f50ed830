import numpy as np
import pytest

from dfasv.maths import dfa
from dfasv.maths.eigenspace import principal_directions
from dfasv.maths.gmm import Gmm
from helpers import frames_of, naive_score, random_gmm


@pytest.fixture
def problem(random):
    ubm = random_gmm(random)
    target = ubm.means + 0.4
    features = random.normal(size=(8, 40, 4)) + np.repeat([-0.1, 0.9], [3, 5])[:, None, None]
    samples = frames_of(ubm, features.reshape(-1, 4)).cut(40)
    return dfa.Problem(ubm, target, ubm.means.copy(), samples, np.arange(8) >= 3, dfa.DfaOptions())


def parameters(kind, means):
    space = principal_directions(np.random.default_rng(1).normal(size=(9, 12, 4)), 5)
    return {"lr": dfa.Regression(means), "e": dfa.Eigenvoices(means, space), "all": dfa.AllMeans()}[
        kind
    ]


def test_the_worked_example():
    ubm, target = Gmm(np.ones(1), np.zeros((1, 1)), np.ones((1, 1))), np.ones((1, 1))
    problem = dfa.Problem(
        ubm,
        target,
        ubm.means,
        frames_of(ubm, np.full((9, 1), 1.5)),
        np.array([True]),
        dfa.DfaOptions(),
    )
    loss, means = dfa.Loss(problem, dfa.squared_error(3, 0.01)), [target, ubm.means]
    value, d = loss.at([loss.scores(model) for model in means])
    assert [value, *d] == pytest.approx([2.910897, 1], rel=1e-5)
    gradients = [dfa.Regression(means[j]).gradient(loss.gradient(j, means[j], d)) for j in (0, 1)]
    np.testing.assert_allclose(gradients, [[[2.9403, 2.9403]], [[-8.8209, 0]]], rtol=1e-5)


@pytest.mark.parametrize("kind", ["lr", "e", "all"])
@pytest.mark.parametrize("j", [0, 1])
@pytest.mark.parametrize("simplified", [False, True])
def test_gradients_match_finite_differences(problem, random, kind, j, simplified):
    means = [problem.target, problem.anti + 0.05]
    free, samples = parameters(kind, means[j]), problem.samples

    def naive_loss(step):
        moved = [m + free.change(step) * (i == j) for i, m in enumerate(means)]
        ratios = np.array(
            [
                np.subtract(
                    *(
                        naive_score(problem.ubm, m, samples.rows[a:b, :4], samples.index[a:b])
                        for m in moved
                    )
                )
                for a, b in samples.bounds
            ]
        )
        d = np.where(problem.negative, ratios, -ratios) - 0.01
        s = 1 / (1 + np.exp(-4 * d)) if kind == "all" else 3 * np.maximum(d, 0) ** 2
        return 0.1 * s[:3].mean() * (not simplified) + 0.99 * s[3:].mean()

    loss = dfa.Loss(
        problem, dfa.sigmoid(4, 0.01) if kind == "all" else dfa.squared_error(3, 0.01), simplified
    )
    gradient = free.gradient(
        loss.gradient(j, means[j], loss.at([loss.scores(m) for m in means])[1])
    )
    step = 1e-5 * random.normal(size=gradient.shape)
    assert np.vdot(gradient, step) == pytest.approx(
        (naive_loss(step) - naive_loss(-step)) / 2, rel=2e-3
    )


def test_the_residual_completes_the_eigenvoices(problem):
    speakers = np.random.default_rng(1).normal(size=(9, 12, 4))
    free = parameters("e", problem.target)
    basis = np.vstack([free.basis, free.residual])
    np.testing.assert_allclose(basis @ basis.T, np.eye(6), atol=1e-9)
    offset = problem.target - speakers.mean(0)
    np.testing.assert_allclose(free.change(free.gradient(offset)), offset, atol=1e-9)
    svd = np.linalg.svd((speakers - speakers.mean(0)).reshape(9, -1))[2][:5]
    np.testing.assert_allclose(abs(free.basis @ svd.T), np.eye(5), atol=1e-9)


@pytest.mark.parametrize("kind", ["lr", "e"])
def test_the_loss_falls_and_the_simplified_form_keeps_the_target(problem, kind):
    full = dfa.feedback(problem, parameters(kind, problem.target), parameters(kind, problem.anti))
    assert len(full.history) > 1 and (np.diff([row[0] for row in full.history]) < 0).all()
    simplified = dfa.feedback(problem, None, parameters(kind, problem.anti))
    assert simplified.target is problem.target
    assert simplified.history[0][1:] == (0, 5)
    assert simplified.history[-1][0] < simplified.history[0][0] * (1e-4 if kind == "lr" else 1)
