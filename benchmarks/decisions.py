#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Does the verifier give the false accepts that were asked for, at every length and in both bands?

It takes a model and a wide-band data/NAME of speakers that the model has never seen. Enrollments
and tests are cut to each length, and judged as `dfasv verify` would judge them. The telephone band
is the same audio through the `telephone` condition's filter and codec.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from dfasv.commands import Parser, listed, run
from dfasv.errors import UserError
from dfasv.evaluation.measuring import Key
from dfasv.evaluation.varied_trials import NO_TRIALS, Block, plan, stretch
from dfasv.maths.decisions import DecisionsOptions, Qualities
from dfasv.maths.evaluation import cllr
from dfasv.maths.metrics import Detection
from dfasv.pipeline.experiment import Experiment
from dfasv.pipeline.importing import existing
from dfasv.pipeline.jobs import Runner
from dfasv.pipeline.shards import Shard, audio_of
from dfasv.systems.calibration import Calibration
from dfasv.systems.copies import degraded
from dfasv.systems.recordings import NARROW_RATE, Audio
from dfasv.verifying.hearing import Heard, clips_of, hear
from dfasv.verifying.voices import Voices

BANDS = ("wide", "telephone")
Cell = tuple[str, float, str, float]  # the enrollment's band and seconds, and the test's


def recordings_of(utterances: Shard) -> list[Audio]:
    return [audio for _, audio in audio_of(utterances) if isinstance(audio, Audio)]


def versions(
    recordings: list[Audio], lengths: Sequence[float], random: np.random.Generator
) -> Iterator[tuple[str, float, Heard]]:
    """Each band and length that this audio allows."""
    for seconds in lengths:
        cut = stretch(recordings, seconds, random)
        if sum(audio.seconds for audio in cut) < 0.7 * seconds:
            continue
        narrow = [degraded(audio, "telephone", None).at(NARROW_RATE) for audio in cut]
        for band, parts in zip(BANDS, (cut, narrow), strict=True):
            with suppress(UserError):  # it holds too little speech
                yield band, seconds, hear(clips_of([(a.samples, a.rate) for a in parts], None))


def tests_of(block: Block, lengths: Sequence[float]) -> Iterator[tuple[np.ndarray, tuple]]:
    """Each test's labels against the models, with its band, length and speech.

    A long test joins utterances that have the same labels, and so are of one person.
    """
    random, alike = np.random.default_rng(1), defaultdict(list)
    for number, test in enumerate(block.tests):
        alike[block.labels[:, number].tobytes()] += recordings_of([test])
    for labels, recordings in alike.items():
        for seconds in lengths:
            count = round(sum(audio.seconds for audio in recordings) / seconds)
            for version in versions(recordings, [seconds] * min(count, 4), random):
                yield np.frombuffer(labels), version


def score_block(
    model: str, block: Block, enroll_lengths: Sequence[float], test_lengths: Sequence[float]
) -> dict[Cell, np.ndarray]:
    engine, random = Voices(None, model).engine(), np.random.default_rng(0)
    owners, kinds, voiceprints = [], [], []
    for owner, utterances in enumerate(block.models):
        for band, seconds, heard in versions(recordings_of(utterances), enroll_lengths, random):
            owners.append(owner)
            kinds.append((band, seconds))
            voiceprints.append(engine.voiceprint(heard))
    cells = defaultdict(list)
    for labels, (band, seconds, heard) in tests_of(block, test_lengths):
        scores = engine.scores(voiceprints, heard)
        for owner, kind, own, score in zip(owners, kinds, voiceprints, scores, strict=True):
            if not np.isnan(labels[owner]):
                qualities = own.seconds, heard.seconds, own.is_narrow, engine.is_narrow(heard)
                cells[*kind, band, seconds].append((score, labels[owner], owner, *qualities))
    return {cell: np.array(rows, NO_TRIALS.dtype) for cell, rows in cells.items()}


def measures(trials: np.ndarray, calibration: Calibration, rate: float) -> str:
    qualities, is_target = Qualities(*(trials[n] for n in Qualities._fields)), trials["is_target"]
    ratios = calibration.ratios(trials["score"], qualities)
    accepted = ratios > calibration.thresholds(rate, qualities)
    bits, least = cllr(ratios, is_target), Detection(ratios, is_target).min_cllr()
    errors = 100 * accepted[~is_target].mean(), 100 * (1 - accepted[is_target].mean())
    counts = is_target.sum(), (~is_target).sum()
    return "{:.2f}\t{:.1f}\t{:.3f}\t{:.3f}\t{}\t{}".format(*errors, bits, least, *counts)


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument("model", help="a bundle, a network or gmm")
    parser.add_argument("data", type=existing, help="data/NAME")
    parser.add_argument("--enroll", type=listed(float), default=[3, 15, 120], help="seconds")
    parser.add_argument("--test", type=listed(float), default=[2, 6, 20], help="seconds")
    parser.add_argument("--false-accepts", type=float, default=0.01)
    parser.add_argument("--save", type=Path, help="keep each cell's trials in this .npz file")
    parser.add_argument("--nj", type=int)
    given = parser.parse()
    condition = Experiment(given.data, given.data).main
    choice = DecisionsOptions(num_models=90, models_per_job=45, tests_per_model=10)
    blocks = plan(Key(condition), condition, choice)
    jobs = [(given.model, block, given.enroll, given.test) for block in blocks]
    results = Runner(given.nj, None).map(score_block, jobs)
    cells = {
        cell: np.concatenate([result[cell] for result in results if cell in result])
        for cell in sorted(set(itertools.chain(*results)), key=lambda c: (c[0], c[2], c[1], c[3]))
    }
    if given.save:
        np.savez(given.save, **{" ".join(map(str, c)): cells[c] for c in cells})  # type: ignore
    calibration = Voices(None, given.model).engine().require_calibration()
    header = "enrollment s test s false_accepts_% misses_% cllr min_cllr targets impostors"
    print(*header.split(), sep="\t")
    for cell, trials in cells.items():
        print(*cell, measures(trials, calibration, given.false_accepts), sep="\t")


if __name__ == "__main__":
    run(main)
