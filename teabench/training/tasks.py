"""What differs between training a classifier and a detector. Everything else is shared."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from teabench.data.images import Resize
from teabench.data.records import Record
from teabench.errors import TeabenchError
from teabench.interface.networks import DenseDetector, Detector, Limits, Targets
from teabench.metrics.matching import Found, overlaps
from teabench.schema import TaskName

SCORE_TOLERANCE, BOX_TOLERANCE = 0.05, 0.7
"""Two forms of a model agree on a prediction whose scores are this close, and whose boxes have this IoU."""
NOT_FINITE = "The model's output is not finite (NaN or infinity). Lower its learning rate."


class Task(ABC):
    def __init__(self, classes: Sequence[str], resize: Resize) -> None:
        self.classes, self.resize = classes, resize

    @abstractmethod
    def targets(self, records: Sequence[Record]) -> tuple[Tensor, ...]:
        """The labels, as tensors with a row for each record."""

    @abstractmethod
    def loss(self, network: Any, images: Tensor, *targets: Tensor) -> Tensor: ...

    @abstractmethod
    def predict(self, network: Any, images: Tensor, limits: Limits) -> list[Any]:
        """A prediction for each image, on the host, in input pixels."""

    @abstractmethod
    def agreement(self, first: Sequence[Any], second: Sequence[Any], limits: Limits) -> float:
        """The share of two sets of predictions that are the same within tolerance."""

    @abstractmethod
    def has_static_forward(self, network: nn.Module) -> bool:
        """Whether `forward` does all the network's work, from a tensor to tensors of fixed shapes."""

    def check(self, network: object) -> None:
        if not isinstance(network, nn.Module):
            raise TeabenchError(f"build() must return a torch.nn.Module, not a {type(network).__name__}.")

    def in_photo(self, prediction: Any, width: int, height: int) -> Any:
        """The prediction in the pixels of the original photo."""
        return prediction


class Classification(Task):
    def targets(self, records: Sequence[Record]) -> tuple[Tensor, ...]:
        numbers: dict[str | None, int] = {name: number for number, name in enumerate(self.classes)}
        return (torch.tensor([numbers[record.label] for record in records]),)

    def _logits(self, network: Any, images: Tensor) -> Tensor:
        logits, wanted = network(images), (len(images), len(self.classes))
        if not isinstance(logits, Tensor) or logits.shape != wanted:
            got = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
            raise TeabenchError(
                f"A classifier must return logits of shape {wanted} (images, setup.num_classes), not {got}."
            )
        return logits.float()

    def loss(self, network: Any, images: Tensor, *targets: Tensor) -> Tensor:
        return F.cross_entropy(self._logits(network, images), targets[0])

    def predict(self, network: Any, images: Tensor, limits: Limits) -> list[Any]:
        probabilities = self._logits(network, images).softmax(1).cpu().numpy()
        if not np.isfinite(probabilities).all():
            raise TeabenchError(NOT_FINITE)
        return list(probabilities)

    def agreement(self, first: Sequence[Any], second: Sequence[Any], limits: Limits) -> float:
        return float(np.mean(np.abs(np.subtract(first, second)).max(1) <= SCORE_TOLERANCE))

    def has_static_forward(self, network: nn.Module) -> bool:
        return True


class Detection(Task):
    def check(self, network: object) -> None:
        if not isinstance(network, Detector):
            raise TeabenchError(f"build() must return a teabench.Detector, not a {type(network).__name__}.")

    def targets(self, records: Sequence[Record]) -> tuple[Tensor, ...]:
        shape = len(records), max(1, *(len(record.objects) for record in records))
        boxes, labels, mask = (
            np.zeros((*shape, 4), np.float32),
            np.zeros(shape, np.int64),
            np.zeros(shape, bool),
        )
        for row, record in enumerate(records):
            if objects := record.objects:
                scale = self.resize.scale(record.width, record.height)
                boxes[row, : len(objects)] = np.array([box[:4] for box in objects]) * scale
                labels[row, : len(objects)] = [self.classes.index(box.label) for box in objects]
                mask[row, : len(objects)] = True
        return tuple(map(torch.from_numpy, (boxes, labels, mask)))

    def loss(self, network: Any, images: Tensor, *targets: Tensor) -> Tensor:
        loss = network.loss(images, Targets(*targets))
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise TeabenchError("A detector's loss() must return one tensor with one value. Sum its parts.")
        return loss.reshape(())

    def predict(self, network: Any, images: Tensor, limits: Limits) -> list[Any]:
        detections = network.predict(images, limits)
        if len(detections) != len(images):
            raise TeabenchError("A detector's predict() must return one teabench.Detections for each image.")
        return [self._found(boxes, scores, labels, limits) for boxes, scores, labels in detections]

    def _found(self, boxes: Tensor, scores: Tensor, labels: Tensor, limits: Limits) -> Found:
        if boxes.shape != (len(scores), 4) or labels.shape != scores.shape:
            raise TeabenchError("Detections must hold N x 4 boxes, N scores and N labels, in that order.")
        found = Found(boxes.cpu().double().numpy(), scores.cpu().double().numpy(), labels.cpu().numpy())
        if not (np.isfinite(found.boxes).all() and np.isfinite(found.scores).all()):
            raise TeabenchError(NOT_FINITE)
        if ((found.labels < 0) | (found.labels >= len(self.classes))).any():
            raise TeabenchError(f"Detection labels must lie between 0 and {len(self.classes) - 1}.")
        order = np.argsort(-found.scores, kind="stable")[: limits.max_detections]
        kept = order[found.scores[order] >= limits.min_score]
        return Found(found.boxes[kept], found.scores[kept], found.labels[kept].astype(int))

    def in_photo(self, prediction: Any, width: int, height: int) -> Any:
        # Rounded here, once, so that the written predictions give exactly the stored scores.
        boxes = (prediction.boxes / self.resize.scale(width, height)).clip(0, [width, height] * 2).round(2)
        inside = (boxes[:, 2:] > boxes[:, :2]).all(1)
        return Found(boxes[inside], prediction.scores[inside].round(5), prediction.labels[inside])

    def agreement(self, first: Sequence[Any], second: Sequence[Any], limits: Limits) -> float:
        twinned: list[bool] = []
        for a, b in [*zip(first, second, strict=True), *zip(second, first, strict=True)]:
            twins = (overlaps(a.boxes, b.boxes) >= BOX_TOLERANCE) & (a.labels[:, None] == b.labels)
            twins &= np.abs(a.scores[:, None] - b.scores) <= SCORE_TOLERANCE
            # A detection just above the threshold may fairly fall just below it in the other form.
            twinned += twins.any(1)[a.scores >= limits.min_score + SCORE_TOLERANCE].tolist()
        return float(np.mean(twinned)) if twinned else 1.0

    def has_static_forward(self, network: nn.Module) -> bool:
        return isinstance(network, DenseDetector)


def resize_for(task: TaskName, image_size: int) -> Resize:
    return Resize(image_size, pad=task == "detection")


def make_task(name: TaskName, classes: Sequence[str], resize: Resize) -> Task:
    return (Classification if name == "classification" else Detection)(classes, resize)
