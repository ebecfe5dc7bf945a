"""COCO average precision, and the scores at one threshold: precision, recall, F1 and the error in counting."""

import numpy as np

from teabench.metrics.counts import mean, precision_recall_f1
from teabench.metrics.outcomes import keeping_last
from teabench.tasks.detection.matching import IOU_THRESHOLDS
from teabench.tasks.detection.outcomes import ALL_LEVELS, DetectionOutcomes

RECALLS = np.linspace(0, 1, 101)


def _interpolate(hits: np.ndarray, tried: np.ndarray, objects: int) -> np.ndarray:
    """The best precision at or beyond each of the 101 recalls, from running counts."""
    envelope = np.maximum.accumulate((hits / np.maximum(tried, 1))[::-1])[::-1]
    return np.append(envelope, 0)[np.searchsorted(hits / objects, RECALLS)]


class SortedDetections:
    """A test set's detections as arrays, best score first."""

    def __init__(self, outcomes: DetectionOutcomes) -> None:
        scores, ignored = np.asarray(outcomes.scores, float), outcomes.ignored_bits()
        counted = np.flatnonzero(ignored != ALL_LEVELS)
        order = counted[np.argsort(-scores[counted], kind="stable")]
        self.scores, self.ignored = scores[order], ignored[order]
        self.images = outcomes.image_of_each()[order]
        self.labels = np.asarray(outcomes.labels, np.uint16)[order]
        self.matched = np.asarray(outcomes.matched, np.uint16)[order]
        self.objects = np.array(outcomes.objects, int)
        self.present: list[int] = np.flatnonzero(self.objects.sum(0)).tolist()

    def _of(self, label: int, level: int) -> tuple[np.ndarray, np.ndarray]:
        """Whether each detection counts for a class, and the places of the hits among those that do."""
        counted = (self.labels == label) & (self.ignored >> level & 1 == 0)
        return counted, np.flatnonzero((self.matched >> level & 1 == 1)[counted])

    def curve(self, label: int, level: int = 0) -> np.ndarray:
        _, places = self._of(label, level)
        return _interpolate(np.arange(1, len(places) + 1), places + 1, self.objects[:, label].sum())

    def mean_curve(self) -> np.ndarray:
        """Precision at IoU 0.5 for each of `RECALLS`, averaged over classes."""
        return np.mean([self.curve(label) for label in self.present], axis=0)

    def ap(self, label: int, levels: range) -> float:
        return float(np.mean([self.curve(label, level).mean() for level in levels]))

    def ap_without(self, blocks: np.ndarray, level: int) -> np.ndarray:
        """The area under the precision curve at one IoU level, with each block of images left out in turn.

        NaN where no object remains. AP's 101 points move in steps that a small block seldom crosses, so a jackknife
        of AP itself would miss much of its variance.
        """
        count = blocks.max() + 1
        values = np.full((count, len(self.present)), np.nan)
        for column, label in enumerate(self.present):
            counted, places = self._of(label, level)
            block = blocks[self.images[counted]]
            objects = np.bincount(blocks, self.objects[:, label], count)
            # Precision only peaks at hits, so each block's counts are needed at those places alone.
            for left_out in np.flatnonzero(objects.sum() - objects):
                own = np.flatnonzero(block == left_out)
                kept = places[block[places] != left_out]
                tried = kept + 1 - np.searchsorted(own, kept)
                envelope = np.maximum.accumulate((np.arange(1, len(kept) + 1) / tried)[::-1])
                values[left_out, column] = envelope.sum() / (objects.sum() - objects[left_out])
        with np.errstate(invalid="ignore"):
            return np.nansum(values, 1) / np.isfinite(values).sum(1)

    def best_threshold(self) -> float:
        """The threshold with the highest F1, halfway to the next lower score."""
        counted = self.ignored & 1 == 0
        scores, hits = self.scores[counted], np.cumsum(self.matched[counted] & 1, dtype=int)
        if not hits.any():
            return 0.5
        below = np.append(scores[1:], 0)
        f1 = 2 * hits / (np.arange(1, len(hits) + 1) + self.objects.sum()) * (scores > below)
        return round(float(scores[f1.argmax()] + below[f1.argmax()]) / 2, 7)


_of_all_sizes = keeping_last(SortedDetections)


def _sorted(outcomes: DetectionOutcomes, size: int | None) -> SortedDetections | None:
    if size is None:
        return _of_all_sizes(outcomes)
    return SortedDetections(outcomes.of_size(size)) if outcomes.objects_by_size else None


def ap(levels: range, size: int | None, outcomes: DetectionOutcomes) -> float | None:
    """The mean over these IoU levels and over the classes that have objects, of all sizes or of one."""
    found = _sorted(outcomes, size)
    return mean(found.ap(label, levels) for label in found.present) if found else None


def ap_without(levels: range, size: int | None, outcomes: DetectionOutcomes, blocks: np.ndarray) -> np.ndarray:
    if (found := _sorted(outcomes, size)) is None:
        return np.full(blocks.max() + 1, np.nan)
    return np.mean([found.ap_without(blocks, level) for level in levels], 0)


def by_class(outcomes: DetectionOutcomes) -> dict[str, dict[str, float]]:
    found, levels = _of_all_sizes(outcomes), range(len(IOU_THRESHOLDS))
    return {
        outcomes.classes[label]: {"ap50": found.ap(label, levels[:1]), "ap50_95": found.ap(label, levels)}
        for label in found.present
    }


def _confident(outcomes: DetectionOutcomes) -> tuple[np.ndarray, np.ndarray]:
    """Whether each detection counts at the threshold, and whether it then hits an object at IoU 0.5."""
    counted = (np.asarray(outcomes.scores) >= (outcomes.threshold or 0)) & (outcomes.ignored_bits() & 1 == 0)
    return counted, counted & (np.asarray(outcomes.matched) & 1 == 1)


def at_threshold(name: str, outcomes: DetectionOutcomes) -> float | None:
    """`precision`, `recall` or `f1`. None without a threshold."""
    if outcomes.threshold is None:
        return None
    counted, hits = (int(flags.sum()) for flags in _confident(outcomes))
    return precision_recall_f1(hits, counted - hits, sum(map(sum, outcomes.objects)) - hits)[name]


def count_error(outcomes: DetectionOutcomes) -> float | None:
    """By how many objects the count of a photo is off, on average. None without a threshold."""
    if outcomes.threshold is None:
        return None
    counts = np.bincount(outcomes.image_of_each(), _confident(outcomes)[0], len(outcomes.objects))
    return float(np.abs(counts - np.sum(outcomes.objects, 1)).mean())


def confusion(outcomes: DetectionOutcomes) -> np.ndarray | None:
    """True classes by predicted ones, each with a last for nothing. None if the outcomes do not tell."""
    nothing = len(outcomes.classes)
    if outcomes.threshold is None or (nothing > 1 and not outcomes.objects_by_size):  # `confused` came with sizes
        return None
    counted, hits = _confident(outcomes)
    labels = np.asarray(outcomes.labels)
    true = np.where(hits, labels, nothing)
    for place, label in outcomes.confused:
        true[place] = label
    matrix = np.zeros((nothing + 1, nothing + 1), int)
    np.add.at(matrix, (true[counted], labels[counted]), 1)
    matrix[:nothing, nothing] = np.sum(outcomes.objects, 0) - matrix[:nothing].sum(1)
    return matrix
