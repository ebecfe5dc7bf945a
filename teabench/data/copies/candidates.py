"""Choosing the few pairs of images that are worth comparing, in about linear time.

Each image has some descriptors, and each descriptor votes for the image that holds its nearest neighbour.
Neighbours are sought only within cells of bounded size, which are drawn afresh in each round. Descriptors
are small whole numbers, whose products are exact, so the votes do not depend on how a machine sums them.
"""

from collections.abc import Iterator

import numpy as np

_CELL = 768
_PIVOTS = 64
_CHUNK = 1 << 14


def _closeness(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """For each row, larger for a nearer column: the row's squared length less the squared distance, halved."""
    columns = columns.astype(np.float32)
    closeness = rows.astype(np.float32) @ columns.T
    closeness -= np.square(columns).sum(1) / 2
    return closeness


def _cells(descriptors: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Sets of similar descriptors: each goes to the nearest of some random ones, until the sets are small."""
    waiting = [np.arange(len(descriptors))]
    while waiting:
        members = waiting.pop()
        if len(members) <= _CELL:
            yield members
            continue
        pivots = descriptors[rng.choice(members, min(_PIVOTS, 3 * len(members) // _CELL), replace=False)]
        chunks = np.split(members, range(_CHUNK, len(members), _CHUNK))
        nearest = np.concatenate([_closeness(descriptors[chunk], pivots).argmax(1) for chunk in chunks])
        counts = np.bincount(nearest)
        if counts.max() > 0.95 * len(members):  # they are all alike, so any division will do
            waiting += np.array_split(rng.permutation(members), len(pivots))
        else:
            waiting += np.split(members[np.argsort(nearest, kind="stable")], np.cumsum(counts)[:-1])


class Votes:
    """The nearest neighbour that each descriptor has met so far, outside its own image's set of copies."""

    def __init__(self, descriptors: np.ndarray, owners: np.ndarray) -> None:
        """`descriptors` is N x D, of 8-bit integers; `owners` has the number of each one's image."""
        self._descriptors, self._owners = descriptors, owners
        self._choice, self._sets = owners.copy(), np.empty(0, np.int32)
        self._distance = np.full(len(owners), np.inf, np.float32)
        self._rng = np.random.default_rng(0)

    def search(self, sets: np.ndarray) -> None:
        """Look for nearer neighbours in new cells. `sets` has the number of each image's set."""
        self._sets, own = sets, sets[self._owners]
        self._distance[sets[self._choice] == own] = np.inf
        for cell in _cells(self._descriptors, self._rng):
            if len(cell) < 2:
                continue
            descriptors = self._descriptors[cell]
            closeness = _closeness(descriptors, descriptors)
            closest = closeness.diagonal().copy()
            closeness[own[cell, None] == own[cell]] = -np.inf
            distance = 2 * (closest - closeness.max(1))
            nearer = distance < self._distance[cell]
            self._distance[cell[nearer]] = distance[nearer]
            self._choice[cell[nearer]] = self._owners[cell[closeness.argmax(1)[nearer]]]

    def pairs(self, each: int) -> list[tuple[int, int]]:
        """The pairs that share most votes, likeliest first: `each` for a lone image, and a few more for a set."""
        voters = np.isfinite(self._distance)
        if not voters.any():
            return []
        ends = np.sort([self._owners[voters], self._choice[voters]], axis=0).astype(np.int64)
        keys, pair_of_vote = np.unique(ends[0] << 32 | ends[1], return_inverse=True)
        # Between pairs with equally many votes, the nearer neighbours decide.
        scores = np.bincount(pair_of_vote, 1 + 1 / (2 + self._distance[voters] / 4096))
        keys = keys[np.argsort(-scores, kind="stable")]
        pairs = np.stack([keys >> 32, keys & 0xFFFFFFFF], 1).astype(np.int32)
        sets = self._sets[pairs.ravel()]
        by_set = np.argsort(sets, kind="stable")
        sets = sets[by_set]
        rank = np.arange(len(sets)) - np.searchsorted(sets, sets)
        allowed = each * np.sqrt(np.bincount(self._sets))
        return [(a, b) for a, b in pairs[np.unique(by_set[rank < allowed[sets]] // 2)].tolist()]
