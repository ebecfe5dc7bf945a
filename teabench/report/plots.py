"""Drawing a leaderboard's figures at the size that a paper prints them, as small PDF and PNG files."""

import io
import json
import math
import textwrap
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from matplotlib.layout_engine import ConstrainedLayoutEngine
from PIL import Image, PngImagePlugin

from teabench.display.fonts import fonts_for
from teabench.display.formats import wrap
from teabench.report.figures import Figure

Lines = Sequence[tuple[str, Sequence[Any]]]
_DPI = 300
_LINE = 0.13
"""The height of a line of labels, in inches."""
_LETTERS = 17
"""In an inch of a label."""
_MARK = (0.02, 0.04)
"""The width and height of a mark, as shares of its panel."""
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#8c564b", "#999933")
_STYLE = {
    "font.size": 7,
    "axes.titlesize": 7,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "grid.alpha": 0.25,
    "grid.linewidth": 0.5,
    "lines.linewidth": 1,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "figure.dpi": _DPI,
    "figure.constrained_layout.use": True,
}


def _look(number: int) -> dict[str, Any]:
    return {
        "color": _COLOURS[number % len(_COLOURS)],
        "linestyle": ("-", "--", ":")[number // len(_COLOURS) % 3],
    }


def _wrapped(titles: Sequence[str], letters: int) -> tuple[list[str], float]:
    """The titles on lines of so many letters, and the height of the tallest in inches."""
    lines = [wrap(title, letters) for title in titles]
    return ["\n".join(title) for title in lines], _LINE * max(map(len, lines))


def _legend_below(canvas: Canvas, handles: Sequence[Any], titles: Sequence[str]) -> None:
    """The canvas grows by the legend's height."""
    labels, height = _wrapped(titles, 32)
    across = max(1, int(canvas.get_figwidth() / (0.45 + min(32, max(map(len, titles))) / _LETTERS)))
    canvas.set_figheight(canvas.get_figheight() + 0.1 + (height + 0.02) * math.ceil(len(labels) / across))
    # The leading space keeps a name that starts with an underscore in the legend.
    canvas.legend(handles, [f" {label}" for label in labels], loc="outside lower center", ncols=across, columnspacing=1)


def differences(width: float, lines: Sequence[tuple[str, list[float], bool]], label: str) -> Canvas:
    titles, height = _wrapped([title for title, _, _ in lines], 20)
    canvas = Canvas((width, 0.9 + (height + 0.06) * len(lines)))
    axes = canvas.subplots()
    axes.axvline(0, color="black", linewidth=0.6)
    for place, (_, (value, *bounds), is_clear) in enumerate(lines):
        axes.plot(bounds, [place] * len(bounds), color=_COLOURS[0], marker="|")
        axes.plot(value, place, "o", color=_COLOURS[0], markerfacecolor=_COLOURS[0] if is_clear else "white")
    axes.set_yticks(range(len(lines)), titles)
    axes.set(xlabel="\n".join(wrap(label, 32)), ylim=(len(lines) - 0.5, -0.5))
    axes.xaxis.set_major_locator(ticker.MaxNLocator(5))
    axes.grid(axis="x")
    return canvas


def _apart(heights: np.ndarray, gap: float) -> np.ndarray:
    """Places between 0 and 1 near these heights, in the same order and at least `gap` apart."""
    order = np.argsort(heights, kind="stable")
    steps = gap * np.arange(len(heights))
    pushed_up = np.maximum.accumulate(heights[order] - steps)
    pushed_down = np.minimum.accumulate((heights[order] - steps)[::-1])[::-1]
    places = np.empty(len(heights))
    places[order] = ((pushed_up + pushed_down) / 2).clip(gap / 2, 1 - gap / 2 - steps[-1]) + steps
    return places


class _Mark(NamedTuple):
    number: int
    title: str
    latency: float
    value: float
    bounds: Sequence[float]
    is_unbeaten: bool


def _scatter(axes: Axes, marks: Sequence[_Mark]) -> None:
    for mark in marks:
        colour, shape = _look(mark.number)["color"], "osD^vP"[mark.number % 6]
        axes.plot([mark.latency] * len(mark.bounds), mark.bounds, color=colour, linewidth=0.6, alpha=0.7)
        face = colour if mark.is_unbeaten else "white"
        axes.plot(mark.latency, mark.value, shape, color=colour, markerfacecolor=face, zorder=3)


def _name(axes: Axes, marks: Sequence[_Mark], gap: float) -> None:
    """Names stand in the margin, tied to their marks, so that no two overlap."""
    low, high = axes.get_ylim()
    places = _apart((np.array([mark.value for mark in marks]) - low) / (high - low), gap)
    for mark, place in zip(marks, places, strict=True):
        tie = _look(mark.number) | {"arrowstyle": "-", "linewidth": 0.5, "linestyle": ":", "relpos": (0, 0.5)}
        spot = mark.latency, mark.value
        axes.annotate(mark.title, spot, (1.03, place), textcoords="axes fraction", va="center", arrowprops=tie)


def _crowd(marks: Sequence[_Mark]) -> list[_Mark]:
    """The marks around the spot where most would cover each other. Empty if none would, or if that is all of them."""
    spots = np.array([(math.log(mark.latency), mark.value) for mark in marks])
    extents = np.ptp(spots[:, 0]) + 0.4, np.ptp([v for mark in marks for v in (mark.value, *mark.bounds)]) or 1
    distances = np.abs((spots[:, None] - spots) / extents / _MARK).max(2)
    covered = (distances < 1).sum(1)
    around = [mark for mark, distance in zip(marks, distances[covered.argmax()], strict=True) if distance < 4]
    return around if covered.max() > 1 and len(around) < len(marks) else []


def tradeoff(width: float, points: Sequence[tuple[str, float, list[float], bool]], score: str, hardware: str) -> Canvas:
    """Models that crowd one spot are shown again in an enlarged panel, and named there."""
    titles, height = _wrapped([title for title, *_ in points], 36)
    marks = [
        _Mark(number, titles[number], latency, values[0], values[1:], is_unbeaten)
        for number, (_, latency, values, is_unbeaten) in enumerate(points)
    ]
    crowd, room = _crowd(marks), max(2.0, (height + 0.03) * len(marks))
    canvas = Canvas((width, (room + 0.6) * (2 if crowd else 1)))
    axes, gap = canvas.add_subplot(2 if crowd else 1, 1, 1), (height + 0.02) / room
    _scatter(axes, marks)
    least, most = min(mark.latency for mark in marks), max(mark.latency for mark in marks)
    axes.set(xscale="log", xlim=(least / 1.25, most * 1.25), ylabel=score)
    axes.set_xlabel(textwrap.fill(f"Latency (ms, logarithmic) on {hardware}", 70))
    axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if most > 4 * least else (1, 1.5, 2, 3, 4, 5, 6, 8)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    if crowd:
        enlarged = canvas.add_subplot(2, 1, 2, title="The shaded part, enlarged", xlabel="Latency (ms)", ylabel=score)
        enlarged.margins(x=0.15)
        _scatter(enlarged, crowd)
        _name(enlarged, crowd, gap)
        axes.fill_between(enlarged.get_xlim(), *enlarged.get_ylim(), color="0.9", linewidth=0, zorder=0)
    _name(axes, [mark for mark in marks if mark not in crowd], gap)
    return canvas


def _would_flatten(lines: Lines) -> bool:
    """Whether positive lines differ too much in size for a linear axis, as different detectors' losses can."""
    known = [[value for value in values if value is not None] for _, values in lines]
    peaks = [max(values) for values in known]
    return min(map(min, known)) > 0 and max(peaks) > 10 * min(peaks)


def curves(width: float, panels: dict[str, Lines], kept: Sequence[Sequence[int]]) -> Canvas:
    """`kept` gives the epochs to mark on each line of the first panel."""
    canvas = Canvas((width, 2))
    for place, (label, lines) in enumerate(panels.items()):
        axes, handles = canvas.add_subplot(1, len(panels), place + 1), []
        for number, (_, values) in enumerate(lines):
            points = {epoch: value for epoch, value in enumerate(values, 1) if value is not None}
            dots = [epoch in kept[number] if place == 0 else len(points) == 1 for epoch in points]
            handles += axes.plot(
                [*points], [*points.values()], marker="o", markersize=3, markevery=dots, **_look(number)
            )
        axes.set(xlabel="Epoch", title=label)
        if _would_flatten(lines):
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter("")
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.grid()
    _legend_below(canvas, handles, [title for title, _ in lines])
    return canvas


def precision_recall(width: float, lines: Lines) -> Canvas:
    canvas = Canvas((width, 2.5))
    axes = canvas.subplots()
    handles = [axes.plot(np.linspace(0, 1, len(values)), values, **_look(n))[0] for n, (_, values) in enumerate(lines)]
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
    axes.grid()
    _legend_below(canvas, handles, [title for title, _ in lines])
    return canvas


def confusion(
    width: float,
    classes: Sequence[str],
    matrices: Sequence[tuple[str, list[list[int]]]],
    across: int,
    row_height: float,
) -> Canvas:
    down, edges = math.ceil(len(matrices) / across), np.arange(len(classes) + 1) - 0.5
    canvas = Canvas((width, down * row_height + 0.2), layout=ConstrainedLayoutEngine(hspace=0.06))
    for number, (title, counts) in enumerate(matrices):
        axes, matrix = canvas.add_subplot(down, across, number + 1), np.array(counts)
        shares = matrix / matrix.sum(1, keepdims=True).clip(1)
        axes.pcolormesh(edges, edges, np.ma.masked_equal(shares, 0), cmap="Blues", vmin=0, vmax=1)
        for row, column in np.argwhere(matrix).tolist():
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(
                column, row, str(counts[row][column]), ha="center", va="center", color=colour, size=6, in_layout=False
            )
        axes.set_title("\n".join(wrap(title, int(0.8 * _LETTERS * width / across))), y=1)
        axes.set(xlabel="Predicted", ylim=(edges[-1], edges[0]))
        axes.spines[:].set_visible(True)
        axes.tick_params(length=0, labelsize=6)
        axes.set_xticks(range(len(classes)), classes, rotation=90)
        if number % across == 0:
            axes.set_yticks(range(len(classes)), classes)
            axes.set_ylabel("True")
        else:
            axes.set_yticks([])
    return canvas


PLOTS: dict[str, Callable[..., Canvas]] = {
    "differences": differences,
    "tradeoff": tradeoff,
    "curves": curves,
    "precision_recall": precision_recall,
    "confusion": confusion,
}


def _png(canvas: Canvas, notes: dict[str, str]) -> bytes:
    surface, text, stream = FigureCanvasAgg(canvas), PngImagePlugin.PngInfo(), io.BytesIO()
    surface.draw()
    for name, note in notes.items():
        text.add_text(name, note)
    image = Image.fromarray(np.asarray(surface.buffer_rgba())).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(stream, "PNG", pnginfo=text, dpi=(_DPI, _DPI))
    return stream.getvalue()


def draw(figure: Figure) -> dict[str, bytes]:
    """The content of a figure's PNG and PDF files, by path. Neither holds a date, so both are the same each time."""
    paths, complete = fonts_for(json.dumps(figure.chart.data, ensure_ascii=False) + "…")
    for path in paths[1:]:
        font_manager.fontManager.addfont(path)
    families = [font_manager.get_font(path).family_name for path in paths]
    # Publishers ask for TrueType (42), but most Chinese fonts have outlines that only Type 3 can carry.
    style = _STYLE | {"font.family": families, "pdf.fonttype": 42 if len(paths) == 1 else 3}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # fonts_for has said which font to install
        canvas, pdf = PLOTS[figure.chart.name](figure.width, **figure.chart.data), io.BytesIO()
        if figure.synthetic:
            canvas.suptitle("Synthetic data", color="grey", fontsize=7)
        png = _png(canvas, {"stamp": figure.stamp, "fonts": "complete" if complete else "missing"})
        with matplotlib.rc_context({"figure.constrained_layout.use": False}):  # the PNG's layout stays
            canvas.set_layout_engine(None)
            canvas.savefig(pdf, format="pdf", metadata={"CreationDate": None, "Keywords": figure.stamp})
    return {figure.png: png, figure.pdf: pdf.getvalue()}
