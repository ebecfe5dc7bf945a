"""Photos too large for one input: when to look at them through windows, and joining what the windows show."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from teabench.data.records import Record
from teabench.tasks.detection.matching import Found, overlaps

TOO_SMALL, LARGE_ENOUGH = 16, 20
"""Sides of the median box in input pixels. Below the first, windows bring it up to at least the second."""
_LEAST_GAIN = 1.5
"""Windows that would enlarge the objects by less than this are not worth their seams."""
_EDGE = 0.01
"""A box that comes within this share of a window's side of a seam is taken to be cut by it."""
_SAME_IOU = 0.5


def tile_size(train: Sequence[Record], image_size: int) -> int:
    """How many photo pixels a window should span, or 0 if the objects can be found in whole photos.

    It is the input's size times a power of two, so that a few photos more or less do not change it.
    """
    pairs = [
        (np.sqrt((box.x2 - box.x1) * (box.y2 - box.y1)), max(record.width, record.height))
        for record in train
        for box in record.objects
    ]
    if not pairs:
        return 0
    boxes, photos = np.array(pairs).T
    if np.median(boxes * image_size / photos) >= TOO_SMALL:
        return 0
    tile = image_size * 2 ** max(0, int(np.log2(np.median(boxes) / LARGE_ENOUGH)))
    return tile if _LEAST_GAIN * tile <= np.median(photos) else 0


def most_in_window(boxes: np.ndarray, size: int) -> int:
    """No square of this size touches more of the boxes. It counts in larger squares, one of which holds any such."""
    if not len(boxes):
        return 0
    step = size / 4
    touched = []
    for low, high in (boxes[:, 0::2].T, boxes[:, 1::2].T):
        starts = np.arange(0, high.max() + step, step)[:, None]
        touched.append(((high > starts) & (low < starts + size + step)).astype(np.float32))
    return int((touched[0] @ touched[1].T).max())


def _cuts(boxes: np.ndarray, window: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """For each box, which of its four sides lie on a side of the window that is not the photo's own border."""
    margin = _EDGE * (window[2] - window[0])
    is_seam = np.concatenate([window[:2] > 0, window[2:] < extent])
    return is_seam & np.hstack([boxes[:, :2] <= window[:2] + margin, boxes[:, 2:] >= window[2:] - margin])


def _clipped(boxes: np.ndarray, region: np.ndarray) -> np.ndarray:
    return boxes.clip(np.tile(region[:2], 2), np.tile(region[2:], 2))


def merged(parts: Sequence[Found], windows: np.ndarray, most: int) -> Found:
    """One photo's best detections, from those in each of its overlapping windows (N x 4 corners).

    A piece that a seam cut off is dropped if another window shows all of that piece away from its own seams, and so
    shows more of the object. Two windows have found the same object if their boxes agree within the region that both
    see. The better score then stands for both, and if its box was cut it grows to hold the other.
    """
    extent = windows[:, 2:].max(0)
    source = np.repeat(np.arange(len(parts)), [len(part.scores) for part in parts])
    boxes, scores, labels = (np.concatenate(column) for column in zip(*parts, strict=True))
    boxes = boxes + np.tile(windows[source, :2], 2)
    members = [np.flatnonzero(source == number) for number in range(len(parts))]
    cuts = np.vstack([_cuts(boxes[own], window, extent) for own, window in zip(members, windows, strict=True)])
    is_cut, is_gone = cuts.max(1), np.zeros(len(scores), bool)

    twins = defaultdict(list)
    for first, second in combinations(range(len(parts)), 2):
        both = windows[[first, second]]
        shared = np.concatenate([both[:, :2].max(0), both[:, 2:].min(0)])
        if (shared[2:] <= shared[:2]).any():
            continue
        for own, other in ((members[first], windows[second]), (members[second], windows[first])):
            is_gone[own] |= is_cut[own] & ~_cuts(boxes[own], other, extent).any(1)
        a, b = (
            own[((boxes[own, 2:] > shared[:2]) & (boxes[own, :2] < shared[2:])).all(1)]
            for own in (members[first], members[second])
        )
        alike = overlaps(_clipped(boxes[a], shared), _clipped(boxes[b], shared)) > _SAME_IOU
        for row, column in np.argwhere(alike & (labels[a, None] == labels[b])):
            twins[a[row]].append(b[column])
            twins[b[column]].append(a[row])

    kept: list[int] = []
    for best in np.argsort(-scores, kind="stable"):
        if is_gone[best] or len(kept) == most:
            continue
        kept.append(best)
        is_gone[best], pieces = True, [best]
        for piece in pieces:  # an object may span many windows, so the list grows as it is read
            rivals = sorted((twin for twin in twins[piece] if not is_gone[twin]), key=lambda twin: scores[twin])
            is_gone[rivals] = True
            if is_cut[piece]:
                pieces += {source[twin]: twin for twin in rivals}.values()  # the best of each window
        boxes[best] = [*boxes[pieces, :2].min(0), *boxes[pieces, 2:].max(0)]
    return Found(boxes[kept], scores[kept], labels[kept])
