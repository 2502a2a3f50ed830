"""Which column of a key or a score file is which. Every tool writes them in its own order."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from dfasv.errors import UserError
from dfasv.formats.tables import Entry, read_cells

SAMPLE = 1000  # lines from which the columns are judged
MOST_COLUMNS = 50  # Those after these are not looked at.
LABELS = dict.fromkeys(("target", "tgt", "true", "1"), 1.0) | dict.fromkeys(
    ("nontarget", "non-target", "imp", "impostor", "imposter", "false", "0"), 0.0
)
TITLES = {
    "model": "model|modelid|enroll?|enroll?id|enroll?ment",
    "test": "test|testid|segment|segmentid",
    "side": "side|channel",
    "label": "label|targettype|trialtype|istarget|key",
    "score": "scores?|llr",
    "gender": "gender|sex",
    "scored": "isscored|scored",
}
type Rows = Sequence[Sequence[str]]
type Pair = tuple[str, str]


class Layout(NamedTuple):
    """Columns count from 0. `value` is the label's or the score's."""

    model: int = 0
    test: int = 1
    value: int = 2
    side: int | None = None  # NIST's lists give a test as a segment and a side.
    first_line: int = 1  # What stands above it is a header.
    titles: Sequence[str] = ()

    @property
    def ids(self) -> tuple[int, int]:
        """The columns of the model and the test."""
        return self.model, self.test

    def pair(self, cells: Sequence[str]) -> Pair:
        side = "" if self.side is None else f":{cells[self.side].lower()}"
        return cells[self.model], cells[self.test] + side

    def entries(self, path: Path) -> Iterator[Entry]:
        """Each line as [model, test, value]. A line that is too short is given as one cell."""
        lines = read_cells(path)
        if self._replace(titles=()) == Layout():  # The usual form may have millions of lines.
            return lines
        return ((n, self._arranged(cells)) for n, cells in lines if n >= self.first_line)

    def _arranged(self, cells: Sequence[str]) -> Sequence[str]:
        if len(cells) <= max(self.model, self.test, self.side or 0):
            return [" ".join(cells)]
        if len(cells) <= self.value:  # A trial list may have no labels.
            return list(self.pair(cells))
        return [*self.pair(cells), cells[self.value]]

    def other_cells(self, cells: Sequence[str]) -> dict[str, str]:
        """The cells that are not the trial or its label, by their titles or else their numbers."""
        titles = dict(enumerate(self.titles))
        return {
            titles.get(column) or f"column{column + 1}": cell
            for column, cell in enumerate(cells)
            if column not in (self.model, self.test, self.value, self.side)
        }


def role_of(title: str) -> str:
    """What a column with this title holds, as a key of TITLES; or the title, if it is unknown."""
    word = re.sub("[^a-z0-9]", "", title.lower())
    return next((role for role, known in TITLES.items() if re.fullmatch(known, word)), title)


def is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _is_label(cell: str) -> bool:
    return cell.lower() in LABELS


def _is_side(cell: str) -> bool:
    return cell.lower() in ("a", "b")


def _columns_of(kind: Callable[[str], bool], rows: Rows) -> list[int]:
    """The columns in which most cells are of this kind. The other cells are reported later."""
    fitting = Counter(i for row in rows for i, cell in enumerate(row[:MOST_COLUMNS]) if kind(cell))
    return sorted(column for column, count in fitting.items() if count > len(rows) / 2)


def _titled(titles: Sequence[str], value: str) -> Layout | None:
    roles = [role_of(title) for title in titles]
    if not {"model", "test", value} <= set(roles):
        return None
    side = roles.index("side") if "side" in roles else None
    return Layout(roles.index("model"), roles.index("test"), roles.index(value), side, 1, titles)


def _named(columns: str, value: str, option: str) -> Layout:
    layout = _titled([name.strip().strip("-") for name in columns.split(",")], value)
    if not layout:
        raise UserError(
            f"{option}={columns}: name the columns in order, with model, test and {value} among "
            f"them and - for any other, as in {option}=model,test,-,{value}"
        )
    return layout


def is_unknown_header(first: Sequence[str], rest: Rows, label: int) -> bool:
    """A header has no label, and its titles stand in no other row."""
    has_label = label < len(first) and _is_label(first[label])
    if has_label or not rest:
        return False
    return {cell for row in rest for cell in row}.isdisjoint(filter(None, first))


def key_layout(path: Path, columns: str | None = None) -> Layout:
    """The layout of a trial list: as `columns` names it, by its header, or by where labels are."""
    sample = list(islice(read_cells(path), SAMPLE))
    rows = [cells for _, cells in sample]
    if columns:
        layout = _named(columns, "label", "--key-columns")
        if rows and is_unknown_header(rows[0], rows[1:], layout.value):
            return layout._replace(first_line=sample[0][0] + 1)
        return layout
    for number, cells in sample[:10]:
        if any(map(_is_label, cells)):
            break
        if titled := _titled(cells, "label"):
            return titled._replace(first_line=number + 1)
        if [role_of(cell) for cell in cells] == ["model", "test"]:
            return Layout(first_line=number + 1)
    labels = _columns_of(_is_label, [row for row in rows if len(row) > 2])
    # 0 and 1 may as well be a channel or an id, so a column of words comes first.
    words = [column for column in _columns_of(lambda cell: len(cell) > 1, rows) if column in labels]
    candidates = words or labels
    if not candidates or 2 in candidates:
        return Layout()
    if len(candidates) > 1:
        raise UserError(
            f"{path}: more than one column could hold the labels; write 'model test label', or "
            "name the columns, as in --key-columns=model,test,-,label"
        )
    [label] = candidates
    model, test = [column for column in range(3) if column != label][:2]
    has_side = label == 3 and 2 in _columns_of(_is_side, rows)
    return Layout(model, test, label, 2 if has_side else None)


def score_layout(
    path: Path,
    models: Collection[str],
    tests: Collection[str],
    count_trials: Callable[[list[Pair]], int],
    columns: str | None = None,
) -> Layout:
    """The ids show the columns of the model and the test, and the values show the score's."""
    if columns:
        layout = _named(columns, "score", "--columns")
        sample = list(islice(read_cells(path), 10))
        if not any(":" in test for test in tests):
            layout = layout._replace(side=None)
    else:
        layout, sample = _id_columns(path, models, tests, count_trials)
    # What stands above the key's first model is a title, a header, or trials that nobody asks for.
    ours = [
        place
        for place, (_, cells) in enumerate(sample)
        if len(cells) > layout.model and cells[layout.model] in models
    ]
    header: Sequence[str] = ()
    if ours:
        first_line, _ = sample[ours[0]]
        layout = layout._replace(first_line=first_line)
        if ours[0] > 0:
            _, header = sample[ours[0] - 1]
    elif sample:
        line, cells = sample[0]
        if not any(map(is_number, cells)):
            layout = layout._replace(first_line=line + 1)
    if columns:
        return layout
    rows = [cells for _, cells in sample[ours[0] :]]
    return layout._replace(value=_score_column(path, rows, layout, header))


