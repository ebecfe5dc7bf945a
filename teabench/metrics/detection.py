"""COCO average precision, and precision, recall and F1 at one threshold."""

from typing import Any

import numpy as np

from teabench.metrics.matching import IOU_THRESHOLDS
from teabench.metrics.outcomes import DetectionOutcomes, precision_recall_f1

RECALLS = np.linspace(0, 1, 101)


def _interpolate(hits: np.ndarray, tried: np.ndarray, objects: int) -> np.ndarray:
    """The best precision at or beyond each of the 101 recalls, from running counts."""
    envelope = np.maximum.accumulate((hits / np.maximum(tried, 1))[::-1])[::-1]
    return np.append(envelope, 0)[np.searchsorted(hits / objects, RECALLS)]


class SortedDetections:
    """A test set's detections as arrays, best score first."""

    def __init__(self, outcomes: DetectionOutcomes) -> None:
        scores = np.array(outcomes.scores, float)
        order = np.argsort(-scores, kind="stable")
        self.scores = scores[order]
        self.images = np.repeat(np.arange(len(outcomes.detections)), outcomes.detections)[order]
        self.labels = np.array(outcomes.labels, int)[order]
        self.matched = np.array(outcomes.matched, int)[order]
        self.ignored = np.array(outcomes.ignored, int)[order] if outcomes.ignored else np.zeros_like(order)
        self.objects = np.array(outcomes.objects, int)
        self.present: list[int] = np.flatnonzero(self.objects.sum(0)).tolist()

    def _of(self, label: int, level: int) -> tuple[np.ndarray, np.ndarray]:
        """Whether each detection of a class hit, and its image."""
        counted = (self.labels == label) & (self.ignored >> level & 1 == 0)
        return self.matched[counted] >> level & 1 == 1, self.images[counted]

    def curve(self, label: int, level: int = 0) -> np.ndarray:
        places = np.flatnonzero(self._of(label, level)[0])
        return _interpolate(np.arange(1, len(places) + 1), places + 1, self.objects[:, label].sum())

    def mean_curve(self) -> np.ndarray:
        """Precision at IoU 0.5 for each of `RECALLS`, averaged over classes."""
        return np.mean([self.curve(label) for label in self.present], axis=0)

    def ap50_without(self, blocks: np.ndarray) -> np.ndarray:
        """AP50 with each block of images left out in turn."""
        count = blocks.max() + 1
        values = np.full((count, len(self.present)), np.nan)
        for column, label in enumerate(self.present):
            hit, images = self._of(label, 0)
            places, block = np.flatnonzero(hit), blocks[images]
            objects = np.bincount(blocks, self.objects[:, label], count)
            # Precision only peaks at hits, so each block's counts are needed at those places alone.
            for left_out in np.flatnonzero(objects.sum() - objects):
                own = np.flatnonzero(block == left_out)
                kept = places[block[places] != left_out]
                tried = kept + 1 - np.searchsorted(own, kept)
                curve = _interpolate(np.arange(1, len(kept) + 1), tried, objects.sum() - objects[left_out])
                values[left_out, column] = curve.mean()
        return np.nansum(values, 1) / np.maximum(np.isfinite(values).sum(1), 1)

    def counts(self, threshold: float, images: np.ndarray | None = None) -> tuple[int, int, int]:
        """TP, FP and FN at IoU 0.5, over all images or those that a mask selects."""
        images = np.ones(len(self.objects), bool) if images is None else images
        counted = (self.scores >= threshold) & images[self.images] & (self.ignored & 1 == 0)
        hits = int((self.matched[counted] & 1).sum())
        return hits, int(counted.sum()) - hits, int(self.objects[images].sum()) - hits

    def best_threshold(self) -> float:
        """The threshold with the highest F1, halfway to the next lower score."""
        counted = self.ignored & 1 == 0
        scores, hits = self.scores[counted], np.cumsum(self.matched[counted] & 1)
        if not hits.any():
            return 0.5
        below = np.append(scores[1:], 0)
        f1 = 2 * hits / (np.arange(1, len(hits) + 1) + self.objects.sum()) * (scores > below)
        return round(float(scores[f1.argmax()] + below[f1.argmax()]) / 2, 7)


def scores(outcomes: DetectionOutcomes) -> dict[str, Any]:
    ranking = SortedDetections(outcomes)
    classes = {}
    for label in ranking.present:
        levels = [ranking.curve(label, level).mean() for level in range(len(IOU_THRESHOLDS))]
        classes[outcomes.classes[label]] = {"ap50": float(levels[0]), "ap50_95": float(np.mean(levels))}
    means = {
        key: sum(of_class[key] for of_class in classes.values()) / len(classes) if classes else None
        for key in ("ap50", "ap50_95")
    }
    counts = (0, 0, 0) if outcomes.threshold is None else ranking.counts(outcomes.threshold)
    return means | precision_recall_f1(*counts) | {"threshold": outcomes.threshold, "classes": classes}
