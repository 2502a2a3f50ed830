"""Trial lists and score files. Ids are held as numbers, so ten million trials stay small."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from dfasv.errors import MOST_PROBLEMS_SHOWN, Problems, UserError
from dfasv.formats.columns import LABELS, Pair, key_layout, score_layout
from dfasv.formats.files import replacing
from dfasv.formats.subsets import Subsets, subsets_of
from dfasv.formats.tables import Entry, read_cells

MOST_TRIALS = 30_000_000


@dataclass(frozen=True, eq=False)
class Trials:
    source: str
    models: list[str]
    tests: list[str]
    model: np.ndarray  # (N,) into `models`
    test: np.ndarray  # (N,) into `tests`
    values: np.ndarray  # (N,) scores, or labels as 1, 0 and NaN for none
    lines: np.ndarray

    def __len__(self) -> int:
        return len(self.model)

    @property
    def is_target(self) -> np.ndarray:
        return self.values == 1

    @property
    def labelled(self) -> bool:
        return not np.isnan(self.values).any()

    @property
    def measurable(self) -> bool:
        return bool(self.is_target.any() and (self.values == 0).any())

    @property
    def pairs(self) -> np.ndarray:
        return self.model.astype(np.int64) * len(self.tests) + self.test

    def describe(self, rows: np.ndarray, fault: str) -> list[str]:
        """A message for each of these trials."""
        shown = rows[: MOST_PROBLEMS_SHOWN // 2]
        messages = []
        for row in shown:
            model, test = self.models[self.model[row]], self.tests[self.test[row]]
            messages.append(f"{self.source}:{self.lines[row]}: {model} {test} {fault}")
        if len(rows) > len(shown):
            messages.append(f"{self.source}: and {len(rows) - len(shown):,} more like that")
        return messages


def _scores(rows: Sequence[Sequence[str]]) -> list[float]:
    scores = [float(row[2]) for row in rows]
    if not np.isfinite(scores).all():
        raise ValueError
    return scores


def _labels(rows: Sequence[Sequence[str]]) -> list[float]:
    return [LABELS[row[2].lower()] if len(row) != 2 else math.nan for row in rows]


def collect(
    source: object, entries: Iterable[Entry], problems: Problems, scores: bool = False
) -> Trials:
    """Check and number entries of [model, test, label] or, for `scores`, [model, test, score]."""
    # Looking up a new id gives it the next number.
    models: dict[str, int] = defaultdict(lambda: len(models))
    tests: dict[str, int] = defaultdict(lambda: len(tests))
    model, test, lines, values = array("i"), array("i"), array("i"), array("d")
    earlier = len(problems)
    parse, form = _labels, "'model test [target|nontarget]'"
    if scores:
        parse, form = _scores, "'model test score', with a finite score such as -1.5"

    def add(batch: Sequence[Entry]) -> None:
        numbers, rows = zip(*batch, strict=True)
        try:
            values.fromlist(parse(rows))
        except LookupError, ValueError:
            if len(batch) > 1:
                for entry in batch:  # They are tried one by one, to find the bad lines.
                    add([entry])
            else:
                found = " ".join(rows[0])[:80]
                problems.append(f"{source}:{numbers[0]}: found '{found}'; write {form}")
            return
        model.fromlist([models[row[0]] for row in rows])
        test.fromlist([tests[row[1]] for row in rows])
        lines.fromlist(list(numbers))

    entries = iter(entries)
    while batch := list(islice(entries, 500)):
        add(batch)
        if len(problems) > 10 * MOST_PROBLEMS_SHOWN:
            problems.raise_any()
        if len(lines) > MOST_TRIALS:
            place = f"{source}:{lines[MOST_TRIALS]}"
            raise UserError(f"{place}: the limit is {MOST_TRIALS:,} trials; split the list")
    columns = map(np.asarray, (model, test, values, lines))
    trials = Trials(str(source), list(models), list(tests), *columns)
    pairs, unlabelled = trials.pairs, np.isnan(trials.values)
    if (np.diff(np.sort(pairs)) == 0).any():
        order = np.argsort(pairs, kind="stable")
        is_like_the_last = np.diff(pairs[order]) == 0
        repeated = np.sort(order[1:][is_like_the_last])
        problems += trials.describe(repeated, "is repeated; keep one")
    if not unlabelled.all():
        problems += trials.describe(np.flatnonzero(unlabelled), "has no label; label all or none")
    for names, codes in ((trials.models, trials.model), (trials.tests, trials.test)):
        unfit = [code for code, name in enumerate(names) if name.split() != [name]]
        if unfit:
            rows = np.flatnonzero(np.isin(codes, unfit))
            problems += trials.describe(rows, "has an id that is empty or holds a space; mend it")
    if not len(trials) and len(problems) == earlier:
        problems.append(f"{source}: no trials; write lines of {form}")
    return trials


def entries(path: Path, columns: str | None = None) -> Iterator[Entry]:
    """The lines of a trial list as [model, test, label], in whatever order the file has them."""
    return key_layout(path, columns).entries(path)


def read_trials(path: Path, columns: str | None = None) -> Trials:
    problems = Problems()
    layout = key_layout(path, columns)
    trials = collect(path, layout.entries(path), problems)
    problems.raise_any()
    if layout.side is not None and all(test.endswith(":a") for test in trials.tests):
        return without_side_a(trials)
    return trials


def without_side_a(trials: Trials) -> Trials:
    """NIST's keys give side a to mono files, which other lists name with no side."""
    return replace(trials, tests=[test.removesuffix(":a") for test in trials.tests])


