"""LR-MVSE (section 3): a linear transform of the target's means, and one of the anti-model's."""

from dfasv.maths.dfa import Adapted, Problem, Regression, feedback


def adapt(problem: Problem) -> Adapted:
    return feedback(problem, target=Regression(problem.target), anti=Regression(problem.anti))
