"""Per-class counts and scores, overall accuracy and Cohen's kappa."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from teabench.metrics.counts import precision_recall_f1, ratio
from teabench.tasks.classification.outcomes import ClassificationOutcomes

COUNTS = ("tp", "tn", "fp", "fn")


def confusion(outcomes: ClassificationOutcomes) -> np.ndarray:
    """Rows are true classes, columns predicted ones."""
    count = len(outcomes.classes)
    cells = np.array(outcomes.truth) * count + outcomes.predicted
    return np.bincount(cells, minlength=count**2).reshape(count, count)


def scores_from_counts(counts: Mapping[str, tuple[int, int, int, int]]) -> dict[str, Any]:
    """`oa`, `kappa`, `macro_f1` and the scores of each of `classes`, from each class's TP, TN, FP and FN."""
    total = sum(next(iter(counts.values())))
    correct = sum(tp for tp, _, _, _ in counts.values())
    chance = sum((tp + fp) * (tp + fn) for tp, _, fp, fn in counts.values())
    classes: dict[str, dict[str, Any]] = {
        name: {"tp": tp, "tn": tn, "fp": fp, "fn": fn, "accuracy": (tp + tn) / total} | precision_recall_f1(tp, fp, fn)
        for name, (tp, tn, fp, fn) in counts.items()
    }
    f1 = [scores["f1"] for scores in classes.values() if scores["f1"] is not None]
    return {
        "oa": correct / total,
        "kappa": ratio(correct * total - chance, total**2 - chance),
        "macro_f1": sum(f1) / len(f1),
        "classes": classes,
    }


def scores(outcomes: ClassificationOutcomes) -> dict[str, Any]:
    matrix = confusion(outcomes)
    tp = matrix.diagonal()
    fp, fn = matrix.sum(0) - tp, matrix.sum(1) - tp
    counts = np.stack([tp, matrix.sum() - tp - fp - fn, fp, fn], 1).tolist()
    by_class = dict(zip(outcomes.classes, map(tuple, counts), strict=True))
    return scores_from_counts(by_class) | {"confusion": matrix.tolist()}


def accuracy(outcomes: ClassificationOutcomes) -> float:
    return float(np.equal(outcomes.truth, outcomes.predicted).mean())


def accuracy_without(outcomes: ClassificationOutcomes, blocks: np.ndarray) -> np.ndarray:
    """Overall accuracy with each block of images left out in turn."""
    correct = np.bincount(blocks, np.equal(outcomes.truth, outcomes.predicted))
    with np.errstate(invalid="ignore"):  # a block may hold every image
        return (correct.sum() - correct) / (len(blocks) - np.bincount(blocks))
