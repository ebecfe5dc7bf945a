"""The truth against which another framework's predictions are scored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from teabench.console import say
from teabench.data.classes import final_name
from teabench.data.dataset import Dataset
from teabench.data.names import class_name
from teabench.data.records import SPLITS, Ids, Record
from teabench.errors import TeabenchError


@dataclass(frozen=True)
class Answers:
    """Outcomes have these images in this order, and these classes besides any others that are predicted."""

    records: Sequence[Record]
    classes: Sequence[str]
    ids: Mapping[str, Ids] = field(default_factory=dict)
    """By file: the numbers that predictions may use in place of names."""
    named: Callable[[str], str] = class_name
    """The class that a name in `ids` or in predictions stands for. It is empty for a dropped class."""

    @classmethod
    def of(cls, dataset: Dataset) -> "Answers":
        """A whole dataset's labels, in order of any image ids, which is how COCO breaks ties between scores."""

        def named(written: str) -> str:
            spec = dataset.spec
            return written if written in dataset.classes else final_name(written, spec.classes, spec.rename)

        def order(record: Record) -> tuple[int, str]:
            key = dataset.ids[record.file].image if record.file in dataset.ids else None
            return key if isinstance(key, int) else 0, record.file

        return cls(sorted(dataset.records, key=order), dataset.classes, dataset.ids, named)

    def meant(self, covers: Callable[["Answers"], bool], source: Path) -> "Answers":
        """The one part of the data's own split that `covers` all the predictions in `source`, or else the whole."""
        parts = {name: replace(self, records=[r for r in self.records if r.split == name]) for name in SPLITS}
        fitting = [name for name, part in parts.items() if 0 < len(part.records) < len(self.records) and covers(part)]
        if len(fitting) > 1:
            raise TeabenchError(
                f"{source} could be for the truth's {' or its '.join(fitting)} part. Give that part alone as the truth."
            )
        if not fitting:
            return self
        say(f"Scoring the {len(parts[fitting[0]].records):,} images of the truth's {fitting[0]} part.")
        return parts[fitting[0]]
