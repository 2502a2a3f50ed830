"""The one reader of text tables, and their writer. Every field is opaque text."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from dfasv.errors import Problems, UserError
from dfasv.formats.files import replacing, status

LONGEST_LINE = 1_000_000  # characters
NOT_TEXT = re.compile("[\0\udc80-\udcff]")
GENDERS = {"f": "f", "female": "f", "m": "m", "male": "m"}
SEEN: dict[str, str | None] = {}  # each table and folder looked at, for stage 1 to watch
type Entry = tuple[int, Sequence[str]]  # a line's number and its cells


def watch(path: Path) -> Path:
    SEEN.setdefault(str(path.absolute()), status(path))
    return path


class Row(NamedTuple):
    place: str  # file:line
    fields: list[str]


def read_lines(path: Path, trim: Callable[[str], str] = str.strip) -> Iterator[tuple[int, str]]:
    """Line numbers and the lines that are not blank, by default without space at either end."""
    return chain.from_iterable(_blocks_of_lines(path, trim))


def _blocks_of_lines(path: Path, trim: Callable[[str], str]) -> Iterator[Iterator[tuple[int, str]]]:
    """Many lines at a time, so that no Python code runs for each of ten million."""
    first = 1
    try:
        with watch(path).open(encoding="utf-8", errors="surrogateescape") as stream:
            while text := stream.read(1 << 16) + stream.readline(LONGEST_LINE):
                # A BOM can be anywhere, from joining files that each had one.
                lines = text.replace("\ufeff", "").removesuffix("\n").split("\n")
                if len(lines[-1]) >= LONGEST_LINE - 1:
                    raise UserError(
                        f"{path}:{first + len(lines) - 1}: the limit for a line is "
                        f"{LONGEST_LINE:,} characters; is this the right file?"
                    )
                is_plain = text.isascii() and "\0" not in text  # This is quicker than the search.
                found = None if is_plain else NOT_TEXT.search(text)
                if found:
                    number = first + text.count("\n", 0, found.start())
                    raise UserError(f"{path}:{number}: not UTF-8 text; save the file as UTF-8")
                numbered = enumerate(map(trim, lines), first)
                yield filter(itemgetter(1), numbered)  # Blank lines are left out.
                first += len(lines)
    except OSError as error:
        raise UserError(f"{path}: cannot read it ({error.strerror}); check the path") from None


def read_rows(path: Path, form: str, problems: Problems) -> Iterator[Row]:
    """Rows that fit a form such as 'id start end [channel]'. 'path...' takes the rest of a line."""
    names = form.split()
    needed = len([name for name in names if not name.startswith("[")])
    most_splits = len(names) - 1 if "..." in names[-1] else -1
    for number, line in read_lines(path):
        fields = line.split(maxsplit=most_splits)
        if needed <= len(fields) <= len(names):
            yield Row(f"{path}:{number}", fields)
        else:
            problems.append(f"{path}:{number}: found {len(fields)} field(s); write '{form}'")


def by_key(rows: Iterable[Row], problems: Problems) -> dict[str, Row]:
    """Rows by their first field, which must not repeat."""
    table: dict[str, Row] = {}
    for row in rows:
        first = table.setdefault(row.fields[0], row)
        if first is not row:
            problems.append(f"{row.place}: {row.fields[0]} is also at {first.place}; keep one")
    return table


def read_pairs(path: Path) -> dict[str, str]:
    """A table that an earlier stage wrote: each key, and the rest of its line."""
    pairs = {}
    for _, line in read_lines(path):
        key, *rest = line.split(maxsplit=1)
        pairs[key] = rest[0] if rest else ""
    return pairs


def read_sheet(path: Path) -> Iterator[Row]:
    """A table as a spreadsheet saves it: with quotes, and tabs, semicolons or commas."""
    delimiter = None
    for number, line in read_lines(path, str.rstrip):  # a leading tab is an empty cell
        if re.fullmatch("sep=.", line):
            continue
        delimiter = delimiter or next((mark for mark in "\t;," if mark in line.lstrip()), None)
        cells = line if delimiter else line.lstrip()
        fields = _split(cells, delimiter or " ", path, number)
        if any(fields):
            yield Row(f"{path}:{number}", fields)


def _split(line: str, delimiter: str, path: Path, number: int) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise UserError(f"{path}:{number}: {error}; is this the right file?") from None
    return [cell.strip() for cell in cells]


def read_cells(path: Path) -> Iterator[Entry]:
    """A list of trials or scores, with spaces between its cells, or as a spreadsheet saves it."""
    head = [line for _, line in islice(read_lines(path, str.rstrip), 100)]
    delimiter = next((mark for mark in ";,\t" if _is_delimiter(mark, head, path)), None)
    if not delimiter:
        return ((number, line.split()) for number, line in read_lines(path))
    rows = ((n, _split(line, delimiter, path, n)) for n, line in read_lines(path, str.rstrip))
    return ((number, cells) for number, cells in rows if any(cells))


def _is_delimiter(mark: str, lines: list[str], path: Path) -> bool:
    """An id may hold a comma or a semicolon, but no space. So a true delimiter leaves no spaces."""
    rows = [line.split(mark) for line in lines]
    if mark == "\t":  # A tab is a space like any other, unless cells are quoted, empty or spaced.
        if len(set(map(len, rows))) > 1:
            return False
        if all(len(cell.split()) == 1 and cell[0] != '"' for row in rows for cell in row):
            return False
    is_sheet = mark == "\t" or path.suffix.lower() == ".csv"  # Its later cells may hold remarks.
    judged = [row[:3] if is_sheet else row for row in rows if len(row) > 1]
    clean = [row for row in judged if all(len(cell.split()) < 2 for cell in row)]
    return len(clean) > len(rows) / 2


def parse_gender(text: str, place: str, problems: Problems) -> str:
    if text.lower() not in GENDERS:
        problems.append(f"{place}: '{text}' is not a gender; write f or m")
    return GENDERS.get(text.lower(), "")


def write_rows(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with replacing(path) as stream:
        stream.writelines((" ".join(map(str, row)) + "\n").encode() for row in rows)
