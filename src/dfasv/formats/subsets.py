"""Subsets of a trial list, made from the columns of a key that follow the label."""

from array import array
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from dfasv.errors import UserError
from dfasv.formats.files import replacing

MOST_VALUES = 12  # A column with more values holds ids or measurements, not kinds of trial.
YES, NO = {"y", "yes", "true", "1"}, {"n", "no", "false", "0"}
type Subsets = dict[str, np.ndarray]  # Each name has a boolean mask over the trials.


def subsets_of(rows: Iterable[Mapping[str, str]], whole_too: bool = False) -> Subsets:
    """`rows` holds each trial's other cells, by the names of their columns.

    A column of Y and N gives one subset, under the column's name. Any other column gives one for
    each value, as `name=value`. A subset of all the trials is left out, unless `whole_too`.
    """
    members: dict[str, dict[str, array[int]]] = {}
    too_varied: set[str] = set()
    count = 0
    for count, row in enumerate(rows, 1):
        for column, value in row.items():
            if value and column not in too_varied:
                by_value = members.setdefault(column, {})
                by_value.setdefault(value, array("i")).append(count - 1)
                if len(by_value) > MOST_VALUES:
                    too_varied.add(column)
                    del members[column]

    subsets: Subsets = {}
    for column, by_value in members.items():
        is_switch = {value.lower() for value in by_value} <= YES | NO
        for value, places in sorted(by_value.items()):
            if is_switch and value.lower() in NO:
                continue
            name = "_".join((column if is_switch else f"{column}={value}").split())
            subsets.setdefault(name, np.zeros(count, bool))[np.asarray(places)] = True
    return {name: mask for name, mask in subsets.items() if whole_too or not mask.all()}


def write_subsets(path: Path, subsets: Subsets) -> None:
    """The first line has the names. Then each trial has a line, with a 0 or a 1 for each name."""
    with replacing(path) as stream:
        stream.write(" ".join(subsets).encode() + b"\n")
        if subsets:
            digits = np.column_stack(list(subsets.values())).astype(np.uint8) + ord("0")
            stream.write(np.insert(digits, len(subsets), ord("\n"), axis=1).tobytes())


def read_subsets(path: Path) -> Subsets:
    """What `write_subsets` wrote, or nothing if there is no such file."""
    if not path.exists():
        return {}
    header, _, body = path.read_bytes().partition(b"\n")
    names = header.decode(errors="replace").split()
    if len(body) % (len(names) + 1):
        raise UserError(f"{path}: it is damaged; run stage 1 again")
    digits = np.frombuffer(body, np.uint8).reshape(-1, len(names) + 1)
    return {name: digits[:, column] == ord("1") for column, name in enumerate(names)}
