"""What a report is made of."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

CIRCLES = (
    "A circle marks each system's minDCF. If that point is outside the plot, as it is when there "
    "are no false alarms, the circle is drawn at the edge."
)
METRICS = {"minDCF": "min_dcf", "EER, %": "eer"}  # as they are titled, and their columns


class Table(NamedTuple):
    """Every cell is formatted already. `name` is that of its files in report/."""

    name: str
    title: str
    caption: str
    cells: pd.DataFrame
    links: Mapping[str, str] = {}  # On the page, a cell with this text leads to this address.


class Figure(NamedTuple):
    name: str
    title: str
    caption: str
    job: tuple[Any, ...]  # the arguments of `plots.render`
    series: Sequence[str] = ()  # the labels of its lines; if it has any, the job also gets styles


class Section(NamedTuple):
    title: str
    parts: Sequence[Table | Figure]
    folded: bool = False  # The page shows only its title until it is clicked.


def number(value: float, form: str) -> str:
    """A missing value gives an empty cell, and one that rounds to zero has no sign."""
    if pd.isna(value):
        return ""
    text = format(value, form)
    return text[1:] if re.fullmatch(r"[+-][0.]+%?", text) else text


def with_interval(estimate: Iterable[float], form: str) -> str:
    value, low, high = (number(each, form) for each in estimate)
    return f"{value} [{low}, {high}]" if low else value


def both_metrics(row: Mapping[str, float] | None) -> str:
    """The cell of a table that has a column for each condition or subset."""
    return f"{row['min_dcf']:.4f} ({row['eer']:.2f}%)" if row else ""
