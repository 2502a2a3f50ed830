"""Discriminative feedback adaptation (Chao, Tsai and Wang). Equation numbers are the paper's.

Every variant is the same gradient with respect to the means, passed through a linear map.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from dfasv.maths.eigenspace import Eigenspace
from dfasv.maths.enrollment import extended
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Frames, linear_form, score, statistics
from dfasv.settings import Options, setting

TARGET, ANTI = 0, 1  # the paper's j
MOST_HALVINGS = 20
RIDGE = 0.2  # in `levelling`, as a share of a segment's squared gradient


@dataclass(frozen=True)
class DfaOptions(Options):
    conf = "dfa"
    a: float = setting(3.0, "the scale of the squared error, Eq. 5", least=1e-6)
    b: float = setting(0.01, "its tolerance")
    x0: float = setting(0.1, "the weight of false rejections, Eq. 2", least=0)
    x1: float = setting(0.99, "the weight of false acceptances", least=0)
    segments_per_speaker: int = setting(3, "J, the negatives from each cohort speaker", least=1)
    hardest: bool = setting(True, "take the J that the target's model likes best; else a spread")
    segment_seconds: float = setting(3.0, "of speech in a training sample", least=0.1)
    max_iters: int = setting(20, "the cap on iterations", least=0)
    tolerance: float = setting(1e-3, "stop when no sample's d exceeds b by this much", least=0)
    restraint_seconds: float = setting(
        15.0, "T s of enrollment keep (T / (T + this))² of the move; 0 keeps all", least=0
    )
    least_seconds: float = setting(
        10.0, "of enrollment; with less, the restraint keeps none of the move", least=0
    )
    longest_move: float = setting(
        0.5, "as a share of the model's distance from the UBM; 0 for no limit", least=0
    )
    standardize: bool = setting(True, "adapters see features of zero mean and unit variance")
    held_out: bool = setting(False, "score each half of the positives on the other half's model")


@dataclass(frozen=True)
class MveOptions(Options):
    conf = "mve"
    slope: float = setting(10.0, "of the sigmoid", least=1e-3)
    first_step: float = setting(0.5, "a step aims to remove this share of the loss", least=1e-4)
    iterations: int = setting(5, "the loss never reaches zero, so stop after these", least=0)


@dataclass(frozen=True)
class Problem:
    """What an adapter gets for one target speaker."""

    ubm: Gmm
    target: np.ndarray  # (G, D) the enrolled means, λ0
    anti: np.ndarray  # (G, D) the anti-model's, λ1: at first the UBM's
    samples: Frames  # the speaker's own segments, then the cohort's
    negative: np.ndarray  # (segments,) true for the cohort's
    options: DfaOptions
    # Given a number, this returns at most so many segments, spread over all the cohort's speech.
    impostors: Callable[[int], Frames] | None = None


class Adapted(NamedTuple):
    target: np.ndarray
    anti: np.ndarray
    history: Sequence[tuple[float, int, int]] = ()  # loss, mis-verified positives and negatives


class Parameters(Protocol):
    """A linear map from parameters to the change in a model's means, and its transpose."""

    def change(self, step: np.ndarray) -> np.ndarray: ...
    def gradient(self, of_means: np.ndarray) -> np.ndarray: ...


class Regression:
    """LR-MVSE, Eqs. 7-12: μ = W ξ, where ξ holds the means at the start."""

    def __init__(self, means: np.ndarray) -> None:
        self.xi = extended(means)

    def change(self, step: np.ndarray) -> np.ndarray:
        return self.xi @ step.T

    def gradient(self, of_means: np.ndarray) -> np.ndarray:
        return of_means.T @ self.xi


class Eigenvoices:
    """E-MVSE, Eqs. 13-25: Z eigenvoices, and the model's own residual as direction Z + 1."""

    def __init__(self, means: np.ndarray, space: Eigenspace) -> None:
        self.shape = means.shape
        self.basis = space.directions.reshape(-1, means.size)
        offset = (means - space.centre).ravel().astype(self.basis.dtype)
        residual = offset - (self.basis @ offset) @ self.basis  # Eqs. 14-17
        length = np.linalg.norm(residual)
        if length > 1e-4 * np.linalg.norm(offset):
            self.residual = residual / length
        else:  # The model lies in the eigenspace, and what is left is rounding.
            self.residual = np.zeros_like(offset)

    def change(self, step: np.ndarray) -> np.ndarray:
        return (step[:-1] @ self.basis + step[-1] * self.residual).reshape(self.shape)

    def gradient(self, of_means: np.ndarray) -> np.ndarray:
        flat = of_means.ravel().astype(self.basis.dtype)
        return np.append(self.basis @ flat, self.residual @ flat)


class AllMeans:
    """Every mean is a parameter, as in conventional MVE."""

    def change(self, step: np.ndarray) -> np.ndarray:
        return step

    def gradient(self, of_means: np.ndarray) -> np.ndarray:
        return of_means


type Penalty = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # d -> s(d), s'(d)


