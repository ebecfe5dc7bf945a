"""Deciding whether two images show the same thing. Keypoints or frames align them; their pixels decide."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from teabench.data.copies import align
from teabench.data.copies.links import Link
from teabench.data.copies.overlay import overlay
from teabench.data.copies.sketch import Sketch

_LEAST_AGREEMENT = 0.88
_SLACK_PER_MATCH = 0.008
"""Simple shapes agree by chance, so the fewer keypoints match, the nearer to 1 the agreement must be."""
_WORST = 0.4
"""Keeps apart what a fixed camera or backdrop makes alike: somewhere, the subject differs."""
_WORST_BY_FRAMES = 0.28
_SHADING = 0.12


@dataclass(frozen=True)
class Images:
    """The images of one search. Sketches are fetched when needed, since together they are large."""

    sketch: Callable[[int], Sketch]
    thumbnails: np.ndarray
    """N x side x side x 3."""
    pixels: Sequence[int]
    """How many each photo has."""

    def by_keypoints(self, first: int, second: int) -> Link | None:
        one, other = self.sketch(first), self.sketch(second)
        if not (aligned := align.by_keypoints(one.keypoints(), other.keypoints())):
            return None
        greys = one.grey(), other.grey()
        seen = overlay(*greys, aligned.matrix)
        needed = max(_LEAST_AGREEMENT, 1 - _SLACK_PER_MATCH * aligned.matches)
        if not seen or seen.agreement < needed or seen.worst > _WORST or seen.shading > _SHADING:
            return None
        breadth = greys[1].size / greys[0].size / abs(np.linalg.det(aligned.matrix[:, :2]))
        return Link(first, second, seen.agreement, seen.shared, float(breadth))

    def by_frames(self, first: int, second: int) -> Link | None:
        """Finds the resized copies that keypoints miss: those that are smooth, or much stretched."""
        if not (pose := align.pose(self.thumbnails[first], self.thumbnails[second])):
            return None
        one, other = self.sketch(first).grey(), self.sketch(second).grey()
        seen = overlay(one, other, align.frame_on_frame(pose, one.shape, other.shape))
        if not seen or seen.worst > _WORST_BY_FRAMES:
            return None
        # A smooth picture's detail is mostly noise, so its correlation says little.
        return Link(first, second, max(seen.agreement, 1 - seen.shading), 1.0, 1.0)
