"""The two papers' tables and figures. Each appears once its systems have been scored."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dfasv.evaluation import plots
from dfasv.evaluation.report.figures import curves, det_figure, line_figure
from dfasv.evaluation.report.findings import Findings
from dfasv.evaluation.report.parts import METRICS, Figure, Table
from dfasv.evaluation.report.tables import BUILT_IN_SUBSETS, change
from dfasv.formats.archives import Archive
from dfasv.formats.tables import read_lines
from dfasv.maths.evaluation import agreement
from dfasv.systems.design import Design

MOST_CURVES, MOST_ITERATIONS = len(plots.COLOURS), 8
# Table 1 of Chao, Tsai and Wang: minDCF on NIST 2001.
PAPER = {
    "map": 0.0460,
    "map+mve": 0.0434,
    "map+lr-mvse": 0.0394,
    "map+e-mvse70": 0.0413,
    "map+e-mvse140": 0.0415,
    "map+sim-lr-mvse": 0.0390,
    "map+sim-e-mvse70": 0.0420,
    "map+sim-e-mvse140": 0.0416,
}


def papers(findings: Findings, shown: Findings) -> Iterator[Table | Figure]:
    """The tables hold all the `findings`, and the figures the systems that are `shown`."""
    yield _by_gender(findings)
    yield _agreement(findings)
    yield _times(findings)
    for figures in (_negatives, _adapters, _iterations, _simplified, _short_enrollment, _centres):
        yield from figures(shown)


def _in_paper(name: str) -> str:
    """The cell that gives a system's minDCF in the paper, and its change against MAP there."""
    if name not in PAPER:
        return ""
    if name == "map":
        return f"{PAPER[name]:.4f}"
    return f"{PAPER[name]:.4f} ({PAPER[name] / PAPER['map'] - 1:+.1%})"


def _by_gender(findings: Findings) -> Table:
    rows = []
    in_paper = [name for name in PAPER if name in findings.systems]
    others = [name for name in findings.ranking if name not in PAPER]
    for name in in_paper + others:
        row = {"System": name}
        for subset, values in findings.measured[name].notes["subsets"].items():
            if subset in BUILT_IN_SUBSETS:
                row[f"minDCF {subset}"] = f"{values['min_dcf']:.4f}"
                row[f"EER % {subset}"] = f"{values['eer']:.2f}"
        rows.append(row | {"Change": change(findings, name), "The paper's minDCF": _in_paper(name)})
    title = "Pooled and by gender (the DFA paper's Table 1)"
    caption = "The last column is not ours: it is Chao, Tsai and Wang's Table 1, on NIST 2001."
    return Table("table1", title, caption, pd.DataFrame(rows))


def _agreement(findings: Findings) -> Table:
    outside = [name for name in findings.ranking if findings.systems[name].outside]
    rows = []
    for name in dict.fromkeys(["map+lr-mvse", findings.ranking[0], *outside]):
        if name not in findings.systems or findings.baseline(name) == name:
            continue
        base = findings.baseline(name)
        for row in agreement(findings.detection(base), findings.detection(name), findings.costs):
            kind_of_trial, *counts, p = row.values()
            rows.append([base, name, kind_of_trial, *counts, format(p, ".2g")])
    cases = "Both right", "Only first", "Only second", "Both wrong"
    cells = pd.DataFrame(rows, columns=["First", "Second", "Trials", *cases, "McNemar p"])
    caption = (
        "Decisions at each system's minDCF threshold. McNemar's test takes trials as "
        "independent, which they are not: trust the bootstrap more."
    )
    return Table("table2", "Agreement (the DFA paper's Table 2)", caption, cells)


def _is_simplified(name: str) -> bool:
    return "+sim-" in name


def _full_form(simplified: str) -> str:
    """The system that has the full form of this one's adapter."""
    return simplified.replace("+sim-", "+")


def _notes_on_models(findings: Findings, name: str) -> dict[str, Any]:
    _, stamp = findings.models(name)
    return stamp.notes


def _times(findings: Findings) -> Table:
    adapted = findings.map_with("adapter")
    rows = []
    seconds = {name: _notes_on_models(findings, name)["seconds"] for name in adapted}
    for name, taken in seconds.items():
        full = seconds.get(_full_form(name)) if _is_simplified(name) else None
        rows.append([name, f"{1000 * taken:.1f}", f"{taken / full:.2f}" if full else ""])
    cells = pd.DataFrame(rows, columns=["System", "ms a speaker", "Share of the full form"])
    caption = (
        "The median processor time in the adapter itself. The paper expects a quarter for the "
        "simplified forms, given as many positives as negatives."
    )
    return Table("times", "Adaptation time", caption, cells)


def _det(findings: Findings, name: str, title: str, systems: list[str]) -> Figure:
    return det_figure(name, title, {"": curves(findings, systems[:MOST_CURVES])}, findings.costs)


