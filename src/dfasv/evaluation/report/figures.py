"""Which figures the systems at hand allow."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dfasv.evaluation.report import plots
from dfasv.evaluation.report.findings import Findings
from dfasv.evaluation.report.plots import Series
from dfasv.formats.archives import Archive
from dfasv.formats.tables import read_lines
from dfasv.pipeline.inspector import Inspector
from dfasv.systems.design import Design

MOST_CURVES, MOST_IN_A_STUDY, MOST_ITERATIONS = 6, len(plots.COLOURS), 8
CIRCLES = "Circles mark the minDCF; one on an axis lies beyond it."


class Figure(NamedTuple):
    name: str
    title: str
    caption: str
    job: tuple[Any, ...]  # the arguments of `plots.render`


def figures(findings: Findings, inspector: Inspector) -> Iterator[Figure]:
    yield from _overview(findings)
    yield from _negatives(findings, inspector)
    yield from _adapters(findings)
    yield from _iterations(findings)
    yield from _simplified(findings)
    yield from _short_enrollment(findings)
    yield from _centres(findings)


def _det(findings: Findings, names: list[str]) -> tuple[Any, ...]:
    return plots.det, (6.4, 5.4), findings, [names[:MOST_IN_A_STUDY]]


def _overview(findings: Findings) -> Iterator[Figure]:
    order = list(dict.fromkeys([findings.baseline(findings.ranking[0]), *findings.ranking]))
    chosen = f"The baseline and the best {MOST_CURVES - 1} others. " * (len(order) > MOST_CURVES)
    yield Figure("det", "DET curves", chosen + CIRCLES, _det(findings, order[:MOST_CURVES]))
    if len(order) > 2:
        caption = (
            "95% intervals. Systems share their speakers, so judge a difference by its own "
            "interval, not by overlap."
        )
        size = 9, 1 + 0.22 * len(order)
        yield Figure("ranking", "All systems", caption, (plots.ranking, size, findings))
    job = plots.distributions, (9.0, 3.2), findings, order[:2]
    yield Figure("scores", "Score distributions", "", job)
    if calibrated := [name for name in order[:2] if findings.ratios(name) is not None]:
        caption = (
            "Where actual meets minimum, calibration is perfect. "
            "The upright line is the operating point."
        )
        job = plots.bayes_error, (6.4, 4.2), findings, calibrated
        yield Figure("bayes-error", "Calibration", caption, job)


def _negatives(findings: Findings, inspector: Inspector) -> Iterator[Figure]:
    fewer = findings.where(adapter=..., negatives=...)
    if not fewer or "map" not in findings.systems:
        return
    series: Series = {"map": []}
    for name, system in (findings.where(adapter=...) | fewer).items():
        if any(other.adapter == system.adapter for other in fewer.values()):
            count = inspector.require(findings.models[name]).notes["negatives"]
            for label, shown in ((replace(system, negatives=0).name, name), ("map", "map")):
                series.setdefault(label, []).append((count, findings.row(shown)["min_dcf"]))
    job = plots.lines, (8, 4), "Negative samples for each target", {"minDCF": series}
    yield Figure("fig3-negatives", "minDCF against negatives (the DFA paper's Fig. 3)", "", job)


def _adapters(findings: Findings) -> Iterator[Figure]:
    full = [name for name in findings.where() | findings.where(adapter=...) if "+sim-" not in name]
    if len(full) > 2:
        yield Figure("fig4-det", "The adapters (Fig. 4)", CIRCLES, _det(findings, full))


def _iterations(findings: Findings) -> Iterator[Figure]:
    negatives: Series = defaultdict(list)
    positives: Series = defaultdict(list)
    for name in list(findings.where(adapter=...))[:MOST_IN_A_STUDY]:
        histories = defaultdict(list)
        for _, line in read_lines(findings.models[name] / "history"):
            model, _iteration, _loss, *counts = line.split()
            histories[model].append(list(map(int, counts)))
        for step in range(min(MOST_ITERATIONS + 1, max(map(len, histories.values()), default=0))):
            latest = [history[: step + 1][-1] for history in histories.values()]
            for series, mean in zip((positives, negatives), np.mean(latest, axis=0), strict=True):
                series[name].append((step, mean))
    if negatives:
        caption = (
            "The mean over the targets. Iteration 0 is the enrolled model. "
            "Simplified forms see no positives."
        )
        panels = {"Mis-verified negatives": negatives, "Mis-verified positives": positives}
        job = plots.lines, (9.5, 3.6), "Iteration", panels
        yield Figure("fig5-iterations", "Mis-verified samples by iteration (Fig. 5)", caption, job)


def _simplified(findings: Findings) -> Iterator[Figure]:
    adapted = findings.where(adapter=...)
    full = {name: name.replace("+sim-", "+") for name in adapted if "+sim-" in name}
    if pairs := [[full[name], name] for name in full if full[name] in adapted][:3]:
        job = plots.det, (4.2 * len(pairs), 4.2), findings, pairs
        yield Figure("fig6-simplified", "Full and simplified (Fig. 6)", CIRCLES, job)


def _short_enrollment(findings: Findings) -> Iterator[Figure]:
    short = findings.where(seconds=...) | findings.where(enroll=..., seconds=...)  # MAP first
    if len({system.seconds for system in short.values()}) > 1:
        panels: dict[str, Series] = {"EER, %": {}, "minDCF": {}}
        for name, system in short.items():
            for series, metric in zip(panels.values(), ("eer", "min_dcf"), strict=True):
                point = system.seconds, *findings.with_interval(name, metric)
                series.setdefault(Design(system.enroll).name, []).append(point)
        job = plots.lines, (10, 4.4), "Seconds of enrollment speech", panels, True
        title = "Error against enrollment length"
        yield Figure("enrollment-length", title, "Bars are 95% intervals.", job)
    if len(at_four := [name for name, system in short.items() if system.seconds == 4]) > 1:
        title = "DET curves with 4 s of enrollment"
        yield Figure("det-4s", title, CIRCLES, _det(findings, at_four))


def _centres(findings: Findings) -> Iterator[Figure]:
    names, model, moved = ("map-4s", "kemllr-4s"), findings.key.trials.models[0], {}
    if not findings.systems.keys() >= set(names):
        return
    for name in names:
        target, ubm = (
            Archive(findings.models[name] / f"{k}.scp")[model] for k in ("target", "anti")
        )
        moved[name] = target[:, 1:3]
    if ubm.shape[1] > 2:
        caption = (
            f"Model {model}. Dots are the UBM's centres, "
            "and arrows show where 4 s of speech took them."
        )
        job = plots.centres, (9.5, 4.6), ubm[:, 1:3], moved
        yield Figure("centres", "How far the centres move", caption, job)
