"""Outcomes: for each numbered test image, what scores and intervals are computed from.

They hold no file name, photo or true box, so they can be published for a private dataset.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from teabench.schema import Strict, TaskName

Count = Annotated[int, Field(ge=0, le=10**8)]
Bits = Annotated[int, Field(ge=0, lt=1024)]


class _Outcomes(Strict):
    classes: tuple[str, ...] = Field(min_length=1, max_length=10_000)
    groups: tuple[Count, ...] = Field(min_length=1)
    """For each image, the number of its group. Groups are the independent units of the test set."""
    slices: dict[str, tuple[str | None, ...]] = Field(default_factory=dict)
    """For each condition, such as illumination, each image's value."""

    def _check(self, per_image: list[int], class_numbers: tuple[int, ...]) -> None:
        if set(per_image + [len(values) for values in self.slices.values()]) != {len(self.groups)}:
            raise ValueError("the lists must have one value for each test image")
        if len(set(self.classes)) < len(self.classes) or max(class_numbers, default=0) >= len(self.classes):
            raise ValueError("a class is repeated, or a class number is out of range")


class ClassificationOutcomes(_Outcomes):
    task: Literal["classification"] = "classification"
    truth: tuple[Count, ...]
    predicted: tuple[Count, ...]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._check([len(self.truth), len(self.predicted)], self.truth + self.predicted)
        return self


class DetectionOutcomes(_Outcomes):
    task: Literal["detection"] = "detection"
    threshold: float | None = None
    """The score from which a detection counts towards precision, recall and F1."""
    objects: tuple[tuple[Count, ...], ...]
    """For each image, the number of true objects of each class."""
    detections: tuple[Count, ...]
    """For each image, how many of the detections below are its own."""
    labels: tuple[Count, ...]
    scores: tuple[float, ...]
    matched: tuple[Bits, ...]
    """Bit t is set if the detection matched an object at IoU 0.5 + 0.05 t."""
    ignored: tuple[Bits, ...] = ()
    """The same for falling in a crowd region. Empty if no detection did."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._check([len(self.objects), len(self.detections)], self.labels)
        lengths = {len(self.labels), len(self.scores), len(self.matched), len(self.ignored or self.labels)}
        if lengths != {sum(self.detections)} or {len(row) for row in self.objects} != {len(self.classes)}:
            raise ValueError("the lists must have one value for each detection, and one count for each class")
        return self


Outcomes = ClassificationOutcomes | DetectionOutcomes


@dataclass(frozen=True)
class Metric:
    """A further score, which becomes a column of the ranking."""

    name: str
    task: TaskName
    compute: Callable[..., float | None]
    """Takes the task's outcomes."""
    percent: bool = True
    """Whether the value is a fraction, to be shown in percent."""


def ratio(part: float, whole: float) -> float | None:
    """None, never NaN, where a score is undefined."""
    return float(part / whole) if whole else None


def precision_recall_f1(tp: int, fp: int, fn: int) -> dict[str, float | None]:
    return {
        "precision": ratio(tp, tp + fp),
        "recall": ratio(tp, tp + fn),
        "f1": ratio(2 * tp, 2 * tp + fp + fn),
    }
