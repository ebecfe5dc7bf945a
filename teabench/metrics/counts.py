"""Scores that follow from counts. One that is undefined is None, never NaN."""

from collections.abc import Iterable
from statistics import fmean


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def mean(values: Iterable[float | None]) -> float | None:
    """Of those that are defined."""
    defined = [value for value in values if value is not None]
    return fmean(defined) if defined else None


def precision_recall_f1(tp: int, fp: int, fn: int) -> dict[str, float | None]:
    return {
        "precision": ratio(tp, tp + fp),
        "recall": ratio(tp, tp + fn),
        "f1": ratio(2 * tp, 2 * tp + fp + fn),
    }
