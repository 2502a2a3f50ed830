"""Adapt one speaker: choose the samples, call the adapter, and restrain the move that it makes."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from dfasv.maths.cohort import negative_samples
from dfasv.maths.dfa import Adapted, DfaOptions, Problem
from dfasv.maths.eigenspace import Eigenspace, principal_directions
from dfasv.maths.gmm import Gmm
from dfasv.maths.scoring import Frames, linear_form
from dfasv.maths.units import Units


def adapt_speaker(
    adapter: Callable[[Problem], Adapted],
    ubm: Gmm,
    speech: Frames,
    means: np.ndarray,
    cohort: Sequence[Frames],
    options: DfaOptions,
    frames_per_second: float,
    most_negatives: int = 0,
    reenroll: Callable[[Frames], np.ndarray] | None = None,
) -> Adapted:
    """The target and anti-model of the speaker whose `speech` gave these `means`.

    `cohort` holds each background speaker's speech, closest first. `most_negatives` keeps only
    that many samples, from the closest speakers; 0 keeps all. `reenroll` gives the enrollment
    method's means for other speech, and is needed for held-out positives.
    """
    units = Units.of(ubm, options.standardize)
    length = max(1, round(options.segment_seconds * frames_per_second))
    each = options.segments_per_speaker
    if most_negatives:
        cohort = cohort[: math.ceil(most_negatives / each)]
    model = linear_form(ubm, means)
    negatives = Frames.join(negative_samples(cohort, model, length, each, options.hardest))
    if most_negatives:
        negatives = negatives.take(np.arange(min(len(negatives.bounds), most_negatives)))

    def impostors(most: int) -> Frames:
        from_each = max(1, most // len(cohort))
        return units.frames(Frames.join([other.cut(length, from_each) for other in cohort[:most]]))

    def move(start: np.ndarray, positives: Frames) -> Adapted:
        """How far the adapter moves a model from `start`, and its anti-model from the UBM."""
        samples = units.frames(Frames.join([positives, negatives]))
        negative = np.arange(len(samples.bounds)) >= len(positives.bounds)
        target, anti = units.means(start), units.means(ubm.means)
        # The adapter gets copies, which it is free to overwrite.
        problem = Problem(
            units.gmm(ubm), target.copy(), anti.copy(), samples, negative, options, impostors
        )
        moved = Adapted(*adapter(problem))
        return Adapted(
            (moved.target - target) * units.scale, (moved.anti - anti) * units.scale, moved.history
        )

    positives = speech.cut(length)
    if options.held_out and len(positives.bounds) > 1:
        if reenroll is None:
            raise ValueError("held-out positives need `reenroll`")
        halves = np.array_split(np.arange(len(positives.bounds)), 2)
        first, second = positives.take(halves[0]), positives.take(halves[1])
        moves = [
            move(reenroll(Frames.join([seen]).whole()), unseen)
            for seen, unseen in ((first, second), (second, first))
        ]
    else:
        moves = [move(means, positives)]
    target_move = np.mean([one.target for one in moves], axis=0)
    anti_move = np.mean([one.anti for one in moves], axis=0)

    share = trusted_share(len(speech.rows) / frames_per_second, options)
    if options.longest_move:
        allowed = options.longest_move * _length(means - ubm.means, ubm)
        made = math.hypot(_length(target_move, ubm), _length(anti_move, ubm))
        if made > allowed:
            share *= allowed / made
    return Adapted(means + share * target_move, ubm.means + share * anti_move, moves[0].history)


def trusted_share(seconds: float, options: DfaOptions) -> float:
    """The share of an adapter's move that is kept, after this many seconds of enrollment speech.

    A model made from little speech describes the words as much as the voice. Its hardest negatives
    then merely say similar words, and moving away from them adds noise to every score. The part of
    a model that is voice grows like T / (T + T0). It counts twice, because the model both chooses
    the negatives and measures their errors. On the shortest speech, even that share is noise.
    """
    if not options.restraint_seconds:
        return 1.0
    if seconds < options.least_seconds:
        return 0.0
    return (seconds / (seconds + options.restraint_seconds)) ** 2


def eigenvoices(speakers: np.ndarray, ubm: Gmm, options: DfaOptions) -> Eigenspace:
    """Eq. 13 from the background speakers' (S, G, D) means, in the units that adapters work in."""
    units = Units.of(ubm, options.standardize)
    units = Units(units.centre.astype(speakers.dtype), units.scale.astype(speakers.dtype))
    return principal_directions(units.means(speakers))


def _length(change: np.ndarray, ubm: Gmm) -> float:
    """The size of a change in the means, in standard deviations, averaged over the Gaussians."""
    return math.sqrt(ubm.weights @ (change**2 / ubm.variances).sum(axis=1))