def _negatives(findings: Findings) -> Iterator[Figure]:
    fewer = findings.map_with("adapter", "negatives")
    if not fewer or "map" not in findings.systems:
        return
    series: plots.Series = {findings.label("map"): []}
    sentences = ["MAP uses no negatives, so its line is level."]
    for name, design in (findings.map_with("adapter") | fewer).items():
        if any(other.adapter == design.adapter for other in fewer.values()):
            count = _notes_on_models(findings, name)["negatives"]
            family = replace(design, negatives=0).name
            if count < design.negatives:
                sentences.append(
                    f"A cohort gives only {count} negatives, so a system that asks for "
                    f"{design.negatives} is drawn at {count}."
                )
            for line, system in ((family, name), ("map", "map")):
                point = count, findings.row(system)["min_dcf"]
                series.setdefault(findings.label(line), []).append(point)
    title = "minDCF against negatives (the DFA paper's Fig. 3)"
    caption = " ".join(dict.fromkeys(sentences))
    along = plots.Axis("Negative samples for each target")
    yield line_figure("fig3-negatives", title, caption, along, {"minDCF": series})


def _adapters(findings: Findings) -> Iterator[Figure]:
    names = [*findings.map_with(), *findings.map_with("adapter")]
    full = [name for name in names if not _is_simplified(name)]
    if len(full) > 2:
        yield _det(findings, "fig4-det", "The adapters (Fig. 4)", full)


def _iterations(findings: Findings) -> Iterator[Figure]:
    negatives: plots.Series = defaultdict(list)
    positives: plots.Series = defaultdict(list)
    for name in list(findings.map_with("adapter"))[:MOST_CURVES]:
        histories = defaultdict(list)
        folder, _ = findings.models(name)
        for _, line in read_lines(folder / "history"):
            model, _iteration, _loss, *counts = line.split()
            histories[model].append(list(map(int, counts)))
        longest = max(map(len, histories.values()), default=0)
        for step in range(min(MOST_ITERATIONS + 1, longest)):
            # A model that stopped early keeps its last counts.
            latest = [history[min(step, len(history) - 1)] for history in histories.values()]
            wrong_positives, wrong_negatives = np.mean(latest, axis=0)
            if not _is_simplified(name):
                positives[findings.label(name)].append((step, wrong_positives))
            negatives[findings.label(name)].append((step, wrong_negatives))
    if negatives:
        caption = "The mean over the targets. Iteration 0 is the enrolled model."
        panels = {"Mis-verified negatives": negatives}
        if any(count for points in positives.values() for _, count in points):
            panels["Mis-verified positives"] = positives
            caption += " Simplified forms see no positives."
        else:
            caption += " No positive sample was mis-verified, so only the negatives are drawn."
        title = "Mis-verified samples by iteration (Fig. 5)"
        yield line_figure("fig5-iterations", title, caption, plots.Axis("Iteration"), panels)


def _simplified(findings: Findings) -> Iterator[Figure]:
    adapted = findings.map_with("adapter")
    pairs = [
        [_full_form(name), name]
        for name in adapted
        if _is_simplified(name) and _full_form(name) in adapted
    ]
    if pairs:
        panels = {findings.label(pair[0]): curves(findings, pair) for pair in pairs[:3]}
        yield det_figure("fig6-simplified", "Full and simplified (Fig. 6)", panels, findings.costs)


def _short_enrollment(findings: Findings) -> Iterator[Figure]:
    short = findings.map_with("seconds") | findings.map_with("enroll", "seconds")  # MAP is first.
    if len({design.seconds for design in short.values()}) > 1:
        panels: dict[str, plots.Series] = {title: {} for title in METRICS}
        for name, design in short.items():
            for title, metric in METRICS.items():
                point = design.seconds, *findings.with_interval(name, metric)
                panels[title].setdefault(findings.label(Design(design.enroll).name), []).append(
                    point
                )
        along = plots.Axis("Seconds of enrollment speech", logarithmic=True)
        title = "Error against enrollment length"
        yield line_figure("enrollment-length", title, "Bars are 95% intervals.", along, panels)
    at_four = [name for name, design in short.items() if design.seconds == 4]
    if len(at_four) > 1:
        yield _det(findings, "det-4s", "DET curves with 4 s of enrollment", at_four)


def _centres(findings: Findings) -> Iterator[Figure]:
    names = "map-4s", "kemllr-4s"
    model = findings.key.trials.models[0]
    if not findings.systems.keys() >= set(names):
        return

    def means(system: str, kind: str) -> np.ndarray:
        folder, _ = findings.models(system)
        return Archive(folder / f"{kind}.scp")[model]

    ubm = means("map-4s", "anti")  # Without an adapter, the anti-model is the UBM.
    drawn = slice(1, 3)  # the two features after the energy
    if ubm.shape[1] > 2:
        moved = {findings.label(name): means(name, "target")[:, drawn] for name in names}
        caption = (
            f"Model {findings.as_named(model)}. Dots are the UBM's centres, "
            "and arrows show where 4 s of speech took them."
        )
        job = plots.centres, ubm[:, drawn], moved
        yield Figure("centres", "How far the centres move", caption, job)
