"""NIST speaker recognition evaluations: train lists, indexes and keys, named by a conf file.

Written from the formats in public recipes. It has not been run on the licensed corpora.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from dfasv.errors import Problems, UserError, suggest
from dfasv.formats.corpora.common import audio_files
from dfasv.formats.datadir import Corpus, Part, Utterance
from dfasv.formats.kaldi_dir import CHANNELS
from dfasv.formats.sources import Source
from dfasv.formats.tables import GENDERS, read_lines, read_sheet
from dfasv.formats.trials import Entry, collect, look_up

KEYS = ("--audio", "--background", "--train", "--index", "--key", "--key-columns")
COLUMNS = {
    "modelid": "model",
    "segmentid": "segment",
    "channel": "side",
    "targettype": "label",
    "trialtype": "label",
    "sex": "gender",
}
Lists = dict[str, list[Path]]


def segment_id(name: str, side: str = "") -> str:
    """'sub/abcd.sph:A' and ('abcd', 'a') are both abcd:a. With no side named, it is abcd."""
    name, _, named = name.partition(":")
    stem = re.sub(r"\.(sph|wav|flac)$", "", name.rpartition("/")[2], flags=re.I)
    side = side or named
    return f"{stem}:{side.lower()}" if side else stem


def _read_conf(path: Path) -> tuple[Lists, list[str]]:
    lists: Lists = defaultdict(list)
    columns = ["model", "segment", "side", "label"]
    for number, line in read_lines(path):
        key, _, value = (part.strip() for part in re.sub(r"(^|\s)#.*", "", line).partition("="))
        value = value.strip("\"'")
        if key.replace("_", "-") == "--key-columns":
            columns = [column.strip() for column in value.split(",")]
        elif key in KEYS and (path.parent / value).exists():
            lists[key].append((path.parent / value).resolve())
        elif key in KEYS:
            raise UserError(f"{path}:{number}: {value} does not exist; check it")
        elif key:
            raise UserError(f"{path}:{number}: unknown {key}; {suggest(key, KEYS)}")
    return lists, columns


def _named_rows(path: Path) -> Iterator[tuple[str, list[str], list[str] | None]]:
    """Each row's place and fields, and the columns' names if the file has a header."""
    header = None
    for number, row in enumerate(read_sheet(path)):
        words = (re.sub("[^a-z]", "", field.lower()) for field in row.fields)
        names = [COLUMNS.get(word, word) for word in words]
        if number == 0 and {"model", "segment"} <= set(names):
            header = names
        else:
            yield row.place, row.fields, header


def _has_header(path: Path) -> bool:
    return any(header for _, _, header in islice(_named_rows(path), 1))


def _gender_of(path: Path) -> str:
    words = re.split(r"[/._-]", str(Path(*path.parts[-3:])).lower())
    return next((GENDERS[word] for word in reversed(words) if word in ("male", "female")), "")


class _Audio:
    def __init__(self, lists: Lists, problems: Problems) -> None:
        self.files: dict[str, set[Path]] = defaultdict(set)
        self.problems = problems
        for folder in lists["--audio"]:
            for path in audio_files(folder, problems):
                self.files[path.stem.lower()].add(path)

    def utterance(self, key: str, speaker: str, place: str) -> Utterance:
        stem, _, side = key.partition(":")
        found = sorted(self.files.get(stem.lower(), ()))
        if len(found) != 1:
            self.problems.append(
                f"{place}: {len(found)} files under --audio are named {stem}; there must be one"
            )
        if side not in ("", "a", "b"):
            self.problems.append(f"{place}: '{side}' is not a side; write A or B")
        source = Source(str(found[0]) if found else key, CHANNELS.get(side))
        return Utterance(speaker, place, source)


def _speakers(paths: list[Path], audio: _Audio, problems: Problems) -> Part:
    """From train lists, or as in 2001 from folders in which each file is a speaker."""
    part = Part()
    for path in paths:
        rows: list[tuple[str, str, str, list[str]]] = []  # place, speaker, gender, segments
        if path.is_dir():
            for file in audio_files(path, problems):
                part.utterances[file.stem] = Utterance(file.stem, str(file), Source(str(file)))
                rows.append((str(file), file.stem, _gender_of(file), []))
        elif _has_header(path):
            for place, fields, header in _named_rows(path):
                row = defaultdict(str, zip(header or [], fields, strict=False))
                gender = GENDERS.get(row["gender"].lower(), _gender_of(path))
                segment = segment_id(row["segment"], row["side"])
                rows.append((place, row["model"], gender, [segment]))
        else:
            for number, line in read_lines(path):
                speaker, *rest = line.replace(",", " ").split()
                named = rest and rest[0].lower() in GENDERS
                gender = GENDERS[rest.pop(0).lower()] if named else _gender_of(path)
                rows.append((f"{path}:{number}", speaker, gender, list(map(segment_id, rest))))
                problems += [f"{path}:{number}: write 'model [f|m] file.sph:A,...'"] * (not rest)
        for place, speaker, gender, segments in rows:
            part.genders |= {speaker: gender} if gender else {}
            for key in segments:
                part.utterances[f"{speaker}-{key}"] = audio.utterance(key, speaker, place)
    return part


def _trial_rows(path: Path, columns: list[str] | None) -> Iterator[Entry]:
    """Of a key if `columns` names its columns, else of an index."""
    if columns or _has_header(path):
        for place, fields, header in _named_rows(path):
            fields = fields[0].split() if len(fields) == 1 else fields
            row = defaultdict(str, zip(header or columns or [], fields, strict=False))
            trial = [row["model"], segment_id(row["segment"], row["side"])]
            label = {"t": "1", "f": "0"}.get(row["label"].lower(), row["label"] or "(no label)")
            yield int(place.rpartition(":")[2]), [*trial, label] if columns else trial
        return
    for number, line in read_lines(path):
        first, *rest = line.split()
        if len(rest) in (2, 3) and rest[0].lower() in GENDERS:
            yield number, [first, segment_id(*rest[1:])]
        else:  # 2001: a segment, then its models
            yield from ((number, [model, segment_id(first)]) for model in rest)
            yield from [(number, [first])] * (not rest)


def background(folder: Path, problems: Problems) -> Part:
    """Everyone whom the folder's nist.conf lists for training or as background."""
    lists, _ = _read_conf(folder / "nist.conf")
    return _speakers(lists["--background"] + lists["--train"], _Audio(lists, problems), problems)


