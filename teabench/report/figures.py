"""Which figures a leaderboard has, and the numbers in each. Drawing them is `plots`' job."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from teabench.display.formats import plain
from teabench.files import digest
from teabench.metrics.metric import Metric
from teabench.report.ranking import against_the_best
from teabench.report.standings import Standings
from teabench.results.row import Row
from teabench.tasks.task import Chart

COLUMN, PAGE = 3.2, 6.5
"""The two widths of figures, in inches: one column of a paper, and both."""
_TALLEST = 7.5
_CURVES = {"loss": "Training loss", "val_loss": "Validation loss", "val_recall": "Validation recall"}
_LONGEST_CLASS = 24


@dataclass(frozen=True)
class Figure:
    name: str
    """Of its files."""
    chart: Chart
    width: float
    synthetic: bool

    @property
    def png(self) -> str:
        return f"figures/{self.name}.png"

    @property
    def pdf(self) -> str:
        return f"figures/{self.name}.pdf"

    @property
    def stamp(self) -> str:
        """Stands in both files, and says which numbers they show, whatever drew them."""
        return digest([self.synthetic, self.width, self.chart.data])

    def stale(self, root: Path) -> list[str]:
        """Those of its files in this leaderboard's folder that are missing, cut short or of other numbers."""
        pdf = (root / self.pdf).read_bytes() if (root / self.pdf).is_file() else b""
        current = {
            self.png: stored_text(root / self.png).get("stamp") == self.stamp,
            self.pdf: self.stamp.encode() in pdf and pdf.rstrip().endswith(b"%%EOF"),
        }
        return [path for path, is_current in current.items() if not is_current]


def stored_text(path: Path) -> dict[str, str]:
    """The text inside a PNG figure."""
    try:
        with Image.open(path, formats=["PNG"]) as image:
            return {str(key): value for key, value in image.info.items()}
    except OSError:
        return {}


def _mean(series: Sequence[Any]) -> list[float | None]:
    """None where a run has no value."""
    return [None if np.isnan(mean) else mean for mean in np.array(series, float).mean(0).round(5).tolist()]


def _scaled(metric: Metric, value: float, interval: tuple[float, float] | None) -> list[float]:
    """A value and the ends of its interval, in the unit that the metric is shown in."""
    return np.multiply([value, *(interval or ())], 100 if metric.percent else 1).round(4).tolist()


def _differences(standings: Standings) -> list[Chart]:
    metric, best = standings.metric, plain(standings.rows[0].title)
    lines = [
        (plain(step.row.title), _scaled(metric, step.change.value, step.change.interval), bool(step.direction))
        for step in against_the_best(standings)
    ]
    caption = (
        f"Each model's {metric.label} less that of {best} on the same test images, with 95% intervals, uncorrected. "
        "A mark is filled where its interval excludes zero."
    )
    label = f"{plain(metric.label)} less that of {best}" + (" (points)" if metric.percent else "")
    return [Chart("differences", caption, {"lines": lines, "label": label})] if lines else []


def _tradeoff(standings: Standings) -> list[Chart]:
    frontier, metric, points, hardware = standings.unbeaten(), standings.metric, [], ""
    for standing in standings.each:
        row = standing.row
        if row.timing and not row.timed_apart:
            values = _scaled(metric, standing.score, standing.interval)
            points.append((plain(row.title), row.timing.median_ms, values, row.name in frontier))
            hardware = plain(row.timing.column)
    caption = f"{metric.label} against latency, with 95% intervals. Filled marks are unbeaten on the two together."
    data = {"points": points, "score": plain(metric.heading), "hardware": hardware}
    return [Chart("tradeoff", caption, data)] if points else []


def _curves(rows: Sequence[Row]) -> list[Chart]:
    trainings = {plain(row.title): [r.training for r in row.results if r.training] for row in rows if row.epochs}
    score, panels = rows[0].first.task.headline.label, {}
    for key, label in ({"val_score": f"Validation {score}"} | _CURVES).items():
        lines = {title: [[getattr(e, key) for e in run.curve] for run in runs] for title, runs in trainings.items()}
        if lines and all(run[-1] is not None for runs in lines.values() for run in runs):
            panels[label] = [(title, _mean(runs)) for title, runs in lines.items()]
    kept = [sorted({run.best_epoch for run in runs}) for runs in trainings.values()]
    caption = (
        f"Training by epoch, averaged over runs. Validation {score} picks the weights, and its dots are the epochs "
        "that runs kept. Different models' losses are not on one scale."
    )
    return [Chart("curves", caption, {"panels": panels, "kept": kept})] if panels else []


def _shortened(name: str) -> str:
    """Without its middle, since names tend to differ at one end."""
    half = _LONGEST_CLASS // 2
    return name if len(name) <= _LONGEST_CLASS else f"{name[: half - 1]}…{name[-half:]}"


def _confusion_sheets(chart: Chart) -> list[tuple[Chart, float]]:
    """The matrices on as many figures as keeps their counts readable, each with its width."""
    names = [_shortened(name) for name in chart.data["classes"]]
    matrices, margin = chart.data["matrices"], 0.3 + 0.055 * max(map(len, names))
    side = min(max(1.25, 0.2 * len(names)), PAGE - margin - 0.2)
    width = COLUMN if len(matrices) == 1 and side + margin < COLUMN else PAGE
    across = min(len(matrices), max(1, int((width - margin) // (side + 0.1))))
    height = side + margin + 0.35
    step = across * max(1, int(_TALLEST // height))
    shared = {"classes": names, "across": across, "row_height": height}
    sheets = [matrices[start : start + step] for start in range(0, len(matrices), step)]
    return [(chart._replace(data=shared | {"matrices": sheet}), width) for sheet in sheets]


def _sheets(chart: Chart) -> list[tuple[Chart, float]]:
    if chart.name == "confusion":
        return _confusion_sheets(chart)
    return [(chart, PAGE if chart.name in ("tradeoff", "curves") else COLUMN)]


def figures_for(standings: Standings) -> list[Figure]:
    first, figures = standings.rows[0].first, []
    outcomes = {plain(row.title): [result.outcomes for result in row.results] for row in standings.rows}
    charts = [*_differences(standings), *_tradeoff(standings), *_curves(standings.rows)]
    for chart in charts + first.task.views.charts(outcomes):
        for number, (sheet, width) in enumerate(_sheets(chart), 1):
            name = chart.name if number == 1 else f"{chart.name}-{number}"
            figures.append(Figure(name, sheet, width, first.dataset.synthetic))
    return figures
