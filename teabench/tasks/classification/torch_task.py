"""Running a classifier."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from teabench.data.records import Record
from teabench.errors import TeabenchError
from teabench.interface.networks import Classifier, Limits
from teabench.tasks.classification.gradcam import grad_cam
from teabench.tasks.task import Prediction
from teabench.tasks.torch_task import (
    EXAMPLE_WIDTH,
    NOT_FINITE,
    SCORE_TOLERANCE,
    NotFiniteError,
    Placement,
    TorchTask,
    example_features,
    one_value,
)

_ILLUSTRATED_CLASSES = 20


class TorchClassification(TorchTask):
    outputs = ("logits",)

    def targets(self, records: Sequence[Record]) -> tuple[Tensor, ...]:
        numbers: dict[str | None, int] = {name: number for number, name in enumerate(self.classes)}
        return (torch.tensor([numbers[record.label] for record in records]),)

    def placed(self, targets: Sequence[Tensor], placement: Placement) -> Sequence[Tensor]:
        return [targets[0][:, 0]]

    def _logits(self, network: Any, images: Tensor) -> Tensor:
        logits, wanted = network(images), (len(images), len(self.classes))
        if not isinstance(logits, Tensor) or logits.shape != wanted:
            got = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
            raise TeabenchError(
                f"A classifier must return logits of shape {wanted} (images, setup.num_classes), not {got}."
            )
        return logits.float()

    def loss(self, network: Any, images: Tensor, *targets: Tensor) -> Tensor:
        if isinstance(network, Classifier):
            return one_value(network.loss(images, targets[0]))
        return F.cross_entropy(self._logits(network, images), targets[0])

    def predict(self, network: Any, images: Tensor, limits: Limits) -> list[Prediction]:
        probabilities = self._logits(network, images).softmax(1).cpu().numpy()
        if not np.isfinite(probabilities).all():
            raise NotFiniteError(NOT_FINITE)
        return list(probabilities)

    def agreement(self, first: Sequence[Prediction], second: Sequence[Prediction], threshold: float) -> float:
        return float(np.mean(np.abs(np.subtract(first, second)).max(1) <= SCORE_TOLERANCE))

    def has_static_forward(self, network: nn.Module) -> bool:
        return True

    def usage(self, network: Any, limits: Limits) -> dict[str, Any]:
        return {}

    def heatmaps(
        self, network: nn.Module, predictions: Sequence[Prediction], images_at: Callable[[list[int]], Tensor]
    ) -> dict[int, np.ndarray]:
        """Grad-CAM for the first image that was taken for each class. The choice needs no test label."""
        places = np.unique(np.argmax(predictions, 1), return_index=True)[1][:_ILLUSTRATED_CLASSES].tolist()
        return dict(zip(places, grad_cam(network, images_at(places)), strict=False))

    def example_network(self) -> nn.Module:
        pooling = [nn.AdaptiveAvgPool2d(1), nn.Flatten()]
        return nn.Sequential(example_features(), *pooling, nn.Linear(EXAMPLE_WIDTH, len(self.classes)))

    def example_labels(self, record: Record, label: str, box: Sequence[float]) -> list[Record]:
        return [replace(record, label=label)]
