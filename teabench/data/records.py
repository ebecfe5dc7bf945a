"""The plain records that describe labelled images."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

SPLITS = ("train", "val", "test")
EXCLUDED = "excluded"
"""The split of an image that is neither trained on nor scored."""


class Box(NamedTuple):
    x1: float
    y1: float
    x2: float
    y2: float
    label: str
    crowd: bool = False
    """A region of many unlabelled objects: not trained on, and detections inside it are not scored."""


class Ids(NamedTuple):
    """The numbers by which a label file, and so the predictions of a model trained on it, refer to things."""

    image: int | str | None
    classes: Mapping[Any, str]


@dataclass(frozen=True, slots=True)
class Entry:
    """What a label file says about one image. Readers report it as written; the harness repairs it."""

    file: str
    """Relative to the dataset folder, with forward slashes."""
    label: str | None = None
    boxes: tuple[Box, ...] | None = None
    """None where the image has no label file."""
    relative: bool = False
    """Whether coordinates are fractions of the image's width and height, instead of pixels."""
    size: tuple[float, float] | None = None
    """The width and height that the label file states, if it does."""
    split: str | None = None
    group: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    ids: Ids | None = None


@dataclass(frozen=True, slots=True)
class Record:
    """One image as the harness sees it: upright, with valid boxes in its own pixels."""

    file: str
    digest: str
    width: int
    height: int
    label: str | None = None
    boxes: tuple[Box, ...] = ()
    split: str | None = None
    """The part that the data itself puts it in. What a run does with it is a `Split`'s to say."""
    group: str | None = None
    """Images of one group always share a part."""
    tags: Mapping[str, str] = field(default_factory=dict)
    picture: str | None = None
    """For a copy, the digest of the image that stands for its whole set of copies when it is scored."""

    @property
    def objects(self) -> tuple[Box, ...]:
        return tuple(box for box in self.boxes if not box.crowd)

    @property
    def classes(self) -> set[str]:
        return {box.label for box in self.objects} if self.label is None else {self.label}

    @property
    def content(self) -> tuple[str, str, tuple[Box, ...]]:
        """What the image is, whatever it is called. Records are ordered by this."""
        return self.digest, self.label or "", self.boxes
