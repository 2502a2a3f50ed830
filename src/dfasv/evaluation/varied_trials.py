"""Trials of every length and band, cut from a corpus's own, to calibrate the verifier on."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dfasv.evaluation.measuring import Key
from dfasv.formats.datadir import POOLED, DataDir
from dfasv.formats.degradation import in_room
from dfasv.maths import decisions
from dfasv.maths.bandwidth import Band
from dfasv.maths.calibration import CalibrationOptions
from dfasv.maths.decisions import DecisionsOptions, Qualities
from dfasv.pipeline.experiment import Condition
from dfasv.pipeline.jobs import Runner
from dfasv.pipeline.shards import Shard, audio_of, by_speaker, read_items
from dfasv.systems.calibration import Calibration
from dfasv.systems.copies import degraded
from dfasv.systems.front_end import main_band, speech_seconds
from dfasv.systems.recordings import NARROW_RATE, Audio
from dfasv.systems.system import System

ENROLL_SECONDS, TEST_SECONDS = (1.5, 180), (1.5, 25)  # of audio
MOST_SECONDS = 300  # that are read of one enrollment, or of one person's tests
LEAST_SPEECH = 0.8  # seconds; a cut with less is dropped, as the verifier would refuse it
FEWEST_IN_A_BAND = 200  # trials with it on both sides, for a band to count as calibrated
FEWEST_TARGETS = 50  # trials; with fewer, the terms for length and band would only fit noise
FEWEST_ROOMMATES = 200  # impostor trials in a simulated room, to learn from them
NO_ROOM = -1
TRIAL = np.dtype(
    [
        ("score", "f8"),
        ("is_target", "?"),
        ("person", "i4"),
        ("enroll_seconds", "f8"),
        ("test_seconds", "f8"),
        ("enroll_band", "i1"),
        ("test_band", "i1"),
        ("in_room", "?"),
    ]
)
NO_TRIALS = np.empty(0, TRIAL)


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
    band: Band
    room: int  # the simulated one that it was played in, or NO_ROOM
    is_resampled: bool = False  # such a copy is new only to a system that hears the wide band


def _in_turn(groups: Iterable[list[int]]) -> list[int]:
    """The first of each group, then the second of each, and so on."""
    rounds = itertools.zip_longest(*groups)
    return [member for members in rounds for member in members if member is not None]


def plan(key: Key, condition: Condition, options: DecisionsOptions) -> list[Block]:
    """Take one model from each person in turn. There are no blocks without labels."""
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

    genders, by_gender = DataDir(condition.enroll.data).genders, defaultdict(list)
    for model in _in_turn(models_of.values())[: options.num_models]:
        by_gender[genders.get(trials.models[model], POOLED)].append(model)
    enrollments, items = by_speaker(condition.enroll.data), read_items(condition.test.data)
    blocks: list[Block] = []
    for gender, own in sorted(by_gender.items()):
        for models in np.array_split(own, max(1, round(len(own) / options.models_per_job))):
            drawn = (random.permutation(own_tests[m])[: options.tests_per_model] for m in models)
            tests = np.unique(np.concatenate(list(drawn)))
            labels = np.zeros((len(models), len(tests)))
            labels[model_person[models, None] == test_person[tests]] = np.nan
            for row, model in enumerate(models):
                labels[row, np.isin(tests, own_tests[model])] = 1
            speech = [enrollments[trials.models[model]] for model in models]
            tested = [(trials.tests[test], items[trials.tests[test]]) for test in tests]
            blocks.append(Block(len(blocks), gender, speech, tested, model_person[models], labels))
    return blocks


def stretch(
    recordings: Sequence[Audio], seconds: float, random: np.random.Generator
) -> list[Audio]:
    """So much audio, from a random recording on. The last recording is cut at a random place."""
    first = int(random.integers(len(recordings)))
    taken: list[Audio] = []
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


def recordings_of(utterances: Shard) -> list[Audio]:
    """The first minutes are enough, and bound the memory."""
    recordings, missing = [], float(MOST_SECONDS)
    for _, audio in audio_of(utterances):
        if isinstance(audio, Audio):
            recordings.append(
                Audio(audio.samples[: round(missing * audio.rate)].copy(), audio.rate)
            )
            missing -= audio.seconds
        if missing < 1:
            break
    return recordings


def alike_tests(block: Block) -> Iterator[tuple[int, list[Audio]]]:
    """Tests with the same labels are of one person, so they can be joined into longer ones.

    Yields one test's number for each such group, and the group's recordings.
    """
    groups = defaultdict(list)
    for number in range(len(block.tests)):
        groups[block.labels[:, number].tobytes()].append(number)
    for numbers in groups.values():
        yield numbers[0], recordings_of([block.tests[number] for number in numbers])


def _in_bands(owner: int, recordings: list[Audio], room: int, narrower: bool) -> Iterator[Cut]:
    """The speech as it is, and perhaps a copy of it in each narrower band."""

    def as_cut(copy: list[Audio], is_resampled: bool = False) -> Iterator[Cut]:
        seconds = speech_seconds(copy)
        if seconds >= LEAST_SPEECH:
            yield Cut(owner, copy, seconds, main_band(copy), room, is_resampled)

    yield from as_cut(recordings)
    if not narrower:
        return
    narrow = [audio.at(NARROW_RATE) for audio in recordings]
    band = main_band(recordings)
    if band == Band.WIDE:
        yield from as_cut(narrow, is_resampled=True)
    if band != Band.TELEPHONE:
        yield from as_cut([degraded(audio, "telephone", None) for audio in narrow])


def _without_wide_band(cuts: list[Cut]) -> list[Cut]:
    """The cuts as a system hears them that does not listen above 4 kHz."""
    new = [cut for cut in cuts if not cut.is_resampled]
    return [cut._replace(band=Band.NARROW) if cut.band == Band.WIDE else cut for cut in new]


def _cuts(
    owner: int,
    recordings: list[Audio],
    span: tuple[float, float],
    count: int,
    filtered: float,
    rooms: range,
    random: np.random.Generator,
) -> Iterator[Cut]:
    """Their lengths are spread evenly in log seconds. The longest is often all that there is."""
    if not recordings:
        return
    shortest, _ = span
    longest = np.clip(1.5 * sum(audio.seconds for audio in recordings), *span)
    for stratum in range(count):
        share = (stratum + random.random()) / count
        seconds = shortest * (longest / shortest) ** share
        cut = stretch(recordings, seconds, random)
        narrower = random.random() < filtered
        yield from _in_bands(owner, cut, NO_ROOM, narrower)
        if rooms:
            room, seed = int(random.choice(rooms)), int(random.integers(2**31))
            played = [Audio(in_room(a.samples, a.rate, room, seed), a.rate) for a in cut]
            yield from _in_bands(owner, played, room, narrower)


def _score(system: System, block: Block, enrollments: list[Cut], tests: list[Cut]) -> np.ndarray:
    if not system.wide_band:
        enrollments, tests = _without_wide_band(enrollments), _without_wide_band(tests)
    if not enrollments or not tests:
        return NO_TRIALS
    gender, scored = block.gender, np.empty((len(enrollments), len(tests)), TRIAL)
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
    scored["enroll_band"] = [[cut.band] for cut in enrollments]
    scored["test_seconds"] = [cut.seconds for cut in tests]
    scored["test_band"] = [cut.band for cut in tests]
    rooms = np.array([[cut.room] for cut in enrollments])
    scored["in_room"] = rooms != NO_ROOM
    is_one_place = rooms == [cut.room for cut in tests]
    return scored[is_one_place & ~np.isnan(labels)]


def score_block(
    systems: Callable[[], Iterable[System | None]], block: Block, options: DecisionsOptions
) -> list[np.ndarray]:
    """Each system's trials, as records of TRIAL. The audio is read once for all."""
    random = np.random.default_rng([options.seed, block.number])
    enrollments: list[Cut] = []
    tests: list[Cut] = []
    rooms = range(block.number * options.rooms, (block.number + 1) * options.rooms)
    cuts = partial(_cuts, filtered=options.filtered, rooms=rooms, random=random)
    for owner, utterances in enumerate(block.models):
        enrollments += cuts(owner, recordings_of(utterances), ENROLL_SECONDS, options.cuts)
    for owner, recordings in alike_tests(block):
        tests += cuts(owner, recordings, TEST_SECONDS, len(recordings))
    return [_score(each, block, enrollments, tests) if each else NO_TRIALS for each in systems()]


