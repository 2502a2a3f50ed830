"""Which figures the systems at hand allow."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dfasv.formats.tables import read_lines
from dfasv.running import store
from dfasv.running.inspector import Inspector
from dfasv.running.layout import System
from dfasv.running.report import plots
from dfasv.running.report.findings import Findings
from dfasv.running.report.plots import Series

MOST_CURVES = 6


class Figure(NamedTuple):
    name: str
    title: str
    caption: str
    job: tuple[Any, ...]  # the arguments of `plots.render`


def figures(findings: Findings, inspector: Inspector) -> Iterator[Figure]:
    order, base = findings.ranking, findings.baseline(findings.ranking[0])
    pair, shown = (list(dict.fromkeys([base, *order]))[:count] for count in (2, MOST_CURVES))
    circles = "Circles mark the minDCF."
    caption = (
        f"The baseline and the best {len(shown) - 1} others. " * (len(order) > len(shown)) + circles
    )
    yield Figure("det", "DET curves", caption, (plots.det, (6.4, 5.4), findings, [shown]))
    if len(order) > 2:
        caption = (
            "95% intervals. Systems share their speakers, so judge a difference by its own "
            "interval, not by overlap."
        )
        yield Figure(
            "ranking", "All systems", caption, (plots.ranking, (9, 1 + 0.22 * len(order)), findings)
        )
    yield Figure(
        "scores", "Score distributions", "", (plots.distributions, (9, 3.2), findings, pair)
    )
    if calibrated := [name for name in pair if findings.ratios(name) is not None]:
        caption = (
            "Where actual meets minimum, calibration is perfect. The upright line is the "
            "operating point."
        )
        yield Figure(
            "bayes-error",
            "Calibration",
            caption,
            (plots.bayes_error, (6.4, 4.2), findings, calibrated),
        )
    yield from _dfa_study(findings, inspector)
    yield from _enrollment_study(findings)


def _dfa_study(findings: Findings, inspector: Inspector) -> Iterator[Figure]:
    adapted, fewer = findings.where(adapter=...), findings.where(adapter=..., negatives=...)
    if fewer and "map" in findings.systems:
        series: Series = {"map": []}
        for name, system in (adapted | fewer).items():
            if any(other.adapter == system.adapter for other in fewer.values()):
                count = inspector.require(findings.experiment.models(system)).notes["negatives"]
                series.setdefault(replace(system, negatives=0).name, []).append(
                    (count, findings.row(name)["min_dcf"])
                )
                series["map"].append((count, findings.row("map")["min_dcf"]))
        job = plots.lines, (8, 4), "Negative samples for each target", {"minDCF": series}
        yield Figure("fig3-negatives", "minDCF against negatives (the DFA paper's Fig. 3)", "", job)
    full = [name for name in ["map", *adapted] if "+sim-" not in name and name in findings.systems][
        :8
    ]
    if len(full) > 2:
        yield Figure(
            "fig4-det",
            "The adapters (Fig. 4)",
            "Circles mark the minDCF.",
            (plots.det, (6.4, 5.4), findings, [full]),
        )

    counts: dict[str, Series] = {"Mis-verified negatives": {}, "Mis-verified positives": {}}
    for name, system in list(adapted.items())[:8]:
        histories = defaultdict(list)
        for _, line in read_lines(findings.experiment.models(system) / "history"):
            histories[line.split()[0]].append([int(count) for count in line.split()[:2:-1]])
        for step in range(min(9, max(map(len, histories.values()), default=0))):
            means = np.mean(
                [history[min(step, len(history) - 1)] for history in histories.values()], axis=0
            )
            for panel, mean in zip(counts.values(), means, strict=True):
                panel.setdefault(name, []).append((step, mean))
    if counts["Mis-verified negatives"]:
        caption = (
            "The mean over the targets. Iteration 0 is the enrolled model. Simplified forms see "
            "no positives."
        )
        yield Figure(
            "fig5-iterations",
            "Mis-verified samples by iteration (Fig. 5)",
            caption,
            (plots.lines, (9.5, 3.6), "Iteration", counts),
        )
    if pairs := [
        [n.replace("+sim-", "+"), n]
        for n in adapted
        if "+sim-" in n and n.replace("+sim-", "+") in adapted
    ][:3]:
        yield Figure(
            "fig6-simplified",
            "Full and simplified (Fig. 6)",
            "Circles mark the minDCF.",
            (plots.det, (4.2 * len(pairs), 4.2), findings, pairs),
        )


def _enrollment_study(findings: Findings) -> Iterator[Figure]:
    short = dict(
        sorted(
            findings.where(enroll=..., seconds=...).items(),
            key=lambda item: item[1].enroll != "map",
        )
    )
    if len({system.seconds for system in short.values()}) > 1:
        panels: dict[str, Series] = {"EER, %": {}, "minDCF": {}}
        for name, system in short.items():
            for series, metric in zip(panels.values(), ("eer", "min_dcf"), strict=True):
                values = [findings.row(name)[metric + end] for end in ("", "_low", "_high")]
                series.setdefault(System(system.enroll).name, []).append((system.seconds, *values))
        job = plots.lines, (10, 4.4), "Seconds of enrollment speech", panels, True
        yield Figure(
            "enrollment-length", "Error against enrollment length", "Bars are 95% intervals.", job
        )
    at_four = {name: system for name, system in short.items() if system.seconds == 4}
    if len(at_four) > 1:
        yield Figure(
            "det-4s",
            "DET curves with 4 s of enrollment",
            "Circles mark the minDCF.",
            (plots.det, (6.4, 5.4), findings, [list(at_four)[:8]]),
        )
    if {"map-4s", "kemllr-4s"} <= at_four.keys():
        model = findings.key.trials.models[0]
        pairs = {
            name: store.model_pair(findings.experiment, at_four[name], model)
            for name in ("map-4s", "kemllr-4s")
        }
        moved = {name: pair[0][:, 1:3] for name, pair in pairs.items()}
        if moved["map-4s"].shape[1] == 2:
            caption = (
                f"Model {model}. Dots are the UBM's centres, and arrows show where 4 s of speech "
                "took them."
            )
            yield Figure(
                "centres",
                "How far the centres move",
                caption,
                (plots.centres, (9.5, 4.6), pairs["map-4s"][1][:, 1:3], moved),
            )
