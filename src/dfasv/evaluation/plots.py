"""Drawing, from plain arrays. Series differ in colour (Okabe and Ito's palette), in dashes and in
markers. Every legend stands below its axes, where it can cover no curve."""

import io
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from dfasv.maths.metrics import CostOptions

COLOURS = ("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#777777")
DASHES = ("-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)), (0, (8, 2)), (0, (2, 2)), (0, (1, 3)))
MARKERS = "os^DvPX*"
GREY = COLOURS[-1]
TICKS = np.array([0.001, 0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80, 95])
STYLE: Any = {
    "text.parse_math": False,
    "axes.grid": True,
    "grid.color": "#e4e4e4",
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "pdf.fonttype": 42,
    "legend.fontsize": 9,
    "legend.handlelength": 3.2,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
PANELS_ABREAST = 3
LETTER, HANDLE, LEGEND_ROW = 0.075, 0.8, 0.2  # inches in a legend
type Series = dict[str, list[tuple[float, ...]]]  # label -> points: (x, y) or (x, y, low, high)
type Rates = tuple[np.ndarray, np.ndarray]  # misses and false alarms, at each threshold
type Styles = Mapping[str, int]  # label -> the number of its style
_drawing = Lock()  # The style is global, and a Dask worker may have several threads.


class Axis(NamedTuple):
    label: str
    logarithmic: bool = False
    names: Sequence[str] = ()  # If there are any, x = 0 is labelled with the first, and so on.


def render(draw: Callable[..., None], *arguments: Any) -> dict[str, bytes]:
    """A figure as png and as pdf."""
    import matplotlib
    from matplotlib.figure import Figure

    with _drawing, matplotlib.rc_context(STYLE):
        figure, png, pdf = Figure(layout="constrained"), io.BytesIO(), io.BytesIO()
        draw(figure, *arguments)
        figure.savefig(png, format="png", dpi=130)
        figure.set_layout_engine("none")  # It is laid out already.
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def labels_of(panels: Mapping[str, Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(label for series in panels.values() for label in series))


def share_styles(figures: list[Sequence[str]], black: str) -> Styles:
    """One style for each label in all these figures, which no other has in a figure with it."""
    styles = {black: 0}
    for label in itertools.chain(*figures):
        if label not in styles:
            beside = {other for labels in figures if label in labels for other in labels}
            taken = {styles[other] for other in beside if other in styles}
            styles[label] = next(number for number in itertools.count(1) if number not in taken)
    return styles


def _style(number: int) -> dict[str, Any]:
    """Only style 0 is black. The other colours come round again with other dashes."""
    black, *others = COLOURS
    colour = others[(number - 1) % len(others)] if number else black
    return {"color": colour, "linestyle": DASHES[number % len(DASHES)], "linewidth": 1.5}


def _marked_style(number: int) -> dict[str, Any]:
    return _style(number) | {"marker": MARKERS[number % len(MARKERS)], "ms": 5}


def _panels(figure: Any, count: int, width: float, height: float, **sharing: bool) -> list[Any]:
    """Lay out `count` axes, each of this size in inches."""
    rows = math.ceil(count / PANELS_ABREAST)
    columns = math.ceil(count / rows)
    figure.set_size_inches(width * columns, height * rows)
    grid = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in grid[count:]:
        spare.remove()
    return grid[:count]


def _line(axes: Any, *arguments: Any, **style: Any) -> Any:
    """Plot one line, and return it for the legend."""
    [line] = axes.plot(*arguments, **style)
    return line


def _legend(figure: Any, lines: dict[str, Any]) -> None:
    """The figure grows to hold the legend, so the axes keep their size."""
    entry = HANDLE + LETTER * max(map(len, lines))
    width = max(figure.get_figwidth(), entry)
    columns = min(len(lines), int(width / entry))
    height = figure.get_figheight() + LEGEND_ROW * math.ceil(len(lines) / columns)
    figure.set_size_inches(width, height)
    labels = [f" {label}" for label in lines]  # matplotlib hides a label that starts with _.
    figure.legend(lines.values(), labels, loc="outside lower center", ncols=columns)


def _det_limits(curves: list[Rates], costs: CostOptions) -> tuple[np.ndarray, np.ndarray]:
    """The ends of both axes, which show the rarest false alarms and every curve's minDCF."""
    rarest = min(alarms[alarms > 0].min() for _, alarms in curves)
    most_misses = max(misses[costs.cost(misses, alarms).argmin()] for misses, alarms in curves)
    left = np.clip(rarest / 2, 2e-4, 0.1)
    bottom = 0.005 if most_misses > 0.1 else 0.001
    top = np.clip(most_misses + 0.2, 0.6, 0.99)
    return ndtri([left, 0.5]), ndtri([bottom, top])


def det(
    figure: Any,
    panels: dict[str, dict[str, Rates]],
    costs: CostOptions,
    styles: Styles | None = None,
) -> None:
    """Misses against false alarms, on the scale that makes Gaussian scores give straight lines.

    ndtri, the inverse of the normal distribution, takes a rate to that scale.
    """
    size = (6.4, 5.2) if len(panels) == 1 else (3.7, 3.7)
    every = [rates for curves in panels.values() for rates in curves.values()]
    xlim, ylim = _det_limits(every, costs)
    row = _panels(figure, len(panels), *size)
    styles = styles or {name: number for number, name in enumerate(labels_of(panels))}
    drawn = {}
    for axes, (title, curves) in zip(row, panels.items(), strict=True):
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_ticks(ndtri(TICKS / 100), [f"{tick:g}" for tick in TICKS], fontsize=9)
        for name, rates in curves.items():
            style, cost = _style(styles[name]), costs.cost(*rates)
            y, x = ndtri(np.clip(rates, 1e-7, 1 - 1e-7))
            is_perfect = len(panels) == 1 and cost.min() == 0
            label = f"{name}: no errors" if is_perfect else name
            drawn[label] = _line(axes, x, y, **style)
            best = np.clip(x[cost.argmin()], *xlim), np.clip(y[cost.argmin()], *ylim)
            axes.plot(*best, "o", mfc="none", mec=style["color"], ms=10, mew=1.5, clip_on=False)
        axes.set(xlim=xlim, ylim=ylim, xlabel="False alarms, %", ylabel="Misses, %", title=title)
    _legend(figure, drawn)


def ranking(figure: Any, names: list[str], panels: dict[str, np.ndarray]) -> None:
    """Each panel is (systems, 3): a value and the ends of its interval."""
    width = 3.2 + LETTER * max(map(len, names)) / len(panels)
    height = 0.9 + 0.22 * len(names)
    row = _panels(figure, len(panels), width, height, sharey=True)
    places = range(len(names))
    for axes, (label, values) in zip(row, panels.items(), strict=True):
        axes.hlines(places, values[:, 1], values[:, 2], color=COLOURS[1])
        axes.plot(values[:, 0], places, "o", color=COLOURS[0], clip_on=False)
        axes.set(xlabel=label, xlim=(0, None), ylim=(len(names) - 0.5, -0.5))
    row[0].set_yticks(places, names, fontsize=9)


def distributions(figure: Any, panels: dict[str, tuple[np.ndarray, ...]]) -> None:
    """Each panel has the bins' edges, and the densities of the nontarget and the target scores."""
    drawn = {}
    row = _panels(figure, len(panels), 4.0, 2.8)
    for axes, (name, (edges, nontargets, targets)) in zip(row, panels.items(), strict=True):
        drawn["nontarget trials"] = axes.stairs(nontargets, edges, fill=True, color="#bbbbbb")
        drawn["target trials"] = axes.stairs(targets, edges, color=COLOURS[2], linewidth=1.8)
        axes.set(xlabel="Score", ylabel="Density", title=name)
    _legend(figure, drawn)


def bayes_error(
    figure: Any,
    log_odds: np.ndarray,
    curves: dict[str, tuple[np.ndarray, ...]],
    marked: float,
    styles: Styles,
) -> None:
    """Each system has its actual error and its minimum, at every prior. One prior is `marked`."""
    [axes] = _panels(figure, 1, 6.4, 4)
    drawn = {}
    for name, (actual, least) in curves.items():
        colour = _style(styles[name])["color"]
        drawn[f"{name}: actual"] = _line(axes, log_odds, actual, color=colour)
        drawn[f"{name}: minimum"] = _line(axes, log_odds, least, ":", color=colour)
    axes.axvline(marked, color=GREY, lw=1)
    above_the_axes = axes.get_xaxis_transform()
    axes.text(marked, 1.01, "minDCF's costs and prior", transform=above_the_axes, ha="center")
    axes.set(xlabel="Prior log-odds", ylabel="Normalized Bayes error", ylim=(0, None))
    _legend(figure, drawn)


def reliability(figure: Any, curves: dict[str, tuple[np.ndarray, ...]], styles: Styles) -> None:
    """Each system has the ratios that it stated, and those that were then observed."""
    [axes] = _panels(figure, 1, 6.4, 4)
    drawn = {}
    for name, points in curves.items():
        drawn[name] = _line(axes, *points, **_marked_style(styles[name]))
    drawn["perfect calibration"] = axes.axline((0, 0), slope=1, color=GREY, lw=1)
    axes.set(xlabel="Stated log-likelihood ratio", ylabel="Observed log-likelihood ratio")
    _legend(figure, drawn)


def lines(figure: Any, along: Axis, panels: dict[str, Series], styles: Styles) -> None:
    """Each panel is named by its y axis, which starts at 0 so that a small difference looks small.

    The x axis has a tick wherever there is a point.
    """
    every = [points for series in panels.values() for points in series.values()]
    ticks = sorted({x for points in every for x, *_ in points})
    width = 7 if len(panels) == 1 else 4.8
    row = _panels(figure, len(panels), width, 3.6)
    drawn = {}
    for axes, (ylabel, series) in zip(row, panels.items(), strict=True):
        for number, (label, points) in enumerate(series.items()):
            x, y, *ends = np.array(sorted(points), float).T
            style = _marked_style(styles[label])
            if ends:  # The series stand side by side, so that their bars can be told apart.
                shift = 0.012 * (number - (len(series) - 1) / 2)
                if along.logarithmic:
                    x *= (ticks[-1] / ticks[0]) ** shift
                else:
                    x += (ticks[-1] - ticks[0]) * shift
                axes.vlines(x, *ends, color=style["color"], lw=0.8, alpha=0.6)
            drawn[label] = _line(axes, x, y, clip_on=False, **style)
        axes.set(xlabel=along.label, ylabel=ylabel, xscale="log" if along.logarithmic else "linear")
        names = [along.names[int(tick)] if along.names else f"{tick:g}" for tick in ticks]
        axes.set_xticks(ticks, names, fontsize=9)
        axes.minorticks_off()
        _, top = axes.get_ylim()
        axes.set_ylim(0, 1.05 * top)
    _legend(figure, drawn)


def centres(figure: Any, before: np.ndarray, after: dict[str, np.ndarray]) -> None:
    """Two dimensions of the Gaussians' means, and an arrow to where each went."""
    row = _panels(figure, len(after), 4.8, 4.6, sharex=True, sharey=True)
    arrows = {"angles": "xy", "scale_units": "xy", "scale": 1, "width": 0.005}
    drawn = {}
    for axes, (name, moved) in zip(row, after.items(), strict=True):
        drawn["a centre of the UBM"] = _line(axes, *before.T, "o", color=GREY, ms=3.5, zorder=1)
        axes.quiver(*before.T, *(moved - before).T, color=COLOURS[2], **arrows)
        # A legend cannot show a quiver, so an empty line stands for it.
        drawn["its move to the speaker's model"] = _line(axes, [], [], marker=">", color=COLOURS[2])
        share = np.mean(np.abs(moved - before).max(axis=1) > 1e-4)
        axes.set(xlabel="Second feature", ylabel="Third feature")
        axes.set_title(f"{name}: {share:.0%} of the centres moved")
    _legend(figure, drawn)
