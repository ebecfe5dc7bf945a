"""What a detector's result keeps of each test image."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, PlainSerializer, model_validator

from teabench.metrics.outcomes import Count, Outcomes, concatenated, picked
from teabench.tasks.detection.columns import packed, stored

SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}
"""COCO's ranges of area, in the photo's pixels. Both ends belong to a range."""
ALL_LEVELS = 1023
Bits = Annotated[int, Field(ge=0, le=ALL_LEVELS)]
Size = Annotated[int, Field(ge=0, lt=len(SIZES))]
Label = Annotated[int, Field(ge=0, lt=10_000)]


_AS_LIST = PlainSerializer(list)
Labels = Annotated[Sequence[Label], AfterValidator(partial(stored, "H")), _AS_LIST]
Scores = Annotated[Sequence[float], AfterValidator(partial(stored, "d")), _AS_LIST]
Levels = Annotated[Sequence[Bits], AfterValidator(partial(stored, "H")), _AS_LIST]
Sizes = Annotated[Sequence[Size], AfterValidator(partial(stored, "B")), _AS_LIST]
_PER_DETECTION = {"labels": "H", "scores": "d", "matched": "H", "ignored": "H", "sizes": "B"}


def plain_fate(size: int, sizes: np.ndarray, matched: np.ndarray, ignored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`matched` and `ignored` when one size is scored, for detections that only meet objects of their own size."""
    return np.where(sizes == size, matched, 0), np.where(sizes == size, ignored, ALL_LEVELS)


class DetectionOutcomes(Outcomes):
    """For each test image, how many objects it has, and what became of each of its detections."""

    task: Literal["detection"] = "detection"
    threshold: float | None = None
    """The score from which a detection counts towards precision, recall, F1 and counting."""
    objects: tuple[tuple[Count, ...], ...]
    """For each image, the number of true objects of each class."""
    detections: tuple[Count, ...]
    """For each image, how many of the detections below are its own."""
    labels: Labels
    scores: Scores
    matched: Levels
    """Bit t is set if the detection matched an object at IoU 0.5 + 0.05 t."""
    ignored: Levels = Field(default=(), validate_default=True)
    """The same for falling in a crowd region. Empty if no detection did."""
    objects_by_size: tuple[tuple[tuple[Count, ...], ...], ...] = ()
    """For each image, `objects` for small, medium and large ones. Empty if sizes are not known."""
    sizes: Sizes = Field(default=(), validate_default=True)
    """Whether each detection is small (0), medium or large."""
    across_sizes: tuple[tuple[Count, Size, Bits, Bits], ...] = ()
    """Where scoring one size does more than ignore the detections of others: the detection's place, the size,
    and its `matched` and `ignored` then."""
    confused: tuple[tuple[Count, Label], ...] = ()
    """Each confident, unmatched detection that lies on a missed object of another class: its place, and that
    class."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        per_image = [len(self.objects), len(self.detections), len(self.objects_by_size or self.objects)]
        self._check(per_image, max([int(np.max(self.labels, initial=0)), *(label for _, label in self.confused)]))
        sizes = self.sizes if self.objects_by_size else self.labels
        lengths = {
            len(values) for values in (self.labels, self.scores, self.matched, self.ignored or self.labels, sizes)
        }
        counts = [*self.objects, *(row for image in self.objects_by_size for row in image)]
        if (
            lengths != {sum(self.detections)}
            or {len(row) for row in counts} != {len(self.classes)}
            or any(len(image) != len(SIZES) for image in self.objects_by_size)
            or any(row[0] >= len(self.labels) for row in (*self.across_sizes, *self.confused))
        ):
            raise ValueError("the lists must have one value for each detection, and one count for each class")
        return self

    def image_of_each(self) -> np.ndarray:
        """For each detection, the place of its image."""
        return np.repeat(np.arange(len(self.detections)), self.detections)

    def ignored_bits(self) -> np.ndarray:
        return np.asarray(self.ignored) if len(self.ignored) else np.zeros(len(self.labels), np.uint16)

    def of_size(self, size: int) -> Self:
        """The outcomes as COCO scores one range of `SIZES`: other objects, and what finds them, are ignored."""
        matched, ignored = plain_fate(size, np.asarray(self.sizes), np.asarray(self.matched), self.ignored_bits())
        for place, scored, *fate in self.across_sizes:
            if scored == size:
                matched[place], ignored[place] = fate
        objects = tuple(image[size] for image in self.objects_by_size)
        return self.model_copy(
            update={"objects": objects, "matched": packed("H", matched), "ignored": packed("H", ignored)}
        )

    def class_counts(self) -> list[list[tuple[int, int]]]:
        return [[(label, count) for label, count in enumerate(image) if count] for image in self.objects]

    def _selected(self, places: list[int]) -> dict[str, Any]:
        kept = np.isin(self.image_of_each(), places)
        new_place = (np.cumsum(kept) - 1).tolist()
        fields: dict[str, Any] = {}
        for name in ("objects", "detections", "objects_by_size"):
            fields[name] = picked(getattr(self, name), places)
        for name, code in _PER_DETECTION.items():
            if len(values := getattr(self, name)):
                fields[name] = packed(code, np.asarray(values)[kept])
        for name in ("across_sizes", "confused"):
            fields[name] = tuple((new_place[place], *rest) for place, *rest in getattr(self, name) if kept[place])
        return fields

    def _joined(self, parts: Sequence[Self]) -> dict[str, Any]:
        """Each fold's scores are moved so that its own threshold lies at 0."""
        sized = all(part.objects_by_size for part in parts)
        fields: dict[str, Any] = {
            "threshold": None if any(part.threshold is None for part in parts) else 0.0,
            "objects": concatenated(parts, "objects"),
            "detections": concatenated(parts, "detections"),
            "objects_by_size": concatenated(parts, "objects_by_size") if sized else (),
        }
        columns: dict[str, Iterable[Any]] = {
            "labels": [part.labels for part in parts],
            "scores": [np.asarray(part.scores) - (part.threshold or 0) for part in parts],
            "matched": [part.matched for part in parts],
            "ignored": [part.ignored_bits() for part in parts],
            "sizes": [part.sizes for part in parts] if sized else [()],
        }
        for name, code in _PER_DETECTION.items():
            fields[name] = packed(code, *columns[name])
        starts = np.cumsum([0, *(len(part.labels) for part in parts[:-1])]).tolist()
        for name in ("across_sizes", "confused"):
            rows = ((start, row) for start, part in zip(starts, parts, strict=True) for row in getattr(part, name))
            fields[name] = tuple((start + place, *rest) for start, (place, *rest) in rows)
        return fields
