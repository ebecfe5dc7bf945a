"""The search: a few rounds, each of which compares every image with its likeliest partners in other sets."""

import numpy as np

from teabench.data.copies.candidates import Votes
from teabench.data.copies.compare import Images
from teabench.data.copies.links import Found, Link, Sets
from teabench.data.copies.pictures import pictures
from teabench.data.copies.sketch import KEYPOINTS, MIRRORED

ROUNDS = 5
PARTNERS = 2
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


def _links(images: Images) -> list[Link]:
    sets, links = Sets(len(images.thumbnails)), []
    for votes, compare in (
        (_thumbnail_votes(images), images.by_frames),
        (_keypoint_votes(images), images.by_keypoints),
    ):
        tried = set()
        for _ in range(ROUNDS):
            votes.search(np.array(sets.of_each(), np.int32))
            for pair in votes.pairs(PARTNERS):
                if pair not in tried and sets.of(pair[0]) != sets.of(pair[1]):
                    tried.add(pair)
                    if link := compare(*pair):
                        links.append(link)
                        sets.join(pair)
    return links


def search(images: Images) -> Found:
    """The links between images, and which are copies. The result depends on their content and order alone."""
    links = _links(images)
    return Found(links, pictures(images, links))
