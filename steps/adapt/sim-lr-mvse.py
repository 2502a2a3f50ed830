"""Simplified LR-MVSE (section 5): only the anti-model learns, and only from the cohort."""

from dfasv.maths.dfa import Adapted, Problem, Regression, feedback


def adapt(problem: Problem) -> Adapted:
    return feedback(problem, target=None, anti=Regression(problem.anti))
