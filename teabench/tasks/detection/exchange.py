"""A detector's predictions and truth as COCO JSON."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from teabench.data.records import Record
from teabench.metrics.outcomes import Outcomes
from teabench.tasks.answers import Answers
from teabench.tasks.detection.external import detection_outcomes, read_answers
from teabench.tasks.task import Exchange, Prediction


def _xywh(x1: float, y1: float, x2: float, y2: float) -> list[float]:
    return [x1, y1, round(x2 - x1, 2), round(y2 - y1, 2)]


class CocoExchange(Exchange):
    suffix, format = ".json", "COCO JSON"
    truth_suffixes = (".json",)

    def rows(self, predictions: Mapping[str, Prediction], classes: Sequence[str], threshold: float | None) -> list[Any]:
        return [
            {
                "image_id": number,
                "file_name": file,
                "category_id": label + 1,
                "category_name": classes[label],
                "bbox": _xywh(*box),
                "score": score,
                "confident": score >= (threshold or 0),
            }
            for number, (file, found) in enumerate(predictions.items(), 1)
            for box, score, label in zip(*(values.tolist() for values in found), strict=True)
        ]

    def text(self, rows: Sequence[Mapping[str, Any]]) -> str:
        return "[\n" + ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows) + "\n]\n"

    def truth(self, records: Sequence[Record], classes: Sequence[str]) -> str:
        boxes = [(n, box) for n, record in enumerate(records, 1) for box in record.boxes if box.label in classes]
        coco = {
            "info": {},
            "images": [
                {"id": n, "file_name": r.file, "width": r.width, "height": r.height} for n, r in enumerate(records, 1)
            ],
            "categories": [{"id": number, "name": name} for number, name in enumerate(classes, 1)],
            "annotations": [
                {
                    "id": number,
                    "image_id": image,
                    "category_id": classes.index(box.label) + 1,
                    "bbox": _xywh(*box[:4]),
                    "area": (box.x2 - box.x1) * (box.y2 - box.y1),
                    "iscrowd": int(box.crowd),
                }
                for number, (image, box) in enumerate(boxes, 1)
            ],
        }
        return json.dumps(coco, ensure_ascii=False)

    def answers(self, truth: Path, encoding: str | None) -> Answers:
        return read_answers(truth, encoding)

    def outcomes(self, answers: Answers, predictions: Path, encoding: str | None, threshold: float | None) -> Outcomes:
        return detection_outcomes(answers, predictions, encoding, threshold)
