"""Beyond the paper: the anti-model learns from all the cohort's speech, and in three ways.

Simplified LR-MVSE and E-MVSE each remove the same errors with different noise, so their moves are
averaged. They learn only from mis-verified segments; the levelling move learns from the rest too.
"""

from dataclasses import replace

import numpy as np

from dfasv.maths.dfa import Adapted, Eigenvoices, Problem, Regression, feedback, levelling
from dfasv.maths.eigenspace import Eigenspace

MOST_SEGMENTS = 800  # The levelling move's time grows with the square of this.


def adapt(problem: Problem, eigenvoices: Eigenspace) -> Adapted:
    assert problem.impostors is not None
    segments = problem.impostors(MOST_SEGMENTS)
    problem = replace(problem, samples=segments, negative=np.ones(len(segments.bounds), bool))
    linear = feedback(problem, target=None, anti=Regression(problem.anti))
    eigen = feedback(problem, target=None, anti=Eigenvoices(problem.anti, eigenvoices))
    anti = (linear.anti + eigen.anti) / 2 + levelling(segments, problem.ubm, problem.target)
    return Adapted(problem.target, anti, linear.history)
