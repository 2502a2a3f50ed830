"""The checks that every corpus must pass, whichever script read it."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import cache

import numpy as np

from dfasv.errors import Problems
from dfasv.formats.datadir import Corpus, Segment, Utterance

NO_BACKGROUND = (
    "the background set is empty, so there is nothing to train on; add other speakers with "
    "--background KIND:DIR (for a Kaldi corpus, background/ or --background-dir), "
    "or use a trained system with --model"
)


def validate(corpus: Corpus, problems: Problems, trains: bool = True) -> None:
    """A run that uses a finished model `trains` nothing, and needs no background."""
    background, enroll, trials = corpus.background, corpus.enroll, corpus.trials
    assert trials is not None
    for name, part in (("enroll", enroll), ("test", corpus.test)):
        if not part.utterances and not problems:
            problems.append(f"the {name} set is empty; give it some recordings")
    if trains and not background.utterances and not problems:
        problems.append(NO_BACKGROUND)
    if not (enroll.utterances and corpus.test.utterances):
        return

    speakers = {u.speaker: u.place for u in background.utterances.values()}
    models = {u.speaker: u.place for u in enroll.utterances.values()}
    for model, place in models.items():
        if (person := corpus.people.get(model, model)) in speakers:
            problems.append(
                f"{place}: {person} is enrolled and is a background speaker ({speakers[person]}), "
                "which would flatter the result; take them out of the background"
            )
    if speakers and background.genders and enroll.genders:
        for part, places in ((background, speakers), (enroll, models)):
            lacking = places.keys() - part.genders.keys()
            problems += [
                f"{places[s]}: {s} has no gender; give all speakers one, or none"
                for s in sorted(lacking)
            ]
        trained = {background.genders.get(speaker) for speaker in speakers} | {""}
        problems += [
            f"{place}: {model} is '{enroll.genders[model]}', but no background speaker is; add "
            "some, or leave out the background's genders to get one pooled UBM"
            for model, place in models.items()
            if enroll.genders.get(model, "") not in trained
        ]

    for names, codes, known, where in (
        (trials.models, trials.model, models, "a model that is not enrolled"),
        (trials.tests, trials.test, corpus.test.utterances, "a test that is not in the test set"),
    ):
        unknown = np.array([name not in known for name in names], bool)
        first = np.unique(codes, return_index=True)[1][unknown]
        problems += trials.describe(first, f"names {where}; add it, or drop its trials")
    _check_shared_audio(corpus, problems)


def _check_shared_audio(corpus: Corpus, problems: Problems) -> None:
    trials = corpus.trials
    assert trials is not None
    original = originals(u.audio.path for p in corpus.parts.values() for u in p.utterances.values())

    def sound(utterance: Utterance) -> Hashable:
        audio = utterance.audio
        return utterance.features or audio.command or original.get(audio.path, audio.path)

    enrolled = defaultdict(list)
    for utterance in corpus.enroll.utterances.values():
        enrolled[sound(utterance)].append(utterance)

    def sharing(utterance: Utterance) -> list[Utterance]:
        return [other for other in enrolled.get(sound(utterance), []) if _overlap(utterance, other)]

    for utterance in corpus.background.utterances.values():
        problems += [
            f"{utterance.place}: this background audio also enrolls {other.speaker} "
            f"({other.place}), which would flatter the result; take it out of the background"
            for other in sharing(utterance)[:1]
        ]
    number = {model: i for i, model in enumerate(trials.models)}
    banned = [
        number[other.speaker] * len(trials.tests) + t
        for t, test in enumerate(trials.tests)
        if test in corpus.test.utterances
        for other in sharing(corpus.test.utterances[test])
        if other.speaker in number
    ]
    problems += trials.describe(
        np.flatnonzero(np.isin(trials.pairs, banned)),
        "tests a model on its own enrollment audio, which would flatter the result; drop it",
    )


def _overlap(*pair: Utterance) -> bool:
    """Whether two utterances of one recording share a stretch of one channel."""
    starts, ends, channels = [], [], set()
    for utterance in pair:
        segment = utterance.segment or Segment("")
        (offset, last) = utterance.audio.span or (0, np.inf)
        starts.append(offset + segment.start)
        ends.append(last if segment.end == -1 else offset + segment.end)
        channels.add(
            segment.channel if utterance.audio.channel is None else utterance.audio.channel
        )
    return max(starts) < min(ends) and len(channels - {None}) < 2


def originals(paths: Iterable[str]) -> dict[str, str]:
    """For each file, the first one with the same bytes: a copy or a link is the same audio."""

    @cache
    def middle(path: str) -> bytes:
        with open(path, "rb") as stream:
            stream.seek(os.path.getsize(path) // 2)
            return stream.read(256)

    by_size = defaultdict(list)
    for path in filter(os.path.isfile, dict.fromkeys(paths)):
        by_size[os.path.getsize(path)].append(path)
    original, alike = {}, defaultdict[tuple[int, bytes], list[str]](list)
    for size, group in by_size.items():
        for path in group if len(group) > 1 else []:
            # Constant samples are silence, which says nothing about whose audio this is.
            if os.access(path, os.R_OK) and len(set(middle(path))) > 2:
                earlier = alike[size, middle(path)]
                original[path] = next((p for p in earlier if filecmp.cmp(p, path, False)), path)
                earlier.append(path)
    return original
