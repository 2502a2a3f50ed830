from dataclasses import replace
from inspect import signature
from runpy import run_path

import numpy as np
import pytest

from dfasv.maths import dfa
from dfasv.maths.adaptation import adapt_speaker, eigenvoices
from dfasv.maths.enrollment import map_means
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Frames, statistics
from helpers import ROOT, frames_of, random_gmm, score_pair

PAPER = dfa.DfaOptions(restraint_seconds=0, longest_move=0, standardize=False)
ADAPTERS = sorted(path.stem for path in (ROOT / "steps/adapt").glob("*.py"))
RATE = 10  # frames a second, so that a sample has 30


class World:
    """Speakers are shifts of the UBM. The impostors lie to one side of the target."""

    def __init__(self, scale=1.0):
        self.random, self.scale = np.random.default_rng(3), scale
        self.source = source = random_gmm(self.random)
        self.ubm = Gmm(source.weights, source.means * scale, source.variances * np.square(scale))
        self.speech = self.speak([0.5, 0.3, 0, 0], 600)
        self.cohort = [self.impostor(240) for _ in range(10)]

    def speak(self, shift, frames):
        source = self.source
        chosen = self.random.choice(len(source.weights), frames, p=source.weights)
        features = self.random.normal(source.means[chosen], np.sqrt(source.variances[chosen]))
        return frames_of(self.ubm, (features + shift) * self.scale)

    def impostor(self, frames):
        return self.speak(self.random.normal([0.35, 0, 0.4, 0], 0.1), frames)

    def enroll(self, speech):
        return map_means(statistics(speech, self.ubm), self.ubm.means, 16)

    def adapt(self, adapter, options, **more):
        means = self.enroll(self.speech)
        return adapt_speaker(
            adapter, self.ubm, self.speech, means, self.cohort, options, RATE, **more
        )

    def built_in(self, name, options):
        adapt, extra = run_path(str(ROOT / f"steps/adapt/{name}.py"))["adapt"], []
        if "eigenvoices" in signature(adapt).parameters:
            speakers = np.array([self.enroll(other) for other in self.cohort])
            extra = [eigenvoices(speakers, self.ubm, options).first(4)]
        if name == "mve":
            extra = [dfa.MveOptions()]
        return self.adapt(lambda problem: adapt(problem, *extra), options)


@pytest.mark.parametrize("name", ADAPTERS)
def test_dfa_lowers_the_cost_on_held_out_speech(name):
    world = World()
    adapted = world.built_in(name, dfa.DfaOptions())
    own = world.speak([0.5, 0.3, 0, 0], 30_000).cut(100)
    others = Frames.join([world.impostor(100) for _ in range(300)])

    def cost(*pair):
        true, false = (score_pair(tests, world.ubm, *pair) for tests in (own, others))
        return min(0.1 * np.mean(true < t) + 0.99 * np.mean(false >= t) for t in true)

    assert cost(*adapted[:2]) < 0.95 * cost(world.enroll(world.speech), world.ubm.means)


@pytest.mark.parametrize("name", ADAPTERS)
@pytest.mark.parametrize("scale", [np.array([1, 10, 1, 1]), 1e-5])
def test_the_scale_of_the_features_changes_nothing(name, scale):
    plain, scaled = (World(s).built_in(name, dfa.DfaOptions()) for s in (1.0, scale))
    assert abs(plain.anti - World().ubm.means).max() > 0.01
    np.testing.assert_allclose(np.array(scaled[:2]) / scale, plain[:2], atol=1e-3)


@pytest.mark.parametrize(("frames", "share"), [(90, 0), (100, 4 / 25), (150, 1 / 4), (450, 9 / 16)])
def test_less_speech_keeps_less_of_the_move(frames, share):
    world = World()
    world.speech = world.speak(0.5, frames)

    def in_place(problem):
        problem.target[:] += 0.01
        problem.anti[:] -= 0.02
        return problem.target, problem.anti

    starts = [world.enroll(world.speech), world.ubm.means.copy()]
    for options, kept in ((dfa.DfaOptions(standardize=False), share), (PAPER, 1)):
        moves = np.subtract(world.adapt(in_place, options)[:2], starts)
        np.testing.assert_allclose(moves[0], 0.01 * kept)
        np.testing.assert_allclose(moves[1], -0.02 * kept)


def test_a_wild_move_is_cut_to_half_the_models_distance_from_the_ubm():
    world = World()

    def runaway(problem):
        return problem.target + 100 * (problem.target - problem.anti), problem.anti

    adapted = world.adapt(runaway, dfa.DfaOptions(restraint_seconds=0))
    offset = world.enroll(world.speech) - world.ubm.means
    np.testing.assert_allclose(adapted.target, world.ubm.means + 1.5 * offset, atol=1e-9)
    assert (adapted.anti == world.ubm.means).all()


@pytest.mark.parametrize(("most", "negatives"), [(0, 30), (7, 7), (99, 30)])
def test_the_samples_come_from_the_closest_speakers(most, negatives):
    world, seen = World(), []
    world.adapt(lambda p: seen.append(p) or (p.target, p.anti), PAPER, most_negatives=most)
    [problem] = seen
    assert problem.negative.tolist() == [False] * 20 + [True] * negatives
    firsts = problem.samples.rows[problem.samples.bounds[20:, 0], 0]
    for i, value in enumerate(firsts):
        assert value in world.cohort[i // 3].rows[:, 0]


def test_held_out_positives_did_not_make_the_model():
    world, made, seen = World(), [], []

    def reenroll(speech):
        made.append(speech)
        return world.enroll(speech)

    options = replace(PAPER, held_out=True)
    world.adapt(lambda p: seen.append(p) or (p.target, p.anti), options, reenroll=reenroll)
    assert len(seen) == 2
    for speech, problem in zip(made, seen, strict=True):
        positives = Frames.join([problem.samples.take(~problem.negative)])
        assert len(positives.rows) == len(speech.rows) == 300
        assert not np.isin(positives.rows[:, 0], speech.rows[:, 0]).any()
        np.testing.assert_allclose(problem.target, world.enroll(speech))
