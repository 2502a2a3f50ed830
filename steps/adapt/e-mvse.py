"""E-MVSE (section 4): both models move along Z eigenvoices and their own residuals."""

from dfasv.maths.dfa import Adapted, Eigenvoices, Problem, feedback
from dfasv.maths.eigenspace import Eigenspace


def adapt(problem: Problem, eigenvoices: Eigenspace) -> Adapted:
    return feedback(
        problem,
        target=Eigenvoices(problem.target, eigenvoices),
        anti=Eigenvoices(problem.anti, eigenvoices),
    )
