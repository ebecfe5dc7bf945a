"""Laying one sketch over another: by their keypoints, or frame on frame."""

from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from teabench.data.copies.sketch import MIRRORED

_LEAST_MATCHES = 4
_NEAR = 0.8 * 512**2
"""The least product of two descriptors that may match."""
_PIXELS = 2.0
"""How far a keypoint may lie from its match."""
_FLOOR, _PER_CONTRAST = 0.5, 0.06
"""How far two thumbnails of one picture may differ, in levels."""


class Alignment(NamedTuple):
    matrix: np.ndarray
    """2 x 3, from the first sketch's pixels to the second's."""
    matches: int
    """The number of different places at which keypoints confirm it."""


def _consistent(first: np.ndarray, second: np.ndarray, mirror: bool) -> tuple[np.ndarray, np.ndarray]:
    """The places of the most matches that agree on a turn, a scale and a shift. One match implies all three."""
    descriptors = first["descriptor"][:, MIRRORED] if mirror else first["descriptor"]
    products = descriptors.astype(np.float32) @ second["descriptor"].astype(np.float32).T
    rows, nearest = np.arange(len(first)), products.argmax(1)
    mutual = (products.argmax(0)[nearest] == rows) & (products[rows, nearest] > _NEAR)
    here, there = first["place"][mutual], second["place"][nearest[mutual]]
    if len(here) < _LEAST_MATCHES:
        return here, there
    places, arrows = here, first["arrow"][mutual]
    if mirror:
        places, arrows = places.conj(), arrows.conj()
    factor = (second["arrow"][nearest[mutual]] / arrows)[:, None]
    expected = factor * (places - places[:, None])
    agree = np.abs(there - there[:, None] - expected) < _PIXELS + 0.25 * np.abs(expected)
    agree &= np.abs(factor.T - factor) < 0.35 * np.abs(factor)
    best = agree[agree.sum(1).argmax()]
    return here[best], there[best]


def by_keypoints(first: np.ndarray, second: np.ndarray) -> Alignment | None:
    """The shift, turn, scale, mirror and stretch that most keypoints agree on, if some do."""
    if min(len(first), len(second)) < _LEAST_MATCHES:
        return None
    plain, mirrored = _consistent(first, second, False), _consistent(first, second, True)
    mirror = len(mirrored[0]) > len(plain[0])
    here, there = mirrored if mirror else plain
    here, distinct = np.unique(here, return_index=True)
    if len(here) < _LEAST_MATCHES:
        return None
    flip = np.array([1, -1 if mirror else 1], np.float32)
    source, target = (places.view(np.float32).reshape(-1, 2) for places in (here, there[distinct]))
    best = None
    # A stretch has two more unknowns, so it must explain more than two more keypoints.
    for fit, margin in ((cv2.estimateAffinePartial2D, 0), (cv2.estimateAffine2D, 2)):
        needed = best.matches + margin + 1 if best else _LEAST_MATCHES + margin
        if len(source) >= needed:
            matrix, inliers = fit(source * flip, target, ransacReprojThreshold=_PIXELS, maxIters=100)
            if matrix is not None and inliers.sum() >= needed:
                best = Alignment(matrix * [*flip, 1], int(inliers.sum()))
    return best


class Pose(NamedTuple):
    """One of the eight ways to lay a frame on another. A direction is 1, or -1 for backwards."""

    transposed: bool
    across: int
    down: int


def pose(first: np.ndarray, second: np.ndarray) -> Pose | None:
    """How the first thumbnail must be laid to be the same as the second, if it can be."""
    contrast = min(cv2.norm(cv2.meanStdDev(thumbnail)[1]) for thumbnail in (first, second)) / 3**0.5
    tolerance = (_FLOOR + _PER_CONTRAST * contrast) * second.size**0.5
    if cv2.norm(np.subtract(cv2.mean(first), cv2.mean(second))) * (second.size / 3) ** 0.5 > tolerance:
        return None
    gaps = {}
    for transposed, across, down in product((False, True), (1, -1), (1, -1)):
        laid = (first.swapaxes(0, 1) if transposed else first)[::down, ::across]
        gaps[Pose(transposed, across, down)] = cv2.norm(laid, second)
    best = min(gaps, key=gaps.__getitem__)
    return best if gaps[best] <= tolerance else None


def frame_on_frame(laid: Pose, first: tuple[int, ...], second: tuple[int, ...]) -> np.ndarray:
    """The matrix that stretches a picture of the first shape over one of the second."""
    source, target = np.array(first if laid.transposed else first[::-1]), np.array(second[::-1])
    scale = target / source * (laid.across, laid.down)
    linear = np.diag(scale)[:, ::-1] if laid.transposed else np.diag(scale)
    return np.column_stack([linear, (target - 1) / 2 - scale * (source - 1) / 2])
