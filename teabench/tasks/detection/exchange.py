"""A detector's predictions and truth as COCO JSON."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from teabench.data.records import Record
from teabench.metrics.outcomes import Outcomes
from teabench.tasks.answers import Answers
from teabench.tasks.detection.external import detection_outcomes, read_answers
from teabench.tasks.detection.layouts import coco, coco_text, xywh, yolo
from teabench.tasks.task import Exchange, Prediction

_MOST_EMPTY = 0.1
"""The share of images with objects in which a detector may fairly find nothing at all."""


class CocoExchange(Exchange):
    suffix, format = ".json", "COCO JSON"
    truth_suffixes = (".json",)

    layouts = MappingProxyType({"yolo": yolo, "coco": coco})

    def rows(self, predictions: Mapping[str, Prediction], classes: Sequence[str], threshold: float | None) -> list[Any]:
        return [
            {
                "image_id": number,
                "file_name": file,
                "category_id": label + 1,
                "category_name": classes[label],
                "bbox": xywh(*box),
                "score": score,
                "confident": score >= (threshold or 0),
            }
            for number, (file, found) in enumerate(predictions.items(), 1)
            for box, score, label in zip(*(values.tolist() for values in found), strict=True)
        ]

    def text(self, rows: Sequence[Mapping[str, Any]]) -> str:
        return "[\n" + ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows) + "\n]\n"

    def counts(self, prediction: Prediction, classes: Sequence[str], threshold: float) -> list[int]:
        return np.bincount(prediction.labels[prediction.scores >= threshold], minlength=len(classes)).tolist()

    def described(self, prediction: Prediction, classes: Sequence[str], threshold: float) -> dict[str, Any]:
        confident = prediction.scores >= threshold
        return {
            "boxes": prediction.boxes[confident].tolist(),
            "scores": prediction.scores[confident].tolist(),
            "labels": [classes[label] for label in prediction.labels[confident]],
            "counts": dict(zip(classes, self.counts(prediction, classes, threshold), strict=True)),
        }

    def truth(self, records: Sequence[Record], classes: Sequence[str]) -> str:
        return coco_text(records, classes)

    def unpredicted(self, outcomes: Any) -> list[int]:
        """COCO results cannot say that an image was looked at, so only many without any detection tell."""
        with_objects = [place for place, objects in enumerate(outcomes.objects) if any(objects)]
        empty = [place for place in with_objects if not outcomes.detections[place]]
        return empty if len(empty) > _MOST_EMPTY * len(with_objects) else []

    def answers(self, truth: Path, encoding: str | None) -> Answers:
        return read_answers(truth, encoding)

    def outcomes(self, answers: Answers, predictions: Path, encoding: str | None, threshold: float | None) -> Outcomes:
        return detection_outcomes(answers, predictions, encoding, threshold)
