"""Bud detection, with the protocol and the tables of Cao et al. (2022)."""

from collections.abc import Sequence

from teabench.display.table import Best, Cell, Table, number, percent
from teabench.protocol import Protocol
from teabench.results.row import Row
from teabench.suites.conditions import condition_table
from teabench.suites.selection import ablation_studies, comparison_rows, modules_in
from teabench.suites.suite import Suite
from teabench.tasks.detection.outcomes import DetectionOutcomes
from teabench.tasks.detection.views import COUNT_BANDS, count_band

_SCORES = {
    "precision": "P (%)",
    "recall": "R (%)",
    "f1": "F1 (%)",
    "ap50": "mAP50 (%)",
    "ap50_95": "mAP50-95 (%)",
}
_COSTS = ["Detection time (ms)", "Parameters", "GFLOPs"]
_MEASURES: dict[str, Best] = {**dict.fromkeys(_SCORES.values(), max), **dict.fromkeys(_COSTS, min)}


def _measures(row: Row) -> list[Cell]:
    parameters = None if row.first.parameters is None else f"{row.first.parameters:,}"
    return [*(percent(row.mean(key)) for key in _SCORES), row.latency, parameters, number(row.first.gflops)]


def _note(rows: Sequence[Row]) -> str:
    hardware = next((row.timing.column for row in rows if row.timing), None)
    timed = f" Detection time is for one image, with decoding and NMS, on {hardware}." if hardware else ""
    return f"P, R and F1 are at IoU 0.5 and at the threshold that gave the best F1 on validation images.{timed}"


def _comparison(rows: Sequence[Row]) -> Table:
    cells = [[row.title, *_measures(row), row.pretraining, row.epochs] for row in rows]
    return Table("Model comparison", ["Model", *_MEASURES, "Pretraining", "Epochs"], cells, _note(rows), best=_MEASURES)


def _ablation(study: str | None, rows: Sequence[Row]) -> Table:
    modules = list(dict.fromkeys(module for row in rows for module in modules_in(study, row)))
    cells = [
        [row.title, *("✓" if m in modules_in(study, row) else "" for m in modules), *_measures(row)] for row in rows
    ]
    title = f"Ablation: {study}" if study else "Ablation"
    return Table(title, ["Model", *modules, *_MEASURES], cells, _note(rows), best=_MEASURES)


def _count_bands(outcomes: DetectionOutcomes) -> list[str | None]:
    return [count_band(sum(objects)) for objects in outcomes.objects]


def _tables(rows: Sequence[Row]) -> list[Table]:
    first = rows[0].first
    of_buds = "bud" in f"{first.dataset.name} {first.dataset.title} {first.outcomes.classes}".lower()
    return [
        _comparison(comparison_rows(rows)),
        *(_ablation(study, steps) for study, steps in ablation_studies(rows).items()),
        condition_table(rows, "bud count" if of_buds else "object count", _count_bands, COUNT_BANDS),
    ]


SUITE = Suite(
    "bud",
    "detection",
    Protocol(split=(7, 1, 2), image_size=640, epochs=100, augmentation=("mosaic", "affine", "hsv", "flip")),
    _tables,
    title="object detection",
    demo="demo-bud",
)