def calibrations(
    systems: Callable[[], Iterable[System | None]],
    condition: Condition,
    runner: Runner,
    choice: DecisionsOptions,
    fitting: CalibrationOptions,
) -> list[Calibration | None]:
    """Each job calls `systems` for itself. One that takes no audio is None, and gets none.

    The list is empty if the trials have no labels.
    """
    blocks = plan(Key(condition), condition, choice)
    results = runner.map(score_block, [(systems, block, choice) for block in blocks])
    return [calibrate(np.concatenate(parts), fitting) for parts in zip(*results, strict=True)]


def _qualities(scored: np.ndarray) -> Qualities:
    return Qualities(
        scored["enroll_seconds"], scored["test_seconds"], scored["enroll_band"], scored["test_band"]
    )


def _calibrated_bands(scored: np.ndarray) -> tuple[int, ...]:
    """The bands that many trials have on both sides, or that a third of them have on one side."""
    bands = []
    for band in Band:
        enrolled, tested = scored["enroll_band"] == band, scored["test_band"] == band
        is_usual = max(enrolled.mean(), tested.mean()) >= 1 / len(Band)
        if is_usual or np.sum(enrolled & tested) >= FEWEST_IN_A_BAND:
            bands.append(int(band))
    return tuple(bands)


def calibrate(trials: np.ndarray, options: CalibrationOptions) -> Calibration | None:
    scored = trials[~trials["in_room"]]
    is_target = scored["is_target"]
    if min(is_target.sum(), (~is_target).sum()) < FEWEST_TARGETS:
        return None
    decider = decisions.fit(scored["score"], is_target, _qualities(scored), options)
    shared = trials[trials["in_room"] & ~trials["is_target"]]
    if len(shared) >= FEWEST_ROOMMATES:
        roommates = decisions.fit_roommates(shared["score"], _qualities(shared), decider.impostors)
        decider = decider._replace(roommates=roommates)
    return Calibration(len(np.unique(scored["person"])), _calibrated_bands(scored), decider)
