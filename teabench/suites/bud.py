"""Bud detection, with the protocol and the tables of Cao et al. (2022)."""

from collections.abc import Sequence

import numpy as np

from teabench.display.table import Cell, Table, number, percent
from teabench.metrics.detection import SortedDetections
from teabench.metrics.outcomes import DetectionOutcomes, precision_recall_f1
from teabench.protocol import Protocol
from teabench.results.row import Row, mean
from teabench.suites.selection import ablation_rows, comparison_rows
from teabench.suites.suite import Suite

_SCORES = {
    "precision": "P (%)",
    "recall": "R (%)",
    "f1": "F1 (%)",
    "ap50": "mAP50 (%)",
    "ap50_95": "mAP50-95 (%)",
}
_MEASURES = [*_SCORES.values(), "Detection time (ms)", "Parameters", "GFLOPs"]
_CONDITIONS = {"angle": "shooting angle", "illumination": "illumination"}
COUNT_BANDS = ("1-4", "5-10", "over 10")


def count_band(objects: int) -> str | None:
    return None if objects == 0 else COUNT_BANDS[(objects > 4) + (objects > 10)]


def _measures(row: Row) -> list[Cell]:
    time = number(row.timing.median_ms, 1) if row.timing else None
    return [
        *(percent(row.mean(key)) for key in _SCORES),
        time,
        f"{row.first.parameters:,}",
        number(row.first.gflops),
    ]


def _note(rows: Sequence[Row]) -> str:
    if not rows:
        return "None of this table's models was run."
    hardware = next((row.timing.column for row in rows if row.timing), None)
    timed = f" Detection time is for one image, with decoding and NMS, on {hardware}." if hardware else ""
    return f"P, R and F1 are at IoU 0.5 and at the threshold that gave the best F1 on validation images.{timed}"


def _comparison(rows: Sequence[Row]) -> Table:
    cells = [[row.title, *_measures(row), row.about.pretraining or "none", row.epochs] for row in rows]
    return Table("Model comparison", ["Model", *_MEASURES, "Pretraining", "Epochs"], cells, _note(rows))


def _ablation(rows: Sequence[Row]) -> Table:
    modules = list(dict.fromkeys(module for row in rows for module in row.about.modules))
    cells = [[row.title, *("✓" if m in row.about.modules else "" for m in modules), *_measures(row)] for row in rows]
    return Table("Ablation", ["Model", *modules, *_MEASURES], cells, _note(rows))


def _slice_table(
    subject: str,
    values: Sequence[str | None],
    names: Sequence[str],
    rankings: dict[str, list[tuple[SortedDetections, float]]],
) -> Table:
    masks = [np.array([value == name for value in values]) for name in names]
    cells = []
    for title, seeds in rankings.items():
        f1 = [mean([precision_recall_f1(*r.counts(threshold, mask))["f1"] for r, threshold in seeds]) for mask in masks]
        cells.append([title, *map(percent, f1), percent(mean(f1))])
    sizes = [f"{name}: {mask.sum()}" for name, mask in zip(names, masks, strict=True)]
    sizes += [f"in no column: {values.count(None)}"] if None in values else []
    note = f"F1 in percent. The average weighs the columns equally. Test images: {'; '.join(sizes)}."
    return Table(f"F1 by {subject}", ["Model", *names, "Average"], cells, note)


def _tables(rows: Sequence[Row]) -> list[Table]:
    outcomes = {r.title: [x.outcomes for x in r.results if isinstance(x.outcomes, DetectionOutcomes)] for r in rows}
    rankings = {title: [(SortedDetections(o), o.threshold or 0.0) for o in seeds] for title, seeds in outcomes.items()}
    test = outcomes[rows[0].title][0]
    bands = [count_band(sum(objects)) for objects in test.objects]
    tables = [
        _comparison(comparison_rows(rows)),
        _ablation(ablation_rows(rows)),
        _slice_table("bud count", bands, COUNT_BANDS, rankings),
    ]
    for column in dict.fromkeys([*_CONDITIONS, *test.slices]):
        subject = _CONDITIONS.get(column, column)
        if values := test.slices.get(column):
            tables.append(_slice_table(subject, values, sorted(set(filter(None, values))), rankings))
        else:
            note = (
                f"Not recorded for these photos. To add this table, put a metadata.csv with the columns 'file' "
                f"and '{column}' in the dataset folder and run the same command again; nothing is retrained."
            )
            tables.append(Table(f"F1 by {subject}", [], [], note))
    return tables


SUITE = Suite(
    "bud",
    "detection",
    Protocol(split=(7, 1, 2), image_size=640, epochs=100, augmentation=("mosaic", "affine", "hsv", "flip")),
    _tables,
    title="Bud detection",
    demo="demo-bud",
)
