"""Results against a swept setting, and their mean and spread over seeds."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from dfasv.evaluation import plots
from dfasv.evaluation.report.figures import line_figure
from dfasv.evaluation.report.findings import Findings
from dfasv.evaluation.report.parts import METRICS, Figure, Table, with_interval
from dfasv.evaluation.report.tables import change
from dfasv.formats.columns import is_number

DEVELOPMENT = (
    "A best value that is picked on these trials is a development figure: it looks better here "
    "than it will on other speakers."
)
MOST_SERIES = len(plots.COLOURS)
WIDE_RANGE = 4  # Values that span such a factor get a logarithmic axis.


class Point(NamedTuple):
    """One swept system, as seen from one of its swept settings."""

    name: str
    family: str  # the name without that setting
    value: str


def _is_seed(setting: str) -> bool:
    return setting.partition("=")[0].endswith("seed")


def _in_order(value: str) -> tuple[float, str]:
    """A sort key that orders numbers by their size, and words by the alphabet."""
    return (float(value), "") if is_number(value) else (0, value)


def points_by_setting(findings: Findings) -> dict[str, list[Point]]:
    found = defaultdict(list)
    for name, design in findings.systems.items():
        for setting in design.swept:
            key, _, value = setting.partition("=")
            others = tuple(other for other in design.swept if other != setting)
            found[key].append(Point(name, replace(design, swept=others).name, value))
    return {
        key: sorted(points, key=lambda point: (point.family, _in_order(point.value)))
        for key, points in sorted(found.items())
    }


def sweeps(findings: Findings, shown: Findings) -> Iterator[Table | Figure]:
    drawn = points_by_setting(shown)
    for key, points in points_by_setting(findings).items():
        if _is_seed(key):
            rows = [{"system": point.family} | findings.row(point.name) for point in points]
            yield over_seeds(key, pd.DataFrame(rows))
        else:
            yield _table(findings, key, points)
        if key in drawn:
            yield _figure(shown, key, drawn[key])


def _remarks(findings: Findings, points: list[Point]) -> dict[str, str]:
    """What the stages remarked on some of the values but not on all, such as a cap, by value."""
    made: dict[str, set[str]] = defaultdict(set)
    for point in points:
        for stamp in findings.made_from(point.name).values():
            made[point.value].update(stamp.notes.get("remarks", []))
    common = set.intersection(*made.values())
    return {value: " ".join(sorted(own - common)) for value, own in made.items() if own != common}


def _table(findings: Findings, key: str, points: list[Point]) -> Table:
    cells = [
        {
            "Swept system": point.family,
            key: point.value,
            "EER %": with_interval(findings.with_interval(point.name, "eer"), ".2f"),
            "minDCF": with_interval(findings.with_interval(point.name, "min_dcf"), ".4f"),
            "Change": change(findings, point.name),
        }
        for point in points
    ]
    if remarks := _remarks(findings, points):
        for row, point in zip(cells, points, strict=True):
            row["Remark"] = remarks.get(point.value, "")
    caption = f"{DEVELOPMENT} The change is in minDCF, against the baseline."
    return Table(f"sweep-{key}", f"Results against {key}", caption, pd.DataFrame(cells))


def over_seeds(key: str, results: pd.DataFrame) -> Table:
    """`results` has a row for each system and seed, with the columns of results.tsv."""
    cells = []
    for system, rows in results.groupby("system", sort=False):
        row = {"Swept system": system, "Seeds": str(len(rows))}
        for title, metric, form in (("EER %", "eer", ".2f"), ("minDCF", "min_dcf", ".4f")):
            values = rows[metric]
            row[f"Mean {title}"] = format(values.mean(), form)
            row[f"SD of {title}"] = format(values.std(), form) if len(rows) > 1 else ""
            row[f"Range of {title}"] = f"{values.min():{form}} to {values.max():{form}}"
        cells.append(row)
    caption = (
        "The mean, the standard deviation (SD) and the range over the seeds. Report the mean: the "
        "best seed is luck, and a difference that is smaller than the spread may be too."
    )
    return Table(f"sweep-{key}", f"Mean and spread over {key}", caption, pd.DataFrame(cells))


def _figure(findings: Findings, key: str, points: list[Point]) -> Figure:
    values = sorted({point.value for point in points}, key=_in_order)
    if all(map(is_number, values)) and not _is_seed(key):
        places = {value: float(value) for value in values}
        low, high = places[values[0]], places[values[-1]]
        along = plots.Axis(key, logarithmic=low > 0 and high >= WIDE_RANGE * low)
    else:
        places = {value: float(place) for place, value in enumerate(values)}
        along = plots.Axis(key, names=values)
    best_first = sorted(points, key=lambda point: findings.ranking.index(point.name))
    families = list(dict.fromkeys(point.family for point in best_first))
    # A baseline that the setting does not touch, and another tool's scores, are level lines.
    swept = {point.name for point in points}
    baseline = findings.baseline(best_first[0].name)
    outside = [name for name in findings.ranking if findings.systems[name].outside]
    unswept = [name for name in dict.fromkeys([baseline, *outside]) if name not in swept]
    level = unswept[: MOST_SERIES // 2]
    kept = families[: MOST_SERIES - len(level)]
    panels: dict[str, plots.Series] = {}
    for title, metric in METRICS.items():
        series: plots.Series = {}
        panels[title] = series
        for name in level:
            label = findings.label(name) + (" (not swept)" if name in kept else "")
            series[label] = [(place, findings.row(name)[metric]) for place in places.values()]
        for family in kept:
            series[findings.label(family)] = [
                (places[point.value], findings.row(point.name)[metric])
                for point in points
                if point.family == family
            ]
    caption = "Differences between seeds are luck." if _is_seed(key) else DEVELOPMENT
    if len(kept) < len(families):
        caption += f" These are the best {len(kept)} of {len(families)} series."
    for value, remark in _remarks(findings, points).items():
        caption += f" At {value}: {remark}"
    return line_figure(f"sweep-{key}", f"Error against {key}", caption, along, panels)
