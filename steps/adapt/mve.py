"""The paper's baseline, minimum verification error training: all means, under a sigmoid loss."""

from dfasv.maths.dfa import Adapted, AllMeans, MveOptions, Problem, feedback


def adapt(problem: Problem, options: MveOptions) -> Adapted:
    return feedback(problem, target=AllMeans(), anti=AllMeans(), mve=options)
