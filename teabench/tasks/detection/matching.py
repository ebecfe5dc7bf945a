"""Matching detections to true boxes by COCO's rules, with no cap on their number."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from teabench.data.records import Record
from teabench.tasks.detection.outcomes import SIZES, DetectionOutcomes, plain_fate

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_BITS = 1 << np.arange(len(IOU_THRESHOLDS))


Assigned = Sequence[tuple[np.ndarray, np.ndarray]]
"""What `assign` gives for each image."""


class Found(NamedTuple):
    """One image's detections. Boxes are x1, y1, x2, y2."""

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray


class Truth(NamedTuple):
    boxes: np.ndarray
    labels: np.ndarray
    crowd: np.ndarray


def truth_of(record: Record, classes: Sequence[str]) -> Truth:
    boxes = [box for box in record.boxes if box.label in classes]
    return Truth(
        np.array([box[:4] for box in boxes], float).reshape(-1, 4),
        np.array([classes.index(box.label) for box in boxes], int),
        np.array([box.crowd for box in boxes], bool),
    )


def overlaps(first: np.ndarray, second: np.ndarray, crowd: np.ndarray | bool = False) -> np.ndarray:
    """IoU of every pair. Against a crowd region it is the share of the first box that lies inside."""
    a, b = first.T[:, :, None], second.T[:, None, :]
    width = (np.minimum(a[2], b[2]) - np.maximum(a[0], b[0])).clip(0)
    shared = width * (np.minimum(a[3], b[3]) - np.maximum(a[1], b[1])).clip(0)
    area = (a[2] - a[0]) * (a[3] - a[1])
    union = np.where(crowd, area, area + (b[2] - b[0]) * (b[3] - b[1]) - shared)
    return np.divide(shared, union, out=np.zeros_like(shared), where=shared > 0)


def _take(iou: np.ndarray, scores: np.ndarray, trying: np.ndarray | None = None) -> np.ndarray:
    """For each detection and IoU threshold, the object that it takes, or -1. The best-scored choose first.

    `trying` says at which thresholds each detection takes part; by default, at all.
    """
    taken = np.full((len(iou), len(IOU_THRESHOLDS)), -1)
    free = np.ones((len(IOU_THRESHOLDS), iou.shape[1]), bool)
    order, levels = np.argsort(-scores, kind="stable"), np.arange(len(IOU_THRESHOLDS))
    for detection in order[iou.max(1, initial=0)[order] >= IOU_THRESHOLDS[0]]:
        offers = iou[detection] * free
        best = iou.shape[1] - 1 - offers[:, ::-1].argmax(1)  # of equal boxes, COCO takes the last
        hit = offers[levels, best] >= IOU_THRESHOLDS
        if trying is not None:
            hit &= trying[detection]
        taken[detection, hit] = best[hit]
        free[levels[hit], best[hit]] = False
    return taken


def assign(found: Found, truth: Truth, wanted: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """For each detection and IoU threshold: the object it took (-1 for none), and whether it is ignored.

    A detection that takes no object is ignored if it lies in a crowd region. Given a mask of the `wanted`
    objects, only those can be taken, and a detection that would else take one of the others is ignored too.
    """
    iou = overlaps(found.boxes, truth.boxes, truth.crowd) * (found.labels[:, None] == truth.labels)
    ignored = (iou * truth.crowd).max(1, initial=0)[:, None] >= IOU_THRESHOLDS
    iou = iou * ~truth.crowd
    taken = _take(iou if wanted is None else iou * wanted, found.scores)
    if wanted is not None:
        ignored |= _take(iou * ~wanted, found.scores, trying=taken < 0) >= 0
    return taken, ignored & (taken < 0)


def _counts(truth: Truth, classes: Sequence[str], wanted: np.ndarray | bool = True) -> list[int]:
    return np.bincount(truth.labels[~truth.crowd & wanted], minlength=len(classes)).tolist()


def _fields(
    found: Sequence[Found], truths: Sequence[Truth], classes: Sequence[str], assigned: Assigned
) -> dict[str, Any]:
    ignored = np.concatenate([in_crowd @ _BITS for _, in_crowd in assigned])
    return {
        "classes": tuple(classes),
        "groups": tuple(range(len(found))),
        "objects": [_counts(truth, classes) for truth in truths],
        "detections": [len(image.scores) for image in found],
        "labels": np.concatenate([image.labels for image in found]).tolist(),
        "scores": np.concatenate([image.scores for image in found]).tolist(),
        "matched": np.concatenate([(taken >= 0) @ _BITS for taken, _ in assigned]).tolist(),
        "ignored": ignored.tolist() if ignored.any() else (),
    }


def match(found: Sequence[Found], truths: Sequence[Truth], classes: Sequence[str]) -> DetectionOutcomes:
    """The outcomes that AP over all objects needs."""
    assigned = [assign(*image) for image in zip(found, truths, strict=True)]
    return DetectionOutcomes(**_fields(found, truths, classes, assigned))


def _within_sizes(boxes: np.ndarray) -> np.ndarray:
    """Sizes x boxes: whether the box's area is in that range."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1).round(4)
    return np.array([(low <= areas) & (areas <= high) for low, high in SIZES.values()])


def _confused(found: Found, truth: Truth, taken: np.ndarray, counted: np.ndarray) -> list[tuple[int, int]]:
    """The counted detections that took no object at IoU 0.5 but lie on a missed one, and that one's class."""
    missed = ~np.isin(np.arange(len(truth.boxes)), taken[counted]) & ~truth.crowd
    iou = overlaps(found.boxes, truth.boxes) * (counted & (taken < 0))[:, None] * missed
    other = _take(iou, found.scores)[:, 0]
    return [(int(place), int(truth.labels[other[place]])) for place in np.flatnonzero(other >= 0)]


def match_in_full(
    found: Sequence[Found], truths: Sequence[Truth], classes: Sequence[str], threshold: float | None
) -> DetectionOutcomes:
    """`match`, and what AP by size, the scores at a threshold and the confusion matrix need besides."""
    assigned = [assign(*image) for image in zip(found, truths, strict=True)]
    objects, sizes, across, confused = [], list[int](), [], []
    for image, truth, (taken, in_crowd) in zip(found, truths, assigned, strict=True):
        start, own, theirs = len(sizes), _within_sizes(image.boxes), _within_sizes(truth.boxes)
        sizes += own.argmax(0).tolist()
        objects.append([_counts(truth, classes, wanted) for wanted in theirs])
        for size, wanted in enumerate(theirs):
            hits, spared = assign(image, truth, wanted)
            matched, ignored = (hits >= 0) @ _BITS, (spared | ((hits < 0) & ~own[size, :, None])) @ _BITS
            plain = plain_fate(size, own.argmax(0), (taken >= 0) @ _BITS, in_crowd @ _BITS)
            for place in np.flatnonzero((matched != plain[0]) | (ignored != plain[1])).tolist():
                across.append((start + place, size, int(matched[place]), int(ignored[place])))
        if threshold is not None:
            counted = (image.scores >= threshold) & ~in_crowd[:, 0]
            confused += [(start + place, label) for place, label in _confused(image, truth, taken[:, 0], counted)]
    more = {"objects_by_size": objects, "sizes": sizes, "across_sizes": across, "confused": confused}
    return DetectionOutcomes(threshold=threshold, **_fields(found, truths, classes, assigned) | more)
