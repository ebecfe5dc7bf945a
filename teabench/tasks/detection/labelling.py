"""How a detector's labels are read."""

from collections.abc import Sequence
from typing import Any

from teabench.data.labelling import Labelling
from teabench.data.records import Record
from teabench.errors import TeabenchError


class BoxLabelling(Labelling):
    task = "detection"
    has_background = True
    layouts = (
        "teabench reads YOLO text, VOC XML and LabelMe JSON named after the photos, COCO JSON and CVAT XML. "
        "For one class to a photo, use --suite cultivar."
    )
    counted = "Boxes"

    def check(self, classes: Sequence[str]) -> None:
        if not classes:
            raise TeabenchError("No photo has a box. A detector needs labelled objects.")

    def labels(self, record: Record) -> list[str]:
        return [box.label for box in record.objects]

    def listed(self, record: Record) -> dict[str, Any]:
        return {"boxes": [list(box[:4]) for box in record.objects], "labels": self.labels(record)}