def squared_error(a: float, b: float) -> Penalty:
    """Eq. 5."""

    def penalty(d: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        excess = np.maximum(d - b, 0)
        return a * excess**2, 2 * a * excess

    return penalty


def sigmoid(slope: float, b: float) -> Penalty:
    def penalty(d: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        s = 0.5 + 0.5 * np.tanh(0.5 * slope * (d - b))
        return s, slope * s * (1 - s)

    return penalty


class Loss:
    """Eqs. 2-4 on one problem's samples."""

    def __init__(self, problem: Problem, penalty: Penalty, negatives_only: bool = False) -> None:
        used = problem.negative if negatives_only else np.ones_like(problem.negative)
        self.ubm, self.penalty = problem.ubm, penalty
        self.samples, self.negative = problem.samples.take(used), problem.negative[used]
        self.sign = np.where(self.negative, 1.0, -1.0)
        class_size = np.where(self.negative, self.negative.sum(), (~self.negative).sum())
        self.weight = np.where(self.negative, problem.options.x1, problem.options.x0) / class_size

    def scores(self, means: np.ndarray) -> np.ndarray:
        return score(self.samples, linear_form(self.ubm, means))

    def at(self, scores: Sequence[np.ndarray]) -> tuple[float, np.ndarray]:
        """The loss, and each sample's mis-verification measure d."""
        d = self.sign * (scores[TARGET] - scores[ANTI])
        penalties, _ = self.penalty(d)
        return float(self.weight @ penalties), d

    def gradient(self, j: int, means: np.ndarray, d: np.ndarray) -> np.ndarray:
        """(G, D) ∂loss/∂μ_j. Samples that are verified correctly cost nothing."""
        _, slopes = self.penalty(d)
        pull = self.weight * slopes * self.sign / self.samples.lengths
        if j == ANTI:  # The anti-model's score is subtracted.
            pull = -pull
        active = pull != 0
        model = linear_form(self.ubm, means)
        weighted = statistics(self.samples.take(active), self.ubm, model, pull[active])
        return weighted.about(means) / self.ubm.variances


def feedback(
    problem: Problem,
    target: Parameters | None,
    anti: Parameters,
    mve: MveOptions | None = None,
) -> Adapted:
    """The DFA loop, Eqs. 8 and 19. Without `target` it is the simplified form, Eqs. 26-29."""
    options = problem.options
    if mve:
        penalty = sigmoid(mve.slope, options.b)
        reach = mve.first_step
        iterations = mve.iterations
    else:
        penalty = squared_error(options.a, options.b)
        # A step of 2·loss/‖gradient‖² would bring one sample's squared error exactly to zero.
        reach = 2.0
        iterations = options.max_iters
    loss = Loss(problem, penalty, negatives_only=target is None)
    free = {TARGET: target, ANTI: anti} if target else {ANTI: anti}
    means = [problem.target, problem.anti]
    scores = [loss.scores(model) for model in means]
    value, d = loss.at(scores)

    history = []
    for iteration in range(iterations + 1):
        wrong = d > options.b + options.tolerance
        history.append((value, int(wrong[~loss.negative].sum()), int(wrong[loss.negative].sum())))
        if iteration == iterations:
            break
        if not mve and not wrong.any():  # MVE goes on, as its sigmoid never reaches zero.
            break
        gradients = {j: free[j].gradient(loss.gradient(j, means[j], d)) for j in free}
        steepness = sum(float(np.vdot(g, g)) for g in gradients.values())
        if steepness == 0:
            break
        downhill = {j: -free[j].change(gradients[j]) for j in free}
        for halvings in range(MOST_HALVINGS):
            step = reach * value / steepness / 2**halvings
            moved = [means[j] + step * downhill[j] if j in free else means[j] for j in (0, 1)]
            rescored = [loss.scores(moved[j]) if j in free else scores[j] for j in (0, 1)]
            reached, _ = loss.at(rescored)
            if reached < value:
                break
        else:
            break  # No step lowers the loss.
        means, scores = moved, rescored
        value, d = loss.at(scores)
    return Adapted(means[TARGET], means[ANTI], history)


def levelling(segments: Frames, ubm: Gmm, target: np.ndarray) -> np.ndarray:
    """(G, D) a small move of the anti-model from the UBM that evens out these impostors' scores.

    Whatever makes one impostor segment score above another is no evidence for the target. The
    anti-model learns that part of the score by ridge regression, so that it cancels in Eq. 1.
    """
    deviation = np.sqrt(ubm.variances)
    # A row is the gradient of one segment's score in the means, counted in standard deviations.
    slopes = np.empty((len(segments.bounds), ubm.means.size), np.float32)
    for i, frames in enumerate(segments.lengths):
        seen = statistics(segments.take(np.array([i])), ubm)
        slopes[i] = (seen.about(ubm.means) / deviation).ravel() / frames
    scores = score(segments, linear_form(ubm, target))
    gram = slopes @ slopes.T
    ridge = RIDGE * gram.diagonal().mean() * np.eye(len(gram))
    weights = np.linalg.solve(gram + ridge, scores - scores.mean())
    return (weights.astype(np.float32) @ slopes).reshape(deviation.shape) * deviation
