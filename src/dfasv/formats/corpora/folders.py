"""Recordings as speaker/[recording-session/]file, made into an experiment."""

import math
import re
from collections import Counter, defaultdict
from pathlib import Path

from dfasv.errors import Problems, UserError
from dfasv.formats.audio import seconds_of
from dfasv.formats.copies import originals, sound_alike
from dfasv.formats.corpora.common import (
    add_genders,
    as_id,
    audio_files,
    best_form,
    passed_over_note,
)
from dfasv.formats.datadir import Corpus, Part, Utterance
from dfasv.formats.files import digest
from dfasv.formats.sources import Source
from dfasv.formats.trials import collect

GENDER_TABLES = ("genders", "gender", "spk2gender")
FEWEST_FOR_A_GENDER = 6  # speakers; with fewer, the genders share one UBM
MOST_IMPOSTORS = 100  # models tried against a test
SECONDS_PER_GAUSSIAN = 3
LARGEST_UBM, LARGEST_COHORT = 1024, 20  # that we suggest
ACROSS = "They enroll on their first recording session, and are tested on the others."
WITHIN = "They enroll on half their files, and are tested on the rest."
DATED_NAME = re.compile(r"(?P<name>\D+)(?:[-_.]|%20)(?:\d[-_.]?){4,}")
ONE_FOLDER_EACH = (
    "If they are one person, give that person one folder with a subfolder for each session, "
    "as in ann/0312/ and ann/0405/, and run again."
)
FLATTERING = "Without session folders, trials may stay within a session, which flatters."


def background(
    folder: Path, problems: Problems, table: Path | None = None, channel: int | None = None
) -> Part:
    """All the speakers. `channel` is the speaker's side in each recording that has two."""
    part = Part()
    passed_over: Counter[str] = Counter()
    paths = list(audio_files(folder, problems, passed_over))
    converted = _converted(paths, channel)
    for path in paths:
        if path in converted:
            continue
        parts = path.relative_to(folder).parts
        speaker = parts[0]
        if len(parts) == 1:
            problems.append(f"{path}: whose is this? Move it into a folder named after its speaker")
        key = as_id("/".join(parts))
        part.utterances[key] = Utterance(as_id(speaker), str(path), Source(str(path), channel))
    part.notes += passed_over_note(passed_over)
    if converted:
        part.notes.append(
            f"{len(converted):,} recordings are there in two formats, and count once."
        )
    named = (p for p in sorted(folder.iterdir()) if p.stem.lower() in GENDER_TABLES)
    found = (p for p in named if p.is_file() and p.suffix.lower() in ("", ".csv", ".tsv", ".txt"))
    add_genders(part, [table] if table else list(found)[:1], problems)
    return part


def _converted(paths: list[Path], channel: int | None) -> set[Path]:
    """The files that are converted copies, such as a.m4a beside an a.wav that sounds the same."""
    forms = defaultdict(list)
    for path in sorted(paths, key=best_form):
        forms[path.with_suffix("")].append(path)
    return {
        other
        for best, *others in forms.values()
        for other in others
        if sound_alike(Source(str(best), channel), Source(str(other), channel))
    }


def _session(key: str) -> str:
    """The name of an utterance's session folder, which is empty for SPEAKER/FILE."""
    parts = key.split("/")
    return parts[1] if len(parts) > 2 else ""


def _has_sessions(keys: list[str]) -> bool:
    return len(set(map(_session, keys))) > 1


def _namesakes(speakers: list[str]) -> list[str]:
    """A caution, if some folders look like one person's on several days: ann-0312 and ann-0405."""
    groups = defaultdict(list)
    for speaker in speakers:
        if dated := DATED_NAME.fullmatch(speaker):
            groups[dated["name"].casefold()].append(speaker)
    # A name that most folders share, as in spk-0001, is not a person's.
    alike = [group for group in groups.values() if 1 < len(group) <= len(speakers) / 3]
    if not alike:
        return []
    shown = "; ".join(" and ".join(group[:3]) for group in alike[:3])
    return [
        f"Some folders' names differ only in a date or a number, such as {shown}. Each is taken as "
        f"another person. {ONE_FOLDER_EACH}"
    ]


def _enrollment(keys: list[str]) -> list[str]:
    """A speaker's first recording session if there are several, else half of the files."""
    if _has_sessions(keys):
        return [key for key in keys if _session(key) == _session(keys[0])]
    return keys[: math.ceil(len(keys) / 2)]


def _without_copies(everyone: Part, problems: Problems) -> dict[str, list[str]]:
    """Each speaker's utterances, in which a recording that has copies stands once."""
    owner = {u.audio.path: u.speaker for u in everyone.utterances.values()}
    original = originals(owner)
    spoken = defaultdict(list)
    for key, utterance in everyone.utterances.items():
        first = original.get(utterance.audio.path, utterance.audio.path)
        if first == utterance.audio.path:
            spoken[utterance.speaker].append(key)
        elif owner[first] != utterance.speaker:
            problems.append(
                f"{utterance.place}: the same recording as {first}, of another speaker; remove one"
            )
    return spoken


