"""Which linked images are one picture, and which of them stands for it.

Links also join overlapping tiles, and the two ends of a long pan. So an image is a copy only of an image
that it matches closely itself, and one of the two must hold nearly all that the other shows.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

import numpy as np

from teabench.data.copies.compare import Images
from teabench.data.copies.links import Link

_AGREEMENT, _SHARED = 0.95, 0.9
_SAMPLE = 255
Neighbours = dict[int, list[Link]]
"""For each image, the links that start at it."""


def _sets(neighbours: Neighbours) -> Iterator[dict[int, float]]:
    """Each set of linked images, with the logarithm of how much of the scene each one's frame spans."""
    seen: set[int] = set()
    for start in sorted(neighbours):
        if start in seen:
            continue
        breadths, waiting = {start: 0.0}, [start]
        while waiting:
            for link in neighbours[waiting.pop()]:
                if link.second not in breadths:
                    breadths[link.second] = breadths[link.first] + math.log(link.breadth)
                    waiting.append(link.second)
        seen.update(breadths)
        yield breadths


def _filled(grey: np.ndarray) -> int:
    """How much the corners look filled in by a turn. Black counts double, since backdrops are often white."""
    corners = grey[[0, 0, -1, -1], [0, -1, 0, -1]]
    return int(2 * (corners < 8).sum() + (corners > 247).sum()) // 4


def _best_first(images: Images, breadths: dict[int, float], usual: np.ndarray) -> list[int]:
    """First the unturned, then the whole, then the large, and then those whose look is in the middle of the set's."""
    filled, looks = {}, {}
    for member in breadths:
        sketch = images.sketch(member)
        filled[member], looks[member] = _filled(sketch.grey()), sketch.look()
    widest = breadths[min(breadths, key=lambda member: (filled[member], -breadths[member]))]
    middle = np.median([*looks.values(), usual], axis=0)  # the dataset's usual look decides between two

    def rank(member: int) -> tuple[int, int, int, float, int]:
        cropped = round(8 * abs(widest - breadths[member]))
        large = round(4 * math.log(images.pixels[member]))
        return filled[member], cropped, -large, float(np.abs(looks[member] - middle).sum()), member

    return sorted(breadths, key=rank)


def _copies(images: Images, best: int, neighbours: Neighbours, taken: dict[int, int]) -> Iterator[int]:
    """Follows links from `best` while they lead to its copies. Where their losses add up, it compares afresh."""

    def close(agreement: float, shared: float) -> bool:
        return agreement >= _AGREEMENT and shared >= _SHARED

    waiting = deque([(best, 1.0, 1.0)])
    while waiting:
        member, agreement, shared = waiting.popleft()
        yield member
        for link in neighbours[member]:
            if link.second in taken:
                continue
            left = agreement * link.agreement, shared * link.shared
            if not close(*left) and member != best:
                direct = images.by_keypoints(best, link.second) or images.by_frames(best, link.second)
                left = (direct.agreement, direct.shared) if direct else left
            if close(*left):
                waiting.append((link.second, *left))


def pictures(images: Images, links: Sequence[Link]) -> list[int]:
    """For each image, the one that stands for it. `links` must have no cycle."""
    count = len(images.thumbnails)
    neighbours: Neighbours = defaultdict(list)
    for link in links:
        neighbours[link.first].append(link)
        neighbours[link.second].append(link._replace(first=link.second, second=link.first, breadth=1 / link.breadth))
    usual = np.median([images.sketch(number).look() for number in range(0, count, 1 + count // _SAMPLE)], axis=0)
    taken: dict[int, int] = {}
    for breadths in _sets(neighbours):
        for best in _best_first(images, breadths, usual):
            if best not in taken:
                for member in _copies(images, best, neighbours, taken):
                    taken[member] = best
    return [taken.get(number, number) for number in range(count)]
