"""Which figures a leaderboard has, and the numbers in each. Drawing them is `plots`' job."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from teabench.display.formats import plain
from teabench.files import digest
from teabench.report.standings import Standings
from teabench.results.row import Row
from teabench.tasks.task import Chart

_CURVES = {"loss": "Training loss", "val_loss": "Validation loss", "val_recall": "Validation recall"}


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    synthetic: bool
    data: dict[str, Any]
    """The arguments of its entry in `plots.PLOTS`."""

    @property
    def path(self) -> str:
        return f"figures/{self.name}.png"

    @property
    def stamp(self) -> str:
        return digest([self.synthetic, self.data])


def stored_text(path: Path) -> dict[str, str]:
    """The text inside a drawn figure. Its `stamp` says which numbers it shows, whatever drew them."""
    try:
        with Image.open(path, formats=["PNG"]) as image:
            return {str(key): value for key, value in image.info.items()}
    except OSError:
        return {}


def _mean(series: Sequence[Any]) -> list[float]:
    return np.mean(series, axis=0).round(5).tolist()


def _tradeoff(standings: Standings) -> list[Chart]:
    frontier, metric, points, hardware = standings.unbeaten(), standings.metric, [], ""
    for standing in standings.each:
        row = standing.row
        if row.timing and not row.timed_apart:
            values = np.multiply([standing.score, *(standing.interval or ())], 100 if metric.percent else 1)
            points.append((plain(row.title), row.timing.median_ms, values.round(4).tolist(), row.name in frontier))
            hardware = plain(row.timing.column)
    caption = "Score against latency, with 95% intervals. Filled marks are unbeaten."
    data = {"points": points, "score": plain(metric.heading), "hardware": hardware}
    return [Chart("tradeoff", caption, data)] if points else []


def _curves(rows: Sequence[Row]) -> list[Chart]:
    curves = {plain(row.title): [r.training.curve for r in row.results if r.training] for row in rows if row.epochs}
    panels = {}
    for key, label in _CURVES.items():
        lines = {title: [[getattr(epoch, key) for epoch in run] for run in runs] for title, runs in curves.items()}
        if lines and all(None not in run for runs in lines.values() for run in runs):
            panels[label] = [(title, _mean(runs)) for title, runs in lines.items()]
    caption = "Loss and recall by epoch, averaged over runs. Different losses are not on one scale."
    return [Chart("curves", caption, {"panels": panels})] if panels else []


def figures_for(standings: Standings) -> list[Figure]:
    first = standings.rows[0].first
    outcomes = {plain(row.title): [result.outcomes for result in row.results] for row in standings.rows}
    charts = [*_tradeoff(standings), *_curves(standings.rows), *first.task.views.charts(outcomes)]
    return [Figure(chart.name, chart.caption, first.dataset.synthetic, chart.data) for chart in charts]
