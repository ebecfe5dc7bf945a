"""The search: a few rounds, each of which compares every image with its likeliest partners in other sets."""

from collections.abc import Callable, Iterator

import numpy as np

from teabench.data.copies.candidates import Votes
from teabench.data.copies.compare import Images
from teabench.data.copies.links import Found, Link, Sets
from teabench.data.copies.pictures import pictures
from teabench.data.copies.sketch import KEYPOINTS, MIRRORED

_LEAST_ROUNDS, _MOST_ROUNDS = 4, 10
_PARTNERS = 2
_FREQUENCIES = 7


def _keypoint_votes(images: Images) -> Votes:
    """Of two numbers that a mirror swaps, the larger is put first, so that mirrored keypoints are neighbours."""
    count, filled = len(images.thumbnails), 0
    descriptors, owners = np.empty((count * KEYPOINTS, 128), np.uint8), np.empty(count * KEYPOINTS, np.int32)
    first = np.arange(128) < MIRRORED
    for number in range(count):
        own = images.sketch(number).keypoints()["descriptor"]
        mirrored, rows = own[:, MIRRORED], slice(filled, filled + len(own))
        descriptors[rows] = np.where(first, np.maximum(own, mirrored), np.minimum(own, mirrored))
        owners[rows], filled = number, rows.stop
    return Votes(descriptors[:filled], owners[:filled])


def _thumbnail_votes(images: Images) -> Votes:
    """One descriptor an image: the strengths of its low frequencies, which mirrors and quarter turns keep."""
    count, side = images.thumbnails.shape[:2]
    cosines = np.cos(np.outer(np.arange(_FREQUENCIES), np.arange(side) + 0.5) * np.pi / side) / side
    rows, columns = np.triu_indices(_FREQUENCIES)
    descriptors = np.empty((count, 3 * len(rows)), np.uint8)
    for number, thumbnail in enumerate(images.thumbnails):
        spectrum = np.abs(cosines @ thumbnail.transpose(2, 0, 1) @ cosines.T)
        descriptors[number] = np.rint(11 * np.sqrt(spectrum[:, rows, columns] + spectrum[:, columns, rows])).ravel()
    return Votes(descriptors, np.arange(count, dtype=np.int32))


def _links(votes: Votes, compare: Callable[[int, int], Link | None], sets: Sets) -> Iterator[Link]:
    """Joins `sets` as it goes. A long burst first gathers in pieces, so rounds go on while pieces join."""
    tried = set()
    for number in range(1, _MOST_ROUNDS + 1):
        before = np.array(sets.of_each(), np.int32)
        sizes, pieces_joined = np.bincount(before)[before], False
        votes.search(before)
        for first, second in votes.pairs(_PARTNERS):
            if (first, second) in tried or sets.of(first) == sets.of(second):
                continue
            tried.add((first, second))
            if link := compare(first, second):
                sets.join((first, second))
                pieces_joined |= bool(min(sizes[first], sizes[second]) > 1)
                yield link
        if number >= _LEAST_ROUNDS and not pieces_joined:
            return


def search(images: Images) -> Found:
    """The links between images, and which are copies. The result depends on their content and order alone."""
    sets = Sets(len(images.thumbnails))
    links = list(_links(_thumbnail_votes(images), images.by_frames, sets))
    links += _links(_keypoint_votes(images), images.by_keypoints, sets)
    return Found(links, pictures(images, links))