def _id_columns(
    path: Path,
    models: Collection[str],
    tests: Collection[str],
    count_trials: Callable[[list[Pair]], int],
) -> tuple[Layout, list[Entry]]:
    """The columns that name the most trials, in the first stretch of the file that names any."""
    lines = read_cells(path)
    while sample := list(islice(lines, SAMPLE)):
        rows = [cells[:MOST_COLUMNS] for _, cells in sample]
        named: dict[Layout, list[Pair]] = {}
        for row in rows:
            for layout in _readings(row, models, tests):
                named.setdefault(layout, []).append(layout.pair(row))
        if len(named) == 1:
            return next(iter(named)), sample
        counts = {layout: count_trials(pairs) for layout, pairs in named.items()}
        most = max(counts.values(), default=0)
        if not most:
            continue
        best = sorted((each for each in counts if counts[each] == most), key=lambda each: each.ids)
        if best[0].ids != (0, 1) and len({frozenset(each.ids) for each in best}) > 1:
            raise _unclear(path, "the key's ids stand in more than two columns")
        return best[0], sample
    example = f"{next(iter(models), '')} {next(iter(tests), '')}"
    raise UserError(
        f"{path}: no line names a trial of the key, whose ids look like '{example}'; "
        "write lines of 'model test score', with the key's ids"
    )


def _readings(
    row: Sequence[str], models: Collection[str], tests: Collection[str]
) -> Iterator[Layout]:
    """Each way in which a row names a model and a test."""
    for model in (column for column, cell in enumerate(row) if cell in models):
        for test in (column for column in range(len(row)) if column != model):
            if row[test] in tests:
                yield Layout(model, test)
            elif test + 1 < len(row) and f"{row[test]}:{row[test + 1].lower()}" in tests:
                yield Layout(model, test, side=test + 1)


def _score_column(path: Path, rows: Rows, layout: Layout, header: Sequence[str]) -> int:
    numeric = [c for c in _columns_of(is_number, rows) if c not in layout.ids]
    titled = [column for column, title in enumerate(header) if role_of(title) == "score"]
    if len(header) == len(rows[0]) and len(titled) == 1 and titled[0] in numeric:
        return titled[0]
    if layout.ids == (0, 1) and all(len(row) <= 3 for row in rows):
        return 2
    if not numeric:
        found = " ".join(rows[0])[:80]
        raise UserError(f"{path}: no column holds numbers, as in '{found}'; write scores like -1.5")
    likely = [c for c in numeric if _may_be_scores([row[c] for row in rows if len(row) > c])]
    if len(likely) != 1:
        listed = " and ".join(str(column + 1) for column in likely or numeric)
        raise _unclear(path, f"the values do not show which column is the score (look at {listed})")
    return likely[0]


def _may_be_scores(cells: Sequence[str]) -> bool:
    """Labels, decisions and line numbers are numbers too."""
    values = [float(cell) for cell in cells if is_number(cell)]
    counts_lines = len(values) > 2 and all(
        after == before + 1 for before, after in pairwise(values)
    )
    return not counts_lines and not set(values) <= {-1, 0, 1}


def _unclear(path: Path, reason: str) -> UserError:
    return UserError(
        f"{path}: {reason}; write 'model test score', or name the columns in order, "
        "as in --columns=model,test,-,score"
    )
