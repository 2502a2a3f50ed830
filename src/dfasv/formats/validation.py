"""The checks that every corpus must pass, whichever script read it."""

from collections import defaultdict
from collections.abc import Hashable
from functools import cache

import numpy as np

from dfasv.errors import Problems
from dfasv.formats.archives import split_range
from dfasv.formats.copies import originals
from dfasv.formats.datadir import Corpus, Segment, Utterance
from dfasv.formats.kaldi_dir import command_words, files_of, named_files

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
        person = corpus.people.get(model, model)
        if person in speakers:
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
        _, first_rows = np.unique(codes, return_index=True)
        problems += trials.describe(
            first_rows[unknown], f"names {where}; add it, or drop its trials"
        )
    _check_shared_audio(corpus, problems)


def _check_shared_audio(corpus: Corpus, problems: Problems) -> None:
    """No background audio may enroll or test, and no model be tested on its own audio."""
    trials = corpus.trials
    assert trials is not None
    everything = [u for part in corpus.parts.values() for u in part.utterances.values()]
    original = originals(path for u in everything if not u.features for path in files_of(u))
    corpus.originals = original

    @cache
    def command_sound(command: str, folder: str) -> Hashable:
        """Commands give the same sound if they differ only in which copy of a file they name."""
        return tuple(
            tuple(original.get(path, path) for path in named_files(word, folder)) or word
            for word in command_words(command)
        )

    def sound(utterance: Utterance) -> Hashable:
        """A key that is the same for all utterances of one recording, and of its copies."""
        audio = utterance.audio
        if audio.command:
            return command_sound(audio.command, utterance.folder)
        return split_range(utterance.features)[0] or original.get(audio.path, audio.path)

    enrolled, tested = defaultdict(list), defaultdict(list)
    for utterance in corpus.enroll.utterances.values():
        enrolled[sound(utterance)].append(utterance)
    for test in corpus.test.utterances.keys() & set(trials.tests):
        tested[sound(corpus.test.utterances[test])].append(corpus.test.utterances[test])

    def sharing(utterance: Utterance, others: dict[Hashable, list[Utterance]]) -> list[Utterance]:
        return [other for other in others.get(sound(utterance), []) if _overlap(utterance, other)]

    for utterance in corpus.background.utterances.values():
        uses = [f"enrolls {u.speaker} ({u.place})" for u in sharing(utterance, enrolled)]
        uses += sorted(f"is a test ({u.place})" for u in sharing(utterance, tested))
        if uses:
            problems.append(
                f"{utterance.place}: this background audio also {uses[0]}, "
                "which would flatter the result; take it out of the background"
            )
    number = {model: i for i, model in enumerate(trials.models)}
    banned = [
        number[other.speaker] * len(trials.tests) + t
        for t, test in enumerate(trials.tests)
        if test in corpus.test.utterances
        for other in sharing(corpus.test.utterances[test], enrolled)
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
        _, ranges = split_range(utterance.features)
        if ranges:  # Here the times are in frames.
            segment = Segment("", ranges[0].start, ranges[0].stop or -1)
        offset, last = utterance.audio.span or (0, np.inf)
        starts.append(offset + segment.start)
        ends.append(last if segment.end == -1 else offset + segment.end)
        channels.add(
            segment.channel if utterance.audio.channel is None else utterance.audio.channel
        )
    return max(starts) < min(ends) and len(channels - {None}) < 2
