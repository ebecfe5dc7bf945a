"""A detector's split, laid out for other frameworks."""

import json
from collections.abc import Sequence

import yaml

from teabench.data.names import stem
from teabench.data.records import Record
from teabench.tasks.layouts import Parts


def xywh(x1: float, y1: float, x2: float, y2: float) -> list[float]:
    return [x1, y1, round(x2 - x1, 2), round(y2 - y1, 2)]


def coco_text(records: Sequence[Record], classes: Sequence[str]) -> str:
    """Images and categories are numbered from 1, in the order given."""
    boxes = [(n, box) for n, record in enumerate(records, 1) for box in record.boxes if box.label in classes]
    document = {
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
                "bbox": xywh(*box[:4]),
                "area": (box.x2 - box.x1) * (box.y2 - box.y1),
                "iscrowd": int(box.crowd),
            }
            for number, (image, box) in enumerate(boxes, 1)
        ],
    }
    return json.dumps(document, ensure_ascii=False)


def coco(parts: Parts, classes: Sequence[str]) -> dict[str, Record | str]:
    """`PART/photo` and `annotations/instances_PART.json`."""
    files: dict[str, Record | str] = {}
    for part, records in parts.items():
        files |= {f"{part}/{record.file}": record for record in records}
        files[f"annotations/instances_{part}.json"] = coco_text(records, classes)
    return files


def _yolo_text(record: Record, classes: Sequence[str]) -> str:
    lines = []
    for x1, y1, x2, y2, label, _ in record.objects:
        centre = (x1 + x2) / 2 / record.width, (y1 + y2) / 2 / record.height
        size = (x2 - x1) / record.width, (y2 - y1) / record.height
        lines.append(" ".join([str(classes.index(label)), *(f"{value:.8f}" for value in (*centre, *size))]) + "\n")
    return "".join(lines)


def yolo(parts: Parts, classes: Sequence[str]) -> dict[str, Record | str]:
    """`images/PART/photo`, `labels/PART/name.txt` and `data.yaml`. The format has no crowd regions."""
    config = {part: f"images/{part}" for part in parts} | {"names": dict(enumerate(classes))}
    files: dict[str, Record | str] = {"data.yaml": yaml.safe_dump(config, allow_unicode=True, sort_keys=False)}
    for part, records in parts.items():
        for record in records:
            files[f"images/{part}/{record.file}"] = record
            files[f"labels/{part}/{stem(record.file)}.txt"] = _yolo_text(record, classes)
    return files
