"""How a classifier's labels are read."""

from collections.abc import Sequence
from typing import Any

from teabench.data.labelling import Labelling
from teabench.data.records import Record
from teabench.errors import TeabenchError


class ClassLabelling(Labelling):
    task = "classification"
    counted = "Images"

    def check(self, classes: Sequence[str]) -> None:
        if len(classes) < 2:
            raise TeabenchError(f"Every photo has the class '{classes[0]}'. A classifier needs at least two.")

    def labels(self, record: Record) -> list[str]:
        return list(record.classes)

    def listed(self, record: Record) -> dict[str, Any]:
        return {"label": record.label}
