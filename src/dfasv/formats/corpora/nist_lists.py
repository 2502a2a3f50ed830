"""The lists of NIST's evaluations: who is trained on what, the index of trials, and the key."""

import os
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from dfasv.errors import Problems
from dfasv.formats.audio import EXTENSIONS
from dfasv.formats.columns import is_unknown_header, role_of
from dfasv.formats.tables import GENDERS, read_lines, read_sheet

TRIAL_COLUMNS = ["model", "test", "side", "label"]
LETTER_LABELS = {"t": "1", "f": "0"}
SRE08_WIDTH = 12  # Its key has eight common conditions after the label, and no is_scored.


class Training(NamedTuple):
    place: str
    model: str
    gender: str
    segments: list[str]


class Trial(NamedTuple):
    line: int
    cells: list[str]  # model, test and, in a key, the label
    others: dict[str, str]  # a key's further cells, by the names of their columns
    written: str = ""  # the trial's own fields, as a list with a header spells them


def segment_id(name: str, side: str = "") -> str:
    """'sub/abcd.sph:A' and ('abcd', 'a') are both abcd:a. With no side named, it is abcd."""
    name, _, named = name.partition(":")
    name = name.rpartition("/")[2]
    stem, extension = os.path.splitext(name)
    name = stem if extension.lower() in EXTENSIONS else name
    side = side or named
    return f"{name}:{side.lower()}" if side else name


def gender_of(path: Path) -> str:
    words = re.split(r"[/._-]", str(Path(*path.parts[-3:])).lower())
    return next((GENDERS[word] for word in reversed(words) if word in ("male", "female")), "")


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and fields."""
    for row in read_sheet(path):
        _, _, line = row.place.rpartition(":")
        yield int(line), row.fields


def _header(path: Path) -> list[str]:
    """The titles of the columns, if the file's first line names a model and a segment."""
    _, first = next(_rows(path), (0, []))
    return first if {"model", "test"} <= set(map(role_of, first)) else []


def _own_width(header: list[str]) -> int:
    """How many of the first columns it takes to name a trial."""
    return max(n for n, title in enumerate(header, 1) if role_of(title) in TRIAL_COLUMNS[:3])


def own_header(path: Path) -> str:
    """The titles of the fields in `Trial.written`, or nothing for a list without a header."""
    header = _header(path)
    return "\t".join(header[: _own_width(header)]) if header else ""


def trainings(path: Path, problems: Problems) -> Iterator[Training]:
    roles = [role_of(title) for title in _header(path)]
    if roles:
        for line, fields in islice(_rows(path), 1, None):
            row = dict(zip(roles, fields, strict=False))
            if not (row.get("model") and row.get("test")):
                problems.append(f"{path}:{line}: the model or the segment is missing; add it")
                continue
            gender = GENDERS.get(row.get("gender", "").lower(), gender_of(path))
            segment = segment_id(row["test"], row.get("side", ""))
            yield Training(f"{path}:{line}", row["model"], gender, [segment])
        return
    for line, text in read_lines(path):
        model, *rest = text.replace(",", " ").split() or [""]
        has_gender = rest and rest[0].lower() in GENDERS
        gender = GENDERS[rest.pop(0).lower()] if has_gender else gender_of(path)
        if not rest:
            problems.append(f"{path}:{line}: write 'model [f|m] file.sph:A,...'")
        yield Training(f"{path}:{line}", model, gender, [segment_id(name) for name in rest])


def index_trials(path: Path) -> Iterator[Trial]:
    header = _header(path)
    if header:
        for trial in _named_trials(islice(_rows(path), 1, None), header, _own_width(header)):
            yield trial._replace(cells=trial.cells[:2], others={})
        return
    for line, text in read_lines(path):
        first, *rest = text.split()
        if len(rest) in (2, 3) and rest[0].lower() in GENDERS:
            yield Trial(line, [first, segment_id(*rest[1:])], {})
        elif rest:  # In 2001, a segment is followed by its models.
            yield from (Trial(line, [model, segment_id(first)], {}) for model in rest)
        else:
            yield Trial(line, [first], {})


def key_trials(path: Path, columns: list[str]) -> Iterator[Trial]:
    """`columns` are the user's names for the first columns, if any, and go before a header's."""
    rows, header = _rows(path), _header(path)
    head = [fields for _, fields in islice(_rows(path), 100)]
    if not head:
        return iter(())
    names = columns or header or _usual_columns(head[0])
    roles = [role_of(name) for name in names]
    label = roles.index("label") if "label" in roles else len(roles)
    width = _own_width(header) if header else 0
    if header or (columns and is_unknown_header(head[0], head[1:], label)):
        _, titles = next(rows)
        names = list(chain(names, titles[len(names) :]))
    return _named_trials(rows, names, width)


def _usual_columns(first: list[str]) -> list[str]:
    """The key of 2010 has no header. Its label is followed by is_scored and common conditions."""
    further = first[len(TRIAL_COLUMNS) :]
    if not further or not set(further) <= {"Y", "N"}:
        return TRIAL_COLUMNS
    scored = [] if len(first) == SRE08_WIDTH else ["is_scored"]
    return [*TRIAL_COLUMNS, *scored, *(f"common{n}" for n in range(1, len(further) + 1))]


def _named_trials(
    rows: Iterator[tuple[int, list[str]]], names: list[str], own_width: int
) -> Iterator[Trial]:
    roles = [role_of(name) for name in names]
    for line, fields in rows:
        numbered = (f"column{n}" for n in range(len(roles) + 1, len(fields) + 1))
        row = dict(zip(chain(roles, numbered), fields, strict=False))
        model, test, side, label = (row.pop(role, "") for role in TRIAL_COLUMNS)
        label = LETTER_LABELS.get(label.lower(), label) or "(no label)"
        others = {name: cell for name, cell in row.items() if name.strip("-")}
        cells = [model, segment_id(test, side), label] if model and test else [" ".join(fields)]
        yield Trial(line, cells, others, "\t".join(fields[:own_width]))
