"""Writing predictions and truth in the formats that other tools, and `teabench score`, read."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from teabench.data.records import Record
from teabench.display.spreadsheet import csv_text
from teabench.metrics.matching import Found

SUFFIX = {"classification": ".csv", "detection": ".json"}


def _xywh(x1: float, y1: float, x2: float, y2: float) -> list[float]:
    return [x1, y1, round(x2 - x1, 2), round(y2 - y1, 2)]


def prediction_rows(
    predictions: Mapping[str, Any], classes: Sequence[str], threshold: float | None
) -> list[dict[str, Any]]:
    """A row for each image of a classifier, or a COCO result for each detection."""
    rows = []
    for number, (file, found) in enumerate(predictions.items(), 1):
        if not isinstance(found, Found):
            rows.append({"file": file, "label": classes[found.argmax()], "confidence": round(float(found.max()), 4)})
            continue
        for box, score, label in zip(*(array.tolist() for array in found), strict=True):
            ids = {
                "image_id": number,
                "file_name": file,
                "category_id": label + 1,
                "category_name": classes[label],
            }
            rows.append(ids | {"bbox": _xywh(*box), "score": score, "confident": score >= (threshold or 0)})
    return rows


def prediction_text(rows: Sequence[Mapping[str, Any]]) -> str:
    if rows and "label" in rows[0]:
        return csv_text([rows[0].keys(), *(row.values() for row in rows)])
    return "[\n" + ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows) + "\n]\n"


def truth_text(records: Sequence[Record], classes: Sequence[str]) -> str:
    """`file,label`, or COCO JSON with the ids that `prediction_rows` gives these records."""
    if records[0].label is not None:
        return csv_text([("file", "label"), *((record.file, record.label) for record in records)])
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
