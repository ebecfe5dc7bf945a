"""Scoring either task's predictions against records."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from teabench.data.records import Record
from teabench.metrics import classification, detection
from teabench.metrics.matching import Found, Truth, match
from teabench.metrics.outcomes import ClassificationOutcomes, Outcomes

HEADLINE = {"classification": "oa", "detection": "ap50"}
"""The score that picks checkpoints and ranks models."""


def truth_of(record: Record, classes: Sequence[str]) -> Truth:
    boxes = [box for box in record.boxes if box.label in classes]
    return Truth(
        np.array([box[:4] for box in boxes], float).reshape(-1, 4),
        np.array([classes.index(box.label) for box in boxes], int),
        np.array([box.crowd for box in boxes], bool),
    )


def outcomes_of(predictions: Sequence[Any], records: Sequence[Record], classes: Sequence[str]) -> Outcomes:
    """`predictions` holds each image's class probabilities, or its detections in the photo's own pixels."""
    if isinstance(predictions[0], Found):
        return match(predictions, [truth_of(record, classes) for record in records], classes)
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(classes)}
    return ClassificationOutcomes(
        classes=tuple(classes),
        groups=tuple(range(len(records))),
        truth=tuple(numbers[record.label] for record in records),
        predicted=tuple(int(probabilities.argmax()) for probabilities in predictions),
    )


def scores(outcomes: Outcomes) -> dict[str, Any]:
    if isinstance(outcomes, ClassificationOutcomes):
        return classification.scores(outcomes)
    return detection.scores(outcomes)


def headline_without(outcomes: Outcomes, blocks: np.ndarray) -> np.ndarray:
    """The headline score with each block of test images left out in turn."""
    if isinstance(outcomes, ClassificationOutcomes):
        return classification.accuracy_without(outcomes, blocks)
    return detection.SortedDetections(outcomes).ap50_without(blocks)
