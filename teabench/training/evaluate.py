"""Predicting a split, and scoring an epoch on the validation images."""

from typing import Any

import numpy as np
import torch
from torch import nn

from teabench.backend import devices
from teabench.interface.networks import Limits
from teabench.metrics.detection import SortedDetections
from teabench.metrics.outcomes import DetectionOutcomes
from teabench.metrics.scoring import HEADLINE, outcomes_of, scores
from teabench.results.curve import Epoch
from teabench.training.feed import Feed
from teabench.training.tasks import Task


@torch.no_grad()
def predict(
    task: Task,
    network: nn.Module,
    feed: Feed,
    limits: Limits,
    size: int,
    precision: devices.Precision = "fp32",
) -> list[Any]:
    """A prediction for each of the feed's records, in the photo's own pixels."""
    network.eval()
    predictions = []
    for _, pixels in feed.batches(torch.arange(len(feed.records)).split(size)):
        with devices.autocast(feed.device, precision):
            predictions += task.predict(network, devices.to_input(pixels), limits)
    return [task.in_photo(p, r.width, r.height) for p, r in zip(predictions, feed.records, strict=True)]


def score_epoch(task: Task, predictions: list[Any], feed: Feed, loss: float) -> tuple[Epoch, float | None]:
    """The epoch's point on the curve and, for a detector, the threshold with the best validation F1."""
    outcomes = outcomes_of(predictions, feed.records, task.classes)
    threshold = val_loss = None
    if isinstance(outcomes, DetectionOutcomes):
        threshold = SortedDetections(outcomes).best_threshold()
        found = scores(outcomes.model_copy(update={"threshold": threshold}))
        recall = found["recall"]
    else:
        found = scores(outcomes)
        recall = np.mean([c["recall"] for c in found["classes"].values() if c["recall"] is not None])
        chances = np.array([p[label] for p, label in zip(predictions, outcomes.truth, strict=True)], float)
        val_loss = round(float(-np.log(chances.clip(1e-12)).mean()), 5)
    score = round(found[HEADLINE[outcomes.task]], 5)
    epoch = Epoch(loss=round(loss, 5), val_loss=val_loss, val_score=score, val_recall=round(recall, 5))
    return epoch, threshold
