"""Outcomes: for each numbered test image, what scores and intervals are computed from.

They hold no file name, photo or true box, so they can be published for a private dataset.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Annotated, Any, Self, cast

from pydantic import Field

from teabench.schema import Strict, TaskName

Count = Annotated[int, Field(ge=0, le=10**8)]


def picked[T](values: Sequence[T], places: Iterable[int]) -> tuple[T, ...]:
    """The values at these places. A list that was not recorded, and so is empty, stays empty."""
    return tuple(values[place] for place in places) if len(values) else ()


def keeping_last[T](function: Callable[..., T]) -> Callable[..., T]:
    """Give the last answer again for the very same outcomes. Metrics ask in turn, and there may be millions of rows."""
    kept: dict[tuple[int, ...], tuple[T, object]] = {}

    def answer(*outcomes: "Outcomes") -> T:
        if (found := kept.get(key := tuple(map(id, outcomes)))) is None:
            kept.clear()
            kept[key] = found = function(*outcomes), outcomes  # holding them keeps their ids from being reused
        return found[0]

    return answer


class Outcomes(Strict):
    """What both tasks record. Each task's subclass adds what its metrics need."""

    task: TaskName
    classes: tuple[str, ...] = Field(min_length=1, max_length=10_000)
    images: tuple[Count, ...] = ()
    """Each image's number in its dataset. Empty if that is not known."""
    groups: tuple[Count, ...] = Field(min_length=1)
    """For each image, the number of its group in the dataset. Groups are the independent units."""
    slices: dict[str, tuple[str | None, ...]] = Field(default_factory=dict)
    """For each condition, such as illumination, each image's value."""

    def _check(self, per_image: list[int], largest_class: int) -> None:
        lengths = [*per_image, len(self.images or self.groups), *map(len, self.slices.values())]
        if set(lengths) != {len(self.groups)}:
            raise ValueError("the lists must have one value for each test image")
        if len(set(self.classes)) < len(self.classes) or largest_class >= len(self.classes):
            raise ValueError("a class is repeated, or a class number is out of range")

    def select(self, places: Iterable[int]) -> Self:
        """The outcomes of the images at these places, which must be in rising order."""
        places = [int(place) for place in places]
        slices = {column: picked(values, places) for column, values in self.slices.items()}
        shared = {"images": picked(self.images, places), "groups": picked(self.groups, places), "slices": slices}
        return self.model_copy(update=shared | self._selected(places))

    @staticmethod
    def joined[Kind: Outcomes](parts: Sequence[Kind]) -> Kind:
        """The outcomes of several folds as those of one test set."""
        return parts[0] if len(parts) == 1 else cast(Kind, _joined(*parts))

    def test_set(self) -> dict[str, Any]:
        """What is the same for every model that is scored on these images."""
        numbers: dict[int, int] = {}
        groups = [numbers.setdefault(group, len(numbers)) for group in self.groups]
        return {"task": self.task, "classes": self.classes, "groups": groups, "truth": self.class_counts()}

    @abstractmethod
    def class_counts(self) -> Sequence[Sequence[tuple[int, int]]]:
        """For each image, the number of each class that it truly has, and how many times."""

    @abstractmethod
    def _selected(self, places: list[int]) -> dict[str, Any]:
        """The subclass's own fields for `select`."""

    @abstractmethod
    def _joined(self, parts: Sequence[Self]) -> dict[str, Any]:
        """The subclass's own fields for `joined`."""


@keeping_last
def _joined(*parts: Outcomes) -> Outcomes:
    first = parts[0]
    slices = {
        column: tuple(chain.from_iterable(part.slices[column] for part in parts))
        for column in first.slices
        if all(column in part.slices for part in parts)
    }
    shared = {name: concatenated(parts, name) for name in ("images", "groups")}
    return first.model_copy(update=shared | {"slices": slices} | first._joined(parts))


def concatenated(parts: Sequence[Outcomes], field: str) -> tuple[Any, ...]:
    return tuple(chain.from_iterable(getattr(part, field) for part in parts))
