#!/bin/sh
""":"
exec "$(dirname -- "$0")/../utils/python.sh" "$0" "$@"

Does the verifier give the false accepts that were asked for, at every length and in both bands?

It takes a model and a wide-band data/NAME of speakers that the model has never seen. Enrollments
and tests are cut to each length, and judged as `dfasv verify` would judge them. The narrow band
is the same audio at 8 kHz, and the telephone band has the `telephone` condition's filter and codec.
Each cell is measured for a speaker who is enrolled alone, and for one among colleagues.
"""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from dfasv.commands import Parser, listed, run
from dfasv.errors import UserError
from dfasv.evaluation.measuring import Key
from dfasv.evaluation.varied_trials import (
    Block,
    alike_tests,
    plan,
    recordings_of,
    stretch,
)
from dfasv.maths.decisions import DecisionsOptions, Qualities
from dfasv.maths.evaluation import cllr
from dfasv.maths.metrics import Detection
from dfasv.pipeline.experiment import Experiment
from dfasv.pipeline.importing import existing
from dfasv.pipeline.jobs import Runner
from dfasv.systems.calibration import Calibration
from dfasv.systems.copies import degraded
from dfasv.systems.recordings import NARROW_RATE, Audio
from dfasv.verifying.engine import Voiceprint
from dfasv.verifying.hearing import Heard, clips_of, hear
from dfasv.verifying.voices import Voices

BANDS = ("wide", "narrow", "telephone")
TRIAL = np.dtype([("is_target", "?"), ("threshold", "f8"), ("alone", "f8"), ("among", "f8")])
Cell = tuple[str, float, str, float]  # the enrollment's band and seconds, and the test's


def versions(
    recordings: list[Audio], lengths: Sequence[float], random: np.random.Generator
) -> Iterator[tuple[str, float, Heard]]:
    """Each band and length that this audio allows."""
    for seconds in lengths:
        cut = stretch(recordings, seconds, random)
        if sum(audio.seconds for audio in cut) < 0.7 * seconds:
            continue
        narrow = [audio.at(NARROW_RATE) for audio in cut]
        telephone = [degraded(audio, "telephone", None) for audio in narrow]
        for band, parts in zip(BANDS, (cut, narrow, telephone), strict=True):
            with suppress(UserError):  # it holds too little speech
                yield band, seconds, hear(clips_of([(a.samples, a.rate) for a in parts], None))


def tests_of(block: Block, lengths: Sequence[float]) -> Iterator[tuple[np.ndarray, tuple]]:
    """Each test's labels against the models, with its band, length and speech."""
    random = np.random.default_rng(1)
    for number, recordings in alike_tests(block):
        for seconds in lengths:
            count = round(sum(audio.seconds for audio in recordings) / seconds)
            for version in versions(recordings, [seconds] * min(count, 3), random):
                yield block.labels[:, number], version


class Attempt(NamedTuple):
    """One test, against all of a block's models of one band and length."""

    cell: Cell
    labels: np.ndarray  # 1, 0, or NaN for speech of the model's own session
    scores: np.ndarray
    qualities: Qualities


def score_block(block: Block, given: Namespace) -> list[Attempt]:
    engine, random = Voices(None, given.model).engine(), np.random.default_rng(0)
    voiceprints: list[Voiceprint] = []
    owners: list[int] = []
    rows_of = defaultdict(list)  # by band and length
    for owner, utterances in enumerate(block.models):
        for band, seconds, heard in versions(recordings_of(utterances), given.enroll, random):
            rows_of[band, seconds].append(len(owners))
            owners.append(owner)
            voiceprints.append(engine.voiceprint(heard))
    attempts = []
    for labels, (band, seconds, heard) in tests_of(block, given.test):
        scores = engine.scores(voiceprints, heard)
        for kind, rows in rows_of.items():
            qualities = engine.qualities([voiceprints[row] for row in rows], heard)
            own_labels = labels[np.take(owners, rows)]
            attempts.append(Attempt((*kind, band, seconds), own_labels, scores[rows], qualities))
    return attempts


def judge(attempt: Attempt, calibration: Calibration, given: Namespace) -> np.ndarray:
    _, labels, scores, qualities = attempt
    trials = np.empty(len(labels), TRIAL)
    trials["is_target"] = labels == 1
    trials["threshold"] = calibration.thresholds(given.false_accepts, qualities)
    trials["alone"] = calibration.ratios(scores, qualities)
    colleagues = range(min(given.colleagues, len(labels)))
    trials["among"] = calibration.ratios(scores, qualities, colleagues)
    return trials[~np.isnan(labels)]


def measures(trials: np.ndarray, column: str) -> list[str]:
    ratios, is_target = trials[column], trials["is_target"]
    accepted = ratios > trials["threshold"]
    return [
        f"{100 * accepted[~is_target].mean():.2f}",
        f"{100 * (1 - accepted[is_target].mean()):.1f}",
        f"{cllr(ratios, is_target):.3f}",
        f"{Detection(ratios, is_target).min_cllr():.3f}",
    ]


def main() -> None:
    parser = Parser(__doc__)
    parser.add_argument("model", help="a bundle, a network or gmm")
    parser.add_argument("data", type=existing, help="data/NAME")
    parser.add_argument("--enroll", type=listed(float), default=[3, 15, 120], help="seconds")
    parser.add_argument("--test", type=listed(float), default=[2, 6, 20], help="seconds")
    parser.add_argument("--false-accepts", type=float, default=0.01)
    parser.add_argument("--colleagues", type=int, default=10)
    parser.add_argument("--models", type=int, default=90, help="the most to enroll")
    parser.add_argument("--nj", type=int)
    given = parser.parse()
    condition = Experiment(given.data, given.data).main
    choice = DecisionsOptions(num_models=given.models, models_per_job=45, tests_per_model=10)
    blocks = plan(Key(condition), condition, choice)
    calibration = Voices(None, given.model).engine().require_calibration()
    cells = defaultdict(list)
    for attempts in Runner(given.nj, None).map(score_block, [(block, given) for block in blocks]):
        for attempt in attempts:
            cells[attempt.cell].append(judge(attempt, calibration, given))
    names = ("false_accepts", "misses", "cllr", "min_cllr")
    header = [f"{column}_{name}" for column in ("alone", "among") for name in names]
    print("enrollment", "seconds", "test", "seconds", "targets", "trials", *header, sep="\t")
    for cell in sorted(cells, key=itemgetter(0, 2, 1, 3)):  # by the bands, then the lengths
        trials = np.concatenate(cells[cell])
        counts = trials["is_target"].sum(), len(trials)
        if counts[0]:
            print(*cell, *counts, *measures(trials, "alone"), *measures(trials, "among"), sep="\t")


if __name__ == "__main__":
    run(main)
