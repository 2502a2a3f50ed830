"""Recordings as speaker/[recording-session/]file, made into an experiment."""

from collections import defaultdict
from pathlib import Path

from dfasv.errors import Problems, UserError
from dfasv.formats.audio import seconds_of
from dfasv.formats.corpora.common import as_id, audio_files, read_genders
from dfasv.formats.datadir import Corpus, Part, Utterance
from dfasv.formats.files import digest
from dfasv.formats.sources import Source
from dfasv.formats.trials import collect
from dfasv.formats.validation import originals

GENDER_TABLES = ("genders", "gender", "spk2gender", "speakers")
FEWEST_FOR_A_GENDER = 6  # speakers; with fewer, the genders share one UBM
MOST_IMPOSTORS = 100  # models tried against a test
SECONDS_PER_GAUSSIAN = 3


def background(folder: Path, problems: Problems, table: Path | None = None) -> Part:
    """All the speakers."""
    part = Part()
    for path in audio_files(folder, problems):
        speaker, *rest = parts = path.relative_to(folder).parts
        if not rest:
            problems.append(f"{path}: whose is this? Move it into a folder named after its speaker")
        key = as_id("/".join(parts))
        part.utterances[key] = Utterance(as_id(speaker), str(path), Source(str(path)))
    found = (p for p in sorted(folder.iterdir()) if p.stem.lower() in GENDER_TABLES and p.is_file())
    if table := table or next(
        (p for p in found if p.suffix.lower() in ("", ".csv", ".tsv", ".txt")), None
    ):
        part.genders = read_genders(table, problems)
        missing = {u.speaker for u in part.utterances.values()} - part.genders.keys()
        problems += [
            f"{table}: no row for the folder {speaker}; add one, and store ids as text if they "
            "have leading zeros"
            for speaker in sorted(missing)
        ]
    return part


def _enrollment(keys: list[str]) -> list[str]:
    """A speaker's first recording session if there are several, else half of the files."""
    sessions = ["/".join(key.split("/")[1:-1][:1]) for key in keys]
    if len(set(sessions)) > 1:
        return [key for key, session in zip(keys, sessions, strict=True) if session == sessions[0]]
    return keys[: (len(keys) + 1) // 2]


def read(folder: Path, table: Path | None, seed: int, lent: bool, problems: Problems) -> Corpus:
    """With a background that is `lent` by other corpora, everyone who can be is a target."""
    everyone = background(folder, problems, table)
    problems.raise_any()
    original = originals(u.audio.path for u in everyone.utterances.values())
    spoken = defaultdict(list)
    copies = 0
    owner = {u.audio.path: u.speaker for u in everyone.utterances.values()}
    for key, utterance in everyone.utterances.items():
        first = original.get(utterance.audio.path, utterance.audio.path)
        if first == utterance.audio.path:
            spoken[utterance.speaker].append(key)
        elif owner[first] == utterance.speaker:
            copies += 1
        else:
            problems.append(
                f"{utterance.place}: the same recording as {first}, of another speaker; remove one"
            )

    genders, groups, notes = everyone.genders, defaultdict(list), []
    for speaker in sorted(spoken, key=lambda speaker: digest([seed, speaker])):
        groups[genders.get(speaker)].append(speaker)
    if len(groups) > 1 and not lent and min(map(len, groups.values())) < FEWEST_FOR_A_GENDER:
        notes.append(
            f"A gender has fewer than {FEWEST_FOR_A_GENDER} speakers, so genders are ignored."
        )
        genders = {}
        groups = defaultdict(list, {None: sorted(spoken, key=lambda s: digest([seed, s]))})

    def has_sessions(speaker: str) -> bool:
        return len({"/".join(key.split("/")[1:-1][:1]) for key in spoken[speaker]}) > 1

    # A trial within one session flatters, so those with several sessions are the only targets.
    across = sum(map(has_sessions, spoken)) >= 2
    targets = []
    for speakers in groups.values():
        able = [s for s in speakers if (has_sessions(s) if across else len(spoken[s]) > 1)]
        targets.append(able if lent else able[: max(len(speakers) // 3, min(2, len(speakers) - 2))])
    if max(map(len, targets), default=0) < 2:
        raise UserError(
            f"{folder}: found {len(spoken)} speakers. An experiment needs 2 with two or more "
            "recordings "
            "each, and 2 others for the background, as SPEAKER/[SESSION/]FILE; add some, or "
            "--background"
        )

    corpus = Corpus(Part({}, dict(genders)), Part({}, genders), Part({}, genders), notes=notes)
    pairs = []
    for group in targets:
        for place, speaker in enumerate(group):
            enrolled = _enrollment(keys := spoken.pop(speaker))
            for key in keys:
                (corpus.enroll if key in enrolled else corpus.test).utterances[key] = (
                    everyone.utterances[key]
                )
            models = (group[place:] + group[:place])[: MOST_IMPOSTORS + 1]
            pairs += [
                (m, key, str(int(m == speaker)))
                for m in models
                for key in keys
                if key not in enrolled
            ]
    corpus.background.utterances = {
        key: everyone.utterances[key] for keys in spoken.values() for key in keys
    }
    corpus.trials = collect(folder, enumerate(sorted(pairs), 1), problems)
    how = (
        "their first recording session, and are tested on the others"
        if across
        else (
            "half their files, and are tested on the rest. Without session folders, error rates "
            "may flatter"
        )
    )
    notes.append(f"Targets were drawn with seed {seed}. They enroll on {how}.")
    notes += [f"{copies} copies of recordings were left out."] * (copies > 0)
    if not lent:
        _size_to_fit(corpus)
    return corpus


def _size_to_fit(corpus: Corpus) -> None:
    part = corpus.background
    seconds = defaultdict[str | None, float](float)
    speakers = defaultdict(set)
    for utterance in part.utterances.values():
        gender = part.genders.get(utterance.speaker)
        speakers[gender].add(utterance.speaker)
        if seconds[gender] < 1024 * SECONDS_PER_GAUSSIAN:
            seconds[gender] += seconds_of(utterance.audio)
    gaussians = min(
        1024, 2 ** (max(2, int(min(seconds.values()) / SECONDS_PER_GAUSSIAN)).bit_length() - 1)
    )
    cohort = min(20, *map(len, speakers.values()))
    corpus.suggested = {"ubm": {"num_gauss": gaussians}, "cohort": {"cohort_size": cohort}}
    corpus.notes.append(
        f"The background suits {gaussians} Gaussians and cohorts of {cohort}, unless conf says "
        "otherwise."
    )
