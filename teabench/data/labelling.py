"""What reading a dataset has to know about a task. Each task has one `Labelling`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from teabench.data.notes import Notes
from teabench.data.records import Record
from teabench.schema import TaskName


class Labelling(ABC):
    task: TaskName
    """Selects the readers."""
    borrows: TaskName | None = None
    """The task whose boxes can stand for this one's labels, as they are or with `--crop`."""
    has_background: bool
    """Whether a photo without labels is something to learn from and to score."""
    layouts: str
    """Advice for a folder in which no labels were found."""
    counted: str
    """What the audit counts in each class, as a plural heading."""

    def adopt(self, records: list[Record], notes: Notes) -> list[Record]:
        """Records that were read with the boxes of `borrows`, with this task's labels. Notes each one left out."""
        return records

    @abstractmethod
    def check(self, classes: Sequence[str]) -> None:
        """Raise `TeabenchError` if nothing can be learnt from a dataset with these classes."""

    @abstractmethod
    def labels(self, record: Record) -> list[str]:
        """The class of each labelled thing in an image."""

    @abstractmethod
    def listed(self, record: Record) -> dict[str, Any]:
        """An image's labels, as `teabench data list` prints them."""
