"""Drawing a leaderboard's figures as small PNG files."""

import io
import json
import math
import textwrap
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import font_manager, ticker
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from PIL import Image, PngImagePlugin

from teabench.display.fonts import fonts_for
from teabench.report.figures import Figure

Lines = Sequence[tuple[str, Sequence[float]]]
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#8c564b", "#999933")
_STYLE = {
    "font.size": 9,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.dpi": 120,
    "figure.constrained_layout.use": True,
}


def _look(number: int) -> dict[str, Any]:
    return {
        "color": _COLOURS[number % len(_COLOURS)],
        "linestyle": ("-", "--", ":")[number // len(_COLOURS) % 3],
    }


def _legend(canvas: Canvas, handles: Sequence[Any], titles: Sequence[str]) -> None:
    # The leading space keeps a name that starts with an underscore in the legend.
    canvas.legend(handles, [" " + textwrap.fill(title, 32) for title in titles], loc="outside right center")


def tradeoff(points: Sequence[tuple[str, float, list[float], bool]], score: str, hardware: str) -> Canvas:
    canvas = Canvas((8, max(3.8, 0.3 * len(points))))
    axes, handles = canvas.subplots(), []
    for number, (_, latency, values, is_unbeaten) in enumerate(points):
        colour, shown = _look(number)["color"], np.array(values)
        axes.plot([latency] * len(shown[1:]), shown[1:], color=colour, linewidth=1)
        marker = "osD^vP"[number % 6]
        face = colour if is_unbeaten else "white"
        handles += axes.plot(latency, shown[0], marker, color=colour, markerfacecolor=face, markersize=7)
    axes.set(xlabel=textwrap.fill(f"Latency (ms) on {hardware}", 70), ylabel=score)
    axes.set_xlim(left=0)
    axes.grid(alpha=0.25)
    _legend(canvas, handles, [point[0] for point in points])
    return canvas


def curves(panels: dict[str, Lines]) -> Canvas:
    canvas = Canvas((2.8 * len(panels) + 2.4, max(3.2, 0.3 * len(next(iter(panels.values()))))))
    for axes, (label, lines) in zip(canvas.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        handles = [
            axes.plot(range(1, len(values) + 1), values, marker="." if len(values) < 12 else "", **_look(number))[0]
            for number, (_, values) in enumerate(lines)
        ]
        axes.set(xlabel="Epoch", title=label)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.grid(alpha=0.25)
    _legend(canvas, handles, [title for title, _ in lines])
    return canvas


def precision_recall(lines: Lines) -> Canvas:
    canvas = Canvas((7, max(4, 0.3 * len(lines))))
    axes = canvas.subplots()
    handles = [axes.plot(np.linspace(0, 1, len(values)), values, **_look(n))[0] for n, (_, values) in enumerate(lines)]
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
    axes.grid(alpha=0.25)
    _legend(canvas, handles, [title for title, _ in lines])
    return canvas


def confusion(classes: Sequence[str], matrices: Sequence[tuple[str, list[list[int]]]]) -> Canvas:
    names = [name if len(name) <= 24 else name[:23] + "…" for name in classes]
    side = max(2.0, 0.34 * len(names))
    across = min(len(matrices), max(1, int(9 // side)))
    down, margin = math.ceil(len(matrices) / across), 0.6 + 0.08 * max(map(len, names))
    canvas = Canvas((across * side + margin + 0.4, down * (side + 0.3) + margin))
    for number, (title, counts) in enumerate(matrices):
        axes, matrix = canvas.add_subplot(down, across, number + 1), np.array(counts)
        shares = matrix / matrix.sum(1, keepdims=True).clip(1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in zip(*matrix.nonzero(), strict=True):
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, matrix[row, column], ha="center", va="center", color=colour, in_layout=False)
        axes.set_title(textwrap.fill(title, int(13 * side)), fontsize=9)
        at_bottom, at_left = number // across == down - 1, number % across == 0
        axes.set_anchor("N")
        axes.set_xticks(
            range(len(names) * at_bottom), names * at_bottom, rotation=45, ha="right", rotation_mode="anchor"
        )
        axes.set_yticks(range(len(names) * at_left), names * at_left)
        axes.set(xlabel="Predicted" * at_bottom, ylabel="True" * at_left)
    return canvas


PLOTS: dict[str, Callable[..., Canvas]] = {
    "tradeoff": tradeoff,
    "curves": curves,
    "precision_recall": precision_recall,
    "confusion": confusion,
}


def draw(figure: Figure) -> bytes:
    paths, complete = fonts_for(json.dumps(figure.data, ensure_ascii=False) + "…")
    for path in paths[1:]:
        font_manager.fontManager.addfont(path)
    families = [font_manager.get_font(path).family_name for path in paths]
    with matplotlib.style.context(["default", _STYLE | {"font.family": families}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # fonts_for has said which font to install
        canvas = PLOTS[figure.name](**figure.data)
        if figure.synthetic:
            canvas.suptitle("Synthetic data", color="grey", fontsize=9)
        surface = FigureCanvasAgg(canvas)
        surface.draw()
    text = PngImagePlugin.PngInfo()
    text.add_text("stamp", figure.stamp)
    text.add_text("fonts", "complete" if complete else "missing")
    stream = io.BytesIO()
    image = Image.fromarray(np.asarray(surface.buffer_rgba())).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(stream, "PNG", pnginfo=text)
    return stream.getvalue()
