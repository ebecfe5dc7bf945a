"""Matching detections to true boxes by COCO's rules, with no cap on their number."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from teabench.metrics.outcomes import DetectionOutcomes

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_BITS = 1 << np.arange(len(IOU_THRESHOLDS))


class Found(NamedTuple):
    """One image's detections. Boxes are x1, y1, x2, y2."""

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray


class Truth(NamedTuple):
    boxes: np.ndarray
    labels: np.ndarray
    crowd: np.ndarray


def overlaps(first: np.ndarray, second: np.ndarray, crowd: np.ndarray | bool = False) -> np.ndarray:
    """IoU of every pair. Against a crowd region it is the share of the first box that lies inside."""
    a, b = first.T[:, :, None], second.T[:, None, :]
    width = (np.minimum(a[2], b[2]) - np.maximum(a[0], b[0])).clip(0)
    shared = width * (np.minimum(a[3], b[3]) - np.maximum(a[1], b[1])).clip(0)
    area = (a[2] - a[0]) * (a[3] - a[1])
    union = np.where(crowd, area, area + (b[2] - b[0]) * (b[3] - b[1]) - shared)
    return np.divide(shared, union, out=np.zeros_like(shared), where=shared > 0)


def assign(found: Found, truth: Truth) -> tuple[np.ndarray, np.ndarray]:
    """For each detection and IoU threshold: the object it took (-1 for none), and whether it is ignored."""
    iou = overlaps(found.boxes, truth.boxes, truth.crowd) * (found.labels[:, None] == truth.labels)
    in_crowd = (iou * truth.crowd).max(1, initial=0)[:, None] >= IOU_THRESHOLDS
    iou = iou * ~truth.crowd
    taken = np.full((len(iou), len(IOU_THRESHOLDS)), -1)
    free = np.ones((len(IOU_THRESHOLDS), iou.shape[1]), bool)
    order, levels = np.argsort(-found.scores, kind="stable"), np.arange(len(IOU_THRESHOLDS))
    for detection in order[iou.max(1, initial=0)[order] >= IOU_THRESHOLDS[0]]:
        offers = iou[detection] * free
        best = iou.shape[1] - 1 - offers[:, ::-1].argmax(1)  # of equal boxes, COCO takes the last
        hit = offers[levels, best] >= IOU_THRESHOLDS
        taken[detection, hit] = best[hit]
        free[levels[hit], best[hit]] = False
    return taken, in_crowd & (taken < 0)


def match(found: Sequence[Found], truths: Sequence[Truth], classes: Sequence[str]) -> DetectionOutcomes:
    assigned = [assign(*image) for image in zip(found, truths, strict=True)]
    ignored = np.concatenate([in_crowd @ _BITS for _, in_crowd in assigned])
    return DetectionOutcomes(
        classes=tuple(classes),
        groups=tuple(range(len(found))),
        objects=tuple(np.bincount(t.labels[~t.crowd], minlength=len(classes)).tolist() for t in truths),
        detections=tuple(len(image.scores) for image in found),
        labels=np.concatenate([image.labels for image in found]).tolist(),
        scores=np.concatenate([image.scores for image in found]).tolist(),
        matched=np.concatenate([(taken >= 0) @ _BITS for taken, _ in assigned]).tolist(),
        ignored=ignored.tolist() if ignored.any() else (),
    )