def read(
    folder: Path,
    table: Path | None,
    seed: int,
    lent: bool,
    problems: Problems,
    channel: int | None = None,
) -> Corpus:
    """With a background that is `lent` by other corpora, everyone who can be is a target."""
    everyone = background(folder, problems, table, channel)
    problems.raise_any()
    spoken = _without_copies(everyone, problems)
    genders = everyone.genders
    notes = list(everyone.notes)
    copies = len(everyone.utterances) - sum(map(len, spoken.values()))
    if copies:
        notes.append(f"{copies} copies of recordings were left out.")
    sizes = Counter(map(genders.get, spoken))
    if len(sizes) > 1 and not lent and min(sizes.values()) < FEWEST_FOR_A_GENDER:
        notes.append(f"A gender has under {FEWEST_FOR_A_GENDER} speakers, so genders are ignored.")
        genders = {}
    groups = defaultdict(list)
    for speaker in sorted(spoken, key=lambda speaker: digest([seed, speaker])):
        groups[genders.get(speaker)].append(speaker)

    # A trial within one session flatters, so those with several sessions are the only targets.
    with_sessions = {speaker for speaker, keys in spoken.items() if _has_sessions(keys)}
    across = len(with_sessions) >= 2
    targets = []
    for speakers in groups.values():
        if across:
            able = [speaker for speaker in speakers if speaker in with_sessions]
        else:
            able = [speaker for speaker in speakers if len(spoken[speaker]) > 1]
        # A third are targets, but at least two if that leaves two for the background.
        wanted = max(len(speakers) // 3, min(2, len(speakers) - 2))
        targets.append(able if lent else able[:wanted])
    if max(map(len, targets), default=0) < 2:
        left_out = "".join(f"\n{note}" for note in everyone.notes)
        raise UserError(
            f"{folder}: found {len(spoken)} speaker(s): {', '.join(list(spoken)[:5])}. "
            "--corpus-dir must be the folder that holds SPEAKER/[SESSION/]FILE. It needs 2 "
            f"speakers with several recordings, and 2 others or --background{left_out}"
        )
    notes.append(f"Targets were drawn with seed {seed}. {ACROSS if across else WITHIN}")

    corpus = Corpus(Part({}, dict(genders)), Part({}, genders), Part({}, genders), notes=notes)
    corpus.cautions += _namesakes(list(spoken))
    if not across:
        corpus.cautions.append(FLATTERING)
    utterances = everyone.utterances
    pairs = []
    for group in targets:
        for place, speaker in enumerate(group):
            keys = spoken.pop(speaker)  # Those who stay in `spoken` become the background.
            enrolled = _enrollment(keys)
            tests = [key for key in keys if key not in enrolled]
            corpus.enroll.utterances |= {key: utterances[key] for key in enrolled}
            corpus.test.utterances |= {key: utterances[key] for key in tests}
            # The tests meet the speaker's own model, and those that follow it round the group.
            models = (group[place:] + group[:place])[: MOST_IMPOSTORS + 1]
            pairs += [(model, key, str(model == speaker)) for model in models for key in tests]
    corpus.background.utterances = {k: utterances[k] for keys in spoken.values() for k in keys}
    corpus.talkers = {key: test.speaker for key, test in corpus.test.utterances.items()}
    corpus.trials = collect(folder, enumerate(sorted(pairs), 1), problems)
    if not lent:
        _size_to_fit(corpus)
    return corpus


def _size_to_fit(corpus: Corpus) -> None:
    """Suggest a UBM and a cohort that the smaller gender's background can fill."""
    part = corpus.background
    seconds: dict[str | None, float] = defaultdict(float)
    speakers = defaultdict(set)
    for utterance in part.utterances.values():
        gender = part.genders.get(utterance.speaker)
        speakers[gender].add(utterance.speaker)
        if seconds[gender] < LARGEST_UBM * SECONDS_PER_GAUSSIAN:
            seconds[gender] += seconds_of(utterance.audio)
    supported = max(2, int(min(seconds.values()) / SECONDS_PER_GAUSSIAN))
    gaussians = min(LARGEST_UBM, 2 ** int(math.log2(supported)))
    cohort = min(LARGEST_COHORT, *map(len, speakers.values()))
    corpus.suggested = {"ubm": {"num_gauss": gaussians}, "cohort": {"cohort_size": cohort}}
    corpus.notes.append(
        f"The background suits {gaussians} Gaussians and cohorts of {cohort}, "
        "unless conf says otherwise."
    )
