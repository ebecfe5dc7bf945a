"""How a classifier's labels are read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from teabench.data.labelling import Labelling
from teabench.data.notes import Note, Notes
from teabench.data.records import Record
from teabench.data.unlabelled import FEW
from teabench.errors import TeabenchError


class ClassLabelling(Labelling):
    task = "classification"
    borrows = "detection"
    has_background = False
    layouts = (
        "Put the photos in one folder for each class (at least two), or add a CSV or xlsx file with the "
        "columns 'file' and 'label'."
    )
    counted = "Images"

    def adopt(self, records: list[Record], notes: Notes) -> list[Record]:
        """A photo whose boxes all have one class has that class."""
        mixed = [record for record in records if len(record.classes) > 1]
        if len(mixed) > FEW * sum(bool(record.classes) for record in records):
            raise TeabenchError(
                f"{len(mixed):,} photos, such as {mixed[0].file}, have boxes of several classes, so a photo has no "
                "one class. Add --crop to classify each box, or use --suite bud to find them."
            )
        adopted = []
        for record in records:
            if len(record.classes) == 1:
                adopted.append(replace(record, label=record.classes.pop(), boxes=()))
                notes.add(Note.BOXES_AS_CLASS, record.file)
            else:
                notes.add(Note.SEVERAL_CLASSES if record.classes else Note.NO_CLASS, record.file)
        return adopted

    def check(self, classes: Sequence[str]) -> None:
        if not classes:
            raise TeabenchError("No photo has a class. A classifier needs at least two.")
        if len(classes) < 2:
            raise TeabenchError(f"Every photo has the class '{classes[0]}'. A classifier needs at least two.")

    def labels(self, record: Record) -> list[str]:
        return list(record.classes)

    def listed(self, record: Record) -> dict[str, Any]:
        return {"label": record.label}
