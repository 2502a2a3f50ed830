"""Trials of every length and band, cut from a corpus's own, to calibrate the verifier on."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dfasv.evaluation.measuring import Key
from dfasv.formats.datadir import POOLED, DataDir
from dfasv.maths import decisions
from dfasv.maths.bandwidth import is_narrow
from dfasv.maths.calibration import CalibrationOptions
from dfasv.maths.decisions import DecisionsOptions, Qualities
from dfasv.pipeline.built import Built
from dfasv.pipeline.experiment import Condition, Experiment
from dfasv.pipeline.history import History
from dfasv.pipeline.shards import Shard, audio_of, by_speaker, read_items
from dfasv.systems.calibration import Calibration
from dfasv.systems.copies import degraded
from dfasv.systems.front_end import speech_seconds
from dfasv.systems.recordings import NARROW_RATE, Audio
from dfasv.systems.system import System

ENROLL_SECONDS, TEST_SECONDS = (1.5, 180), (1.5, 25)  # of audio
LEAST_SPEECH = 0.8  # seconds; a cut with less is dropped, as the verifier would refuse it
LEAST_SHARE = 0.1  # of the trials, for a band to count as covered
FEWEST_TARGETS = 50  # trials; with fewer, the terms for length and band would only fit noise
NO_TRIALS = np.empty(
    0,
    [("score", "f8"), ("is_target", "?"), ("person", "i4")]
    + [("enroll_seconds", "f8"), ("test_seconds", "f8")]
    + [("enroll_is_narrow", "?"), ("test_is_narrow", "?")],
)


class Block(NamedTuple):
    """Some models of one gender, and some of their own tests."""

    number: int
    gender: str
    models: list[Shard]
    tests: Shard
    people: np.ndarray  # (models,) who each is
    labels: np.ndarray  # (models, tests) 1, 0, or NaN for one person's speech that is no trial


class Cut(NamedTuple):
    owner: int  # the number of its model or test
    recordings: list[Audio]
    seconds: float  # of speech
    is_narrow: bool
    is_filtered: bool  # a narrow copy, which only a system that hears the wide band needs


def plan(key: Key, condition: Condition, options: DecisionsOptions) -> list[Block]:
    """The models are of as many people as there are. There are no blocks without labels."""
    trials, random = key.trials, np.random.default_rng(options.seed)
    if not trials.measurable:
        return []
    model_person, test_person = np.empty(len(trials.models), int), np.empty(len(trials.tests), int)
    model_person[trials.model], test_person[trials.test] = key.speakers
    own_tests, models_of = defaultdict(list), defaultdict(list)
    for model, test in zip(
        trials.model[trials.is_target], trials.test[trials.is_target], strict=True
    ):
        own_tests[model].append(test)
    for model in random.permutation(list(own_tests)):
        models_of[model_person[model]].append(model)
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*models_of.values()))
    chosen = [model for model in in_turn if model is not None][: options.num_models]

    genders, by_gender = DataDir(condition.enroll.data).genders, defaultdict(list)
    for model in chosen:
        by_gender[genders.get(trials.models[model], POOLED)].append(model)
    enrollments, items = by_speaker(condition.enroll.data), read_items(condition.test.data)
    blocks: list[Block] = []
    for gender, own in sorted(by_gender.items()):
        for models in np.array_split(own, max(1, round(len(own) / options.models_per_job))):
            drawn = (random.permutation(own_tests[m])[: options.tests_per_model] for m in models)
            tests = np.unique(np.concatenate(list(drawn)))
            labels = np.where(model_person[models, None] == test_person[tests], np.nan, 0)
            labels[np.array([np.isin(tests, own_tests[model]) for model in models])] = 1
            speech = [enrollments[trials.models[model]] for model in models]
            tested = [(trials.tests[test], items[trials.tests[test]]) for test in tests]
            blocks.append(Block(len(blocks), gender, speech, tested, model_person[models], labels))
    return blocks


def stretch(
    recordings: Sequence[Audio], seconds: float, random: np.random.Generator
) -> list[Audio]:
    """So much audio, from a random recording on. The last recording is cut at a random place."""
    first, taken = int(random.integers(len(recordings))), list[Audio]()
    for audio in [*recordings[first:], *recordings[:first]]:
        if audio.seconds > seconds:
            length = round(seconds * audio.rate)
            start = random.integers(len(audio.samples) - length + 1)
            return [*taken, Audio(audio.samples[start : start + length], audio.rate)]
        taken.append(audio)
        seconds -= audio.seconds
        if seconds < 0.5:
            break
    return taken


def _cuts(
    owner: int,
    utterances: Shard,
    span: tuple[float, float],
    count: int,
    random: np.random.Generator,
) -> Iterator[Cut]:
    """Their lengths are spread evenly in log seconds. The longest is often all that there is."""
    recordings = [audio for _, audio in audio_of(utterances) if isinstance(audio, Audio)]
    if not recordings:
        return
    longest = np.clip(1.5 * sum(audio.seconds for audio in recordings), *span)
    narrow = is_narrow(recordings[0].samples, recordings[0].rate)
    for stratum in range(count):
        share = (stratum + random.random()) / count
        cut = stretch(recordings, span[0] * (longest / span[0]) ** share, random)
        seconds, by_telephone = speech_seconds(cut), random.random() < 0.5
        if seconds < LEAST_SPEECH:
            continue
        yield Cut(owner, cut, seconds, narrow, is_filtered=False)
        if not narrow:
            filtered = [degraded(a, "telephone", None) if by_telephone else a for a in cut]
            filtered = [audio.at(NARROW_RATE) for audio in filtered]
            yield Cut(owner, filtered, speech_seconds(filtered), is_narrow=True, is_filtered=True)


def _score(system: System, block: Block, enrollments: list[Cut], tests: list[Cut]) -> np.ndarray:
    if not system.wide_band:
        enrollments, tests = (
            [cut._replace(is_narrow=True) for cut in cuts if not cut.is_filtered]
            for cuts in (enrollments, tests)
        )
    if not enrollments or not tests:
        return NO_TRIALS
    gender, scored = block.gender, np.empty((len(enrollments), len(tests)), NO_TRIALS.dtype)
    models = [
        system.enroll(system.represent_enrollment(c.recordings, gender), gender)
        for c in enrollments
    ]
    speech = system.side_by_side([system.represent(cut.recordings, gender) for cut in tests])
    scored["score"] = system.score(models, speech, gender)
    owners = np.array([cut.owner for cut in enrollments])
    labels = block.labels[owners[:, None], [cut.owner for cut in tests]]
    scored["is_target"], scored["person"] = labels == 1, block.people[owners, None]
    scored["enroll_seconds"] = [[cut.seconds] for cut in enrollments]
    scored["enroll_is_narrow"] = [[cut.is_narrow] for cut in enrollments]
    scored["test_seconds"] = [cut.seconds for cut in tests]
    scored["test_is_narrow"] = [cut.is_narrow for cut in tests]
    return scored[~np.isnan(labels)]


def score_block(
    experiment: Experiment, names: Sequence[str], block: Block, options: DecisionsOptions
) -> dict[str, np.ndarray]:
    """Each system's trials, as records like NO_TRIALS. The audio is read once for all."""
    random = np.random.default_rng([options.seed, block.number])
    enrollments, tests = list[Cut](), list[Cut]()
    for owner, utterances in enumerate(block.models):
        enrollments += _cuts(owner, utterances, ENROLL_SECONDS, options.cuts, random)
    for owner, test in enumerate(block.tests):
        tests += _cuts(owner, [test], TEST_SECONDS, 1, random)
    history, scored = History(experiment), dict.fromkeys(names, NO_TRIALS)
    for name in names:
        built = Built(history, next(history.versions(experiment.scores(name))))
        if built.takes_audio:
            scored[name] = _score(built.system, block, enrollments, tests)
    return scored


def calibrate(scored: np.ndarray, options: CalibrationOptions) -> Calibration | None:
    is_target = scored["is_target"]
    if min(is_target.sum(), (~is_target).sum()) < FEWEST_TARGETS:
        return None
    qualities = Qualities(*(scored[name] for name in Qualities._fields))
    narrow_sides = [scored["enroll_is_narrow"], scored["test_is_narrow"]]
    return Calibration(
        speakers=len(np.unique(scored["person"])),
        covers_wide=bool(np.mean(~np.any(narrow_sides, axis=0)) > LEAST_SHARE),
        covers_narrow=bool(np.mean(np.all(narrow_sides, axis=0)) > LEAST_SHARE),
        decider=decisions.fit(scored["score"], is_target, qualities, options),
    )
