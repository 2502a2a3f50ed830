"""Drawing. Series differ in colour (Okabe and Ito's palette), in dashes and in markers."""

import io
from collections.abc import Callable
from threading import Lock
from typing import Any

import numpy as np
from scipy.special import expit, ndtri

from dfasv.evaluation.report.findings import Findings
from dfasv.maths.metrics import CostOptions, Detection

COLOURS = ("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#777777")
DASHES = ("-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)), (0, (8, 2)), (0, (2, 2)), (0, (1, 3)))
MARKERS = "os^DvPX*"
TICKS = np.array([0.001, 0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80, 95])
STYLE: Any = {
    "text.parse_math": False,
    "axes.grid": True,
    "grid.color": "#e4e4e4",
    "axes.axisbelow": True,
    "pdf.fonttype": 42,
    "legend.fontsize": 9,
    "legend.handlelength": 3.2,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
Series = dict[str, list[tuple[float, ...]]]  # label -> (x, y) or (x, y, low, high)
_drawing = Lock()  # the style is global, and a Dask worker may have several threads


def render(
    draw: Callable[..., None], size: tuple[float, float], *arguments: Any
) -> tuple[bytes, bytes]:
    """A figure as PNG and PDF."""
    import matplotlib
    from matplotlib.figure import Figure

    with _drawing, matplotlib.rc_context(STYLE):
        figure, png, pdf = Figure(size, layout="constrained"), io.BytesIO(), io.BytesIO()
        draw(figure, *arguments)
        figure.savefig(png, format="png", dpi=130)
        figure.set_layout_engine("none")  # laid out already
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return png.getvalue(), pdf.getvalue()


def _style(i: int) -> dict[str, Any]:
    return {"color": COLOURS[i % 8], "linestyle": DASHES[(i + i // 8) % 8], "linewidth": 1.5}


def _det(axes: Any, curves: dict[str, Detection], costs: CostOptions) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ndtri(TICKS / 100), [f"{tick:g}" for tick in TICKS])
    fewest = max(0.5 / (~next(iter(curves.values())).is_target).sum(), 2e-4)
    highest = max(d.rates[0][costs.cost(*d.rates).argmin()] for d in curves.values())
    xlim, ylim = ndtri([[min(fewest, 0.1), 0.5], [0.005, np.clip(highest + 0.2, 0.6, 0.99)]])
    for i, (name, detection) in enumerate(curves.items()):
        y, x = ndtri(np.clip(detection.rates, 1e-7, 1 - 1e-7))
        cost = costs.cost(*detection.rates)
        axes.plot(x, y, label=f" {name}" + ("" if cost.min() else ": no errors"), **_style(i))
        best = np.clip(x[cost.argmin()], *xlim), np.clip(y[cost.argmin()], *ylim)
        axes.plot(*best, "o", mfc="none", mec=COLOURS[i % 8], ms=10, mew=1.5, clip_on=False)
    axes.set(xlim=xlim, ylim=ylim)
    axes.set(xlabel="False alarms, %", ylabel="Misses, %")
    axes.legend(loc="lower left")


def det(figure: Any, findings: Findings, panels: list[list[str]]) -> None:
    for axes, names in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        _det(axes, {name: findings.detection(name) for name in names}, findings.costs)


def ranking(figure: Any, findings: Findings) -> None:
    names, panels = findings.ranking, figure.subplots(1, 2, sharey=True)
    for axes, metric, label in zip(panels, ("min_dcf", "eer"), ("minDCF", "EER, %"), strict=True):
        value, low, high = zip(*(findings.with_interval(n, metric) for n in names), strict=True)
        axes.hlines(range(len(names)), low, high, color=COLOURS[1])
        axes.plot(value, range(len(names)), "o", color=COLOURS[0], clip_on=False)
        axes.set(xlabel=label, xlim=(0, None), ylim=(len(names) - 0.5, -0.5))
    panels[0].set_yticks(range(len(names)), names)


def distributions(figure: Any, findings: Findings, names: list[str]) -> None:
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        detection = findings.detection(name)
        edges = np.histogram_bin_edges(detection.scores, 70)
        for i, label in ((1, "nontarget"), (2, "target")):
            scores = detection.scores[detection.is_target == (label == "target")]
            heights, _ = np.histogram(scores, edges, density=True)
            axes.stairs(heights, edges, label=label, **_style(i))
        axes.set(xlabel="Score", ylabel="Density")
        axes.set_title(name, fontsize=10)
        axes.legend()


def bayes_error(figure: Any, findings: Findings, names: list[str]) -> None:
    axes, log_odds = figure.subplots(), np.linspace(-7, 4, 111)
    prior = expit(log_odds)
    default = np.minimum(prior, 1 - prior)
    for i, name in enumerate(names):
        ratios, detection = findings.ratios(name), findings.detection(name)
        assert ratios is not None
        misses, alarms = Detection(ratios, detection.is_target).rates_at(-log_odds)
        least = [(p * detection.rates[0] + (1 - p) * detection.rates[1]).min() for p in prior]
        actual, style = prior * misses + (1 - prior) * alarms, {"color": COLOURS[i], "lw": 1 + i}
        axes.plot(log_odds, actual / default, label=f" {name}: actual", **style)
        axes.plot(log_odds, least / default, ":", label=f" {name}: minimum", **style)
    axes.axvline(-findings.costs.threshold, color=COLOURS[7], lw=1)
    axes.set(xlabel="Prior log-odds", ylabel="Normalized Bayes error", ylim=(0, 1.25))
    axes.legend()


def lines(figure: Any, xlabel: str, panels: dict[str, Series], doubling: bool = False) -> None:
    row = figure.subplots(1, len(panels), squeeze=False, sharey=not doubling)[0]
    for axes, (ylabel, series) in zip(row, panels.items(), strict=True):
        for i, (label, points) in enumerate(series.items()):
            x, y, *ends = np.array(sorted(points), float).T
            if ends:  # side by side, so that the intervals can be told apart
                x *= 1.035 ** (i - (len(series) - 1) / 2)
                axes.vlines(x, *ends, color=COLOURS[i % 8], lw=0.8, alpha=0.6)
            axes.plot(x, y, marker=MARKERS[i % 8], ms=5, label=f" {label}", **_style(i))
        ticks = sorted({point[0] for points in series.values() for point in points})
        axes.set(xlabel=xlabel, ylabel=ylabel, xscale="log" if doubling else "linear")
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
    for axes in row:
        axes.set_ylim(bottom=max(axes.get_ylim()[0], -0.02 * axes.get_ylim()[1]))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper")


def centres(figure: Any, before: np.ndarray, after: dict[str, np.ndarray]) -> None:
    """Two dimensions of the Gaussians' means, and an arrow to where each went."""
    row = figure.subplots(1, len(after), sharex=True, sharey=True)
    arrows = {"angles": "xy", "scale_units": "xy", "scale": 1, "width": 0.003}
    for axes, (name, moved) in zip(row, after.items(), strict=True):
        axes.plot(*before.T, ".", color=COLOURS[7], ms=2)
        axes.quiver(*before.T, *(moved - before).T, color=COLOURS[2], **arrows)
        axes.set(xlabel="Second feature", ylabel="Third feature")
        share = np.mean(np.abs(moved - before).max(axis=1) > 1e-4)
        axes.set_title(f"{name}: {share:.0%} of the centres moved", fontsize=10)
