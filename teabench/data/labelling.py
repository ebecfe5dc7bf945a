"""What reading a dataset has to know about a task. Each task has one `Labelling`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from teabench.data.records import Record
from teabench.schema import TaskName


class Labelling(ABC):
    task: TaskName
    """Selects the readers."""
    counted: str
    """What the audit counts in each class, as a plural heading."""

    @abstractmethod
    def check(self, classes: Sequence[str]) -> None:
        """Raise `TeabenchError` if nothing can be learnt from a dataset with these classes."""

    @abstractmethod
    def labels(self, record: Record) -> list[str]:
        """The class of each labelled thing in an image."""

    @abstractmethod
    def listed(self, record: Record) -> dict[str, Any]:
        """An image's labels, as `teabench data list` prints them."""
