"""Which figures a leaderboard has, and the numbers in each. Drawing them is `plots`' job."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from teabench.display.formats import plain
from teabench.files import digest
from teabench.metrics.detection import SortedDetections
from teabench.metrics.outcomes import DetectionOutcomes
from teabench.report.ranking import score_name
from teabench.report.standings import Standing, unbeaten

_MAX_CONFUSION_CLASSES = 40


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    synthetic: bool
    data: dict[str, Any]
    """The arguments of the function of the same name in `plots`."""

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


def figures_for(standings: Sequence[Standing]) -> list[Figure]:
    rows = {plain(standing.row.title): standing.row for standing in standings}
    first = standings[0].row.first
    found: list[tuple[str, str, dict[str, Any]]] = []

    frontier = unbeaten(standings)
    points = [
        (
            title,
            s.row.timing.median_ms,
            np.round([s.estimate.score, *(s.interval or ())], 5).tolist(),
            s.row.name in frontier,
        )
        for title, s in zip(rows, standings, strict=True)
        if s.row.timing
    ]
    if hardware := next((plain(row.timing.column) for row in rows.values() if row.timing), None):
        caption = "Score against latency, with 95% intervals. Filled marks are unbeaten."
        found.append(("tradeoff", caption, {"points": points, "score": score_name(standings), "hardware": hardware}))

    panels = {}
    for key, label in (
        ("loss", "Training loss"),
        ("val_loss", "Validation loss"),
        ("val_recall", "Validation recall"),
    ):
        lines = {t: [[getattr(e, key) for e in r.training.curve] for r in row.results] for t, row in rows.items()}
        if all(None not in seed for seeds in lines.values() for seed in seeds):
            panels[label] = [(title, _mean(seeds)) for title, seeds in lines.items()]
    caption = "Loss and recall by epoch, averaged over seeds."
    if isinstance(first.outcomes, DetectionOutcomes):
        found.append(("curves", f"{caption} Different losses are not on one scale.", {"panels": panels}))
        curves = [
            (
                title,
                _mean(
                    [SortedDetections(r.outcomes).mean_curve() for r in row.results if r.outcomes.task == "detection"]
                ),
            )
            for title, row in rows.items()
        ]
        caption = "Precision against recall on the test images at IoU 0.5, averaged over seeds."
        found.append(("precision_recall", caption, {"lines": curves}))
    else:
        found.append(("curves", caption, {"panels": panels}))
        if len(first.outcomes.classes) <= _MAX_CONFUSION_CLASSES:
            sums = [(t, np.sum([r.metrics["confusion"] for r in row.results], 0).tolist()) for t, row in rows.items()]
            data = {"classes": [*map(plain, first.outcomes.classes)], "matrices": sums}
            found.append(("confusion", "Confusion matrices on the test images, summed over seeds.", data))
    return [Figure(name, caption, first.dataset.synthetic, data) for name, caption, data in found]
