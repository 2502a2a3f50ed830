"""Simplified E-MVSE (section 5): only the anti-model learns, and only from the cohort."""

from dfasv.maths.dfa import Adapted, Eigenvoices, Problem, feedback
from dfasv.maths.eigenspace import Eigenspace


def adapt(problem: Problem, eigenvoices: Eigenspace) -> Adapted:
    return feedback(problem, target=None, anti=Eigenvoices(problem.anti, eigenvoices))
