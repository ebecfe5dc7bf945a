"""A detector's tables, figures and pictures."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from teabench.data.records import Record
from teabench.display.formats import plain
from teabench.display.pictures import GREEN, RED, YELLOW, Painter, draw_boxes
from teabench.display.table import Table, percent
from teabench.metrics.counts import mean
from teabench.tasks.detection.matching import Found, Truth, assign, truth_of
from teabench.tasks.detection.scores import SortedDetections, confusion
from teabench.tasks.task import Chart, Prediction, Scored, Views, confusion_charts

COUNT_BANDS = ("1-4", "5-10", "over 10")
_PICTURE_SIDE = 384


def count_band(objects: int) -> str | None:
    """Which of `COUNT_BANDS` an image with so many objects is in."""
    return None if objects == 0 else COUNT_BANDS[(objects > 4) + (objects > 10)]


def _draw_outcomes(picture: Image.Image, found: Found, truth: Truth, scale: float, threshold: float) -> None:
    kept = Found(*(values[found.scores >= threshold] for values in found))
    taken, ignored = (values[:, 0] for values in assign(kept, truth))
    missed = ~np.isin(np.arange(len(truth.boxes)), taken) & ~truth.crowd
    draw_boxes(picture, truth.boxes[missed], scale, YELLOW)
    draw_boxes(picture, kept.boxes[(taken < 0) & ~ignored], scale, RED)
    draw_boxes(picture, kept.boxes[taken >= 0], scale, GREEN)


def _one_of_each_slice(test: Sequence[Record], conditions: Sequence[str]) -> dict[str, int]:
    """Captions and test images. They are chosen without looking at predictions, so all models get the same."""
    bands = [count_band(len(record.objects)) for record in test]
    chosen = {f"{band} objects": bands.index(band) for band in COUNT_BANDS if band in bands}
    for column in conditions:
        for value in sorted({record.tags[column] for record in test if column in record.tags}):
            fitting = [place for place, record in enumerate(test) if record.tags.get(column) == value]
            chosen[f"{column}: {value}"] = min(fitting, key=lambda place: place in chosen.values())
    return chosen


def _ap_table(key: str, label: str, classes: Sequence[str], scores: Mapping[str, Sequence[Mapping[str, Any]]]) -> Table:
    rows = []
    for title, runs in scores.items():
        values = [mean(run["classes"][name][key] for run in runs if name in run["classes"]) for name in classes]
        rows.append([title, *map(percent, values)])
    note = f"{label} in percent, averaged over the runs whose test images show the class."
    return Table(f"{label} by class", ["Model", *classes], rows, note, best=dict.fromkeys(classes, max))


class BoxViews(Views):
    legend = (
        "Detections at the scored threshold: green boxes are hits, red ones false alarms, and "
        "yellow ones missed objects."
    )
    definitions = (
        "mAP50 is COCO's average precision at an IoU of 0.5, averaged over classes, and mAP50-95 its mean over "
        "IoUs from 0.5 to 0.95."
    )

    def score_tables(self, scores: Mapping[str, Any]) -> list[Table]:
        keys = ("ap50", "ap50_95", "precision", "recall", "f1")
        lines = [*scores["classes"].items(), ("(all)", scores)]
        note = "P, R and F1 need --threshold, chosen on validation images." if scores["threshold"] is None else ""
        columns = ["Class", "AP50 (%)", "AP50-95 (%)", "P (%)", "R (%)", "F1 (%)"]
        return [Table("Scores", columns, [[n, *(percent(s.get(key)) for key in keys)] for n, s in lines], note)]

    def class_tables(self, scores: Mapping[str, Sequence[Mapping[str, Any]]]) -> list[Table]:
        classes = sorted({name for runs in scores.values() for run in runs for name in run["classes"]})
        if len(classes) < 2:
            return []
        return [_ap_table("ap50", "AP50", classes, scores), _ap_table("ap50_95", "AP50-95", classes, scores)]

    def charts(self, outcomes: Mapping[str, Sequence[Any]]) -> list[Chart]:
        lines = [
            (title, np.mean([SortedDetections(run).mean_curve() for run in runs], 0).round(5).tolist())
            for title, runs in outcomes.items()
        ]
        caption = "Precision against recall on the test images at IoU 0.5, averaged over runs."
        charts = [Chart("precision_recall", caption, {"lines": lines})]
        matrices = {}
        for title, runs in outcomes.items():
            known = [matrix for matrix in map(confusion, runs) if matrix is not None]
            if len(known) == len(runs):
                matrices[title] = np.sum(known, 0)
        classes = [*(plain(name) for name in next(iter(outcomes.values()))[0].classes), "(nothing)"]
        caption = (
            "Confusion matrices at IoU 0.5 and the scored threshold, summed over runs. The last column holds "
            "missed objects, and the last row false alarms."
        )
        return charts + confusion_charts(caption, classes, matrices)

    def illustrations(
        self,
        scored: Scored,
        picture_of: Callable[[Record, int], Image.Image],
        heatmaps: Mapping[int, np.ndarray],
        conditions: Sequence[str],
    ) -> list[tuple[str, Image.Image]]:
        pictures = []
        for caption, place in _one_of_each_slice(scored.records, conditions).items():
            record = scored.records[place]
            picture, truth = picture_of(record, _PICTURE_SIDE), truth_of(record, scored.classes)
            _draw_outcomes(
                picture, scored.predictions[place], truth, picture.width / record.width, scored.threshold or 0
            )
            pictures.append((caption, picture))
        return pictures

    def draw(
        self, painter: Painter, picture: Image.Image, prediction: Prediction, scale: float, threshold: float
    ) -> None:
        for box, score, label in zip(*prediction, strict=True):
            if score >= threshold:
                name = f"{painter.classes[label]} " if len(painter.classes) > 1 else ""
                painter.box(picture, box, scale, label, f"{name}{score:.2f}")
