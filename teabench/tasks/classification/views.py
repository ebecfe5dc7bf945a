"""A classifier's tables, figures and pictures."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from teabench.data.records import Record
from teabench.display.formats import plain
from teabench.display.pictures import Painter, with_heat
from teabench.display.table import Cell, Table, number, percent
from teabench.tasks.classification.scores import COUNTS, confusion
from teabench.tasks.task import Chart, Prediction, Scored, Views, confusion_charts

_SCORES = ("accuracy", "precision", "recall", "f1")
_PICTURE_SIDE = 224


def class_table(
    title: str, scores: Mapping[str, Mapping[str, Any]], single: bool = False, note: str = "", *, cultivars: bool = True
) -> Table:
    """A line for each model and class, from each model's `scores_from_counts`.

    `single` gives the layout of Zhu et al.'s Table 1, which has one model. Without `cultivars`, the column
    of the classes is headed "Class".
    """
    rows = []
    for model, of_model in scores.items():
        for line, (name, of_class) in enumerate(of_model["classes"].items()):
            cells: list[Cell] = [name, *(of_class[key] for key in COUNTS), *(percent(of_class[k]) for k in _SCORES)]
            cells += ["", ""] if line else [percent(of_model["oa"]), number(of_model["kappa"])]
            rows.append(cells if single else ["" if line else model, *cells])
    first, accuracy = (["Cultivar"], "Acc (%)") if single else (["Model", "Cultivars"], "ACC (%)")
    if not cultivars:
        first[-1] = "Class"
    columns = [*first, "TP", "TN", "FP", "FN", accuracy, "P (%)", "R (%)", "F1-score (%)", "OA (%)", "Kc"]
    return Table(title, columns, rows, note, best={"OA (%)": max, "Kc": max})


class ClassViews(Views):
    legend = (
        "Grad-CAM for the predicted class, on one test image that was taken for each class. Red mattered most; "
        "an all-blue map found no region in favour."
    )
    definitions = "OA is the overall accuracy, and kappa is Cohen's."

    def score_tables(self, scores: Mapping[str, Any]) -> list[Table]:
        names = list(scores["classes"])
        rows = [[name, *counts] for name, counts in zip(names, scores["confusion"], strict=True)]
        matrix = Table("Confusion matrix", ["True \\ predicted", *names], rows)
        return [class_table("Scores", {"": scores}, single=True, cultivars=False), matrix]

    def charts(self, outcomes: Mapping[str, Sequence[Any]]) -> list[Chart]:
        classes = [plain(name) for name in next(iter(outcomes.values()))[0].classes]
        matrices = {title: np.sum([confusion(run) for run in runs], 0) for title, runs in outcomes.items()}
        return confusion_charts(
            "Confusion matrices on the test images, summed over runs. Shade is the share of the true class.",
            classes,
            matrices,
        )

    def illustrations(
        self,
        scored: Scored,
        picture_of: Callable[[Record, int], Image.Image],
        heatmaps: Mapping[int, np.ndarray],
        conditions: Sequence[str],
    ) -> list[tuple[str, Image.Image]]:
        pictures = []
        for place, heat in heatmaps.items():
            record, guess = scored.records[place], scored.classes[scored.predictions[place].argmax()]
            caption = guess if guess == record.label else f"{record.label}, taken for {guess}"
            pictures.append((caption, with_heat(picture_of(record, _PICTURE_SIDE), heat)))
        return pictures

    def draw(
        self, painter: Painter, picture: Image.Image, prediction: Prediction, scale: float, threshold: float
    ) -> None:
        painter.caption(picture, f"{painter.classes[int(prediction.argmax())]} {prediction.max():.2f}")