def read(conf: Path, problems: Problems) -> Corpus:
    lists, columns = _read_conf(conf)
    if not (lists["--audio"] and lists["--train"] and (lists["--index"] or lists["--key"])):
        raise UserError(f"{conf}: name --audio, --train, and --index or --key; see docs/corpora.md")
    audio = _Audio(lists, problems)
    key_rows = [row for path in lists["--key"] for row in _trial_rows(path, columns)]
    rows = [row for path in lists["--index"] for row in _trial_rows(path, None)] or key_rows
    trials = collect(" or ".join(map(str, lists["--index"] or lists["--key"])), rows, problems)
    if lists["--index"] and key_rows:
        key = collect(" or ".join(map(str, lists["--key"])), key_rows, problems)
        problems.raise_any()
        if not any(":" in test for test in trials.tests):  # a key may give side a to mono files
            key = replace(key, tests=[test.removesuffix(":a") for test in key.tests])
        trials = replace(trials, values=look_up(trials, key))
    lines = dict(zip(trials.test.tolist(), trials.lines.tolist(), strict=True))
    tests = {
        key: audio.utterance(key, key, f"{trials.source}:{lines[t]}")
        for t, key in enumerate(trials.tests)
    }
    others = _speakers(lists["--background"], audio, problems)
    return Corpus(others, _speakers(lists["--train"], audio, problems), Part(tests), trials)