def read_key(path: Path, columns: str | None = None) -> Trials:
    key = read_trials(path, columns)
    if not key.measurable:
        raise UserError(
            f"{path}: error rates need both kinds of trial; write 'model test target|nontarget'"
        )
    return key


def key_subsets(path: Path, columns: str | None = None) -> Subsets:
    """The subsets that a key's further columns make. A key with none is not read to its end."""
    layout = key_layout(path, columns)

    def others() -> Iterator[dict[str, str]]:
        rows = read_cells(path)
        return (layout.other_cells(cells) for line, cells in rows if line >= layout.first_line)

    return subsets_of(others()) if any(islice(others(), 1000)) else {}


def look_up(trials: Trials, table: Trials) -> np.ndarray:
    """The table's value for each trial, joined by ids. It may hold other trials too."""

    def renumbered(ours: list[str], theirs: list[str]) -> np.ndarray:
        numbers = {name: number for number, name in enumerate(theirs)}
        return np.array([numbers.get(name, -1) for name in ours], np.int64)

    model = renumbered(trials.models, table.models)[trials.model]
    test = renumbered(trials.tests, table.tests)[trials.test]
    wanted = np.where((model < 0) | (test < 0), -1, model * len(table.tests) + test)
    held = table.pairs
    del model, test
    if np.array_equal(wanted, held):
        return table.values
    # Both sides are sorted, because a search for sorted values stays in the cache.
    held_order, wanted_order = np.argsort(held), np.argsort(wanted)
    rows = np.searchsorted(held[held_order], wanted[wanted_order])
    np.minimum(rows, len(held) - 1, out=rows)  # A missing trial may be placed past the end.
    rows[wanted_order] = held_order[rows]  # This undoes both sorts.
    missing = np.flatnonzero(held[rows] != wanted)
    Problems(trials.describe(missing, f"is not in {table.source}")).raise_any(
        "Add these trials to that file, or take them out of the list."
    )
    return table.values[rows]


def read_scores(path: Path, trials: Trials, columns: str | None = None) -> np.ndarray:
    """A score for each trial. `columns`, such as 'model,test,-,score', is for an unclear file."""
    models = {model: number for number, model in enumerate(trials.models)}
    tests = {test: number for number, test in enumerate(trials.tests)}

    def count_trials(pairs: list[Pair]) -> int:
        codes = [models[model] * len(tests) + tests[test] for model, test in pairs]
        return int(np.isin(trials.pairs, codes).sum())

    problems = Problems()
    layout = score_layout(path, models, tests, count_trials, columns)
    table = collect(path, layout.entries(path), problems, scores=True)
    problems.raise_any()
    return look_up(trials, table)


def columns_for_each(columns: list[str], files: int) -> list[str | None]:
    """--columns is given for no score file, once for all of them, or once for each."""
    if len(columns) == files:
        return list(columns)
    if len(columns) > 1:
        raise UserError(f"give --columns once, or once for each of the {files} score files")
    return [columns[0] if columns else None] * files


def write_trials(path: Path, trials: Trials, scores: np.ndarray | None = None) -> None:
    """The trials in their own order: with scores, else with their labels if they have any."""
    models, tests = np.array(trials.models, object), np.array(trials.tests, object)
    values, form = scores, "{} {} {:.9g}\n"
    if values is None:
        values = np.empty(len(trials), object)
        values[trials.is_target] = "target"
        values[~trials.is_target] = "nontarget"
        form = "{} {} {}\n" if trials.labelled else "{} {}\n"
    with replacing(path) as stream:
        for start in range(0, len(trials), 100_000):
            part = slice(start, start + 100_000)
            columns = models[trials.model[part]], tests[trials.test[part]], values[part]
            cells = [column.tolist() for column in columns]
            # `map` takes one cell from each column.
            text = "".join(map(form.format, *cells, strict=True))
            stream.write(text.encode())
