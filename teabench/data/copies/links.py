"""What a search for copies finds. Images are known by their numbers."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Link(NamedTuple):
    """Two images that show the same thing where they overlap."""

    first: int
    second: int
    agreement: float
    """The correlation of their detail."""
    shared: float
    """The share of the smaller view that the other also shows."""
    breadth: float
    """How many times more of the scene the second one's frame spans."""


class Found(NamedTuple):
    links: list[Link]
    """Just enough to join each set."""
    pictures: list[int]
    """For each image, the one that stands for it: itself, unless it is a copy."""


class Sets:
    """Numbers from 0, joined into sets. A set is known by its least member."""

    def __init__(self, count: int, joined: Iterable[Sequence[int]] = ()) -> None:
        self._parent = list(range(count))
        for members in joined:
            self.join(members)

    def of(self, member: int) -> int:
        parent = self._parent
        while parent[member] != member:
            parent[member] = parent[parent[member]]
            member = parent[member]
        return member

    def join(self, members: Sequence[int]) -> None:
        sets = {self.of(member) for member in members}
        least = min(sets)
        for other in sets:
            self._parent[other] = least

    def of_each(self) -> list[int]:
        return [self.of(member) for member in range(len(self._parent))]
