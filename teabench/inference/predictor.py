"""Photos in, predictions out. Training gives a predictor, and so do the deployed forms and ONNX."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from teabench.backend import devices
from teabench.backend.feed import Feed
from teabench.interface.model import Model, Setup
from teabench.interface.networks import Limits
from teabench.tasks.task import Prediction
from teabench.tasks.torch_task import TorchTask

MIN_AGREEMENT = 0.95
"""Another form of a model stands for it only if this share of its predictions is the same within tolerance."""


class Sized(Protocol):
    @property
    def width(self) -> int: ...

    @property
    def height(self) -> int: ...


def build(model: Model, task: TorchTask, setup: Setup, device: torch.device) -> nn.Module:
    network = model.build(setup)
    task.check(network)
    return network.to(device, memory_format=devices.layout(device))  # type: ignore[call-overload]


@dataclass
class Predictor:
    task: TorchTask
    network: nn.Module
    """In eval mode."""
    limits: Limits
    precision: devices.Precision = "fp32"
    folded: bool = False
    cuda_graph: bool = False
    agreement: float | None = None
    """With the form that was scored, if the two were compared."""
    batch_size: int = 16
    """The most windows of one photo that go through the network at once."""

    @torch.no_grad()
    def _inputs(self, pixels: Tensor) -> list[Prediction]:
        with devices.autocast(pixels.device, self.precision):
            return self.task.predict(self.network, devices.to_input(pixels), self.limits)

    def _by_windows(self, photo: Tensor) -> Prediction:
        corners, parts = self.task.resize.overlapping(*photo.shape[:2]), []
        for batch in np.array_split(corners, math.ceil(len(corners) / self.batch_size)):
            parts += self._inputs(torch.stack([photo[y1:y2, x1:x2] for x1, y1, x2, y2 in batch.tolist()]))
        return parts[0] if len(parts) == 1 else self.task.merged(parts, corners, self.limits)

    def __call__(self, fitted: Tensor | Sequence[Tensor]) -> list[Prediction]:
        """From fitted photos (rows x columns x 3 bytes) on the device to predictions in their pixels on the host."""
        if any(max(photo.shape[:2]) > self.task.resize.size for photo in fitted):
            return [self._by_windows(photo) for photo in fitted]
        return self._inputs(fitted if isinstance(fitted, Tensor) else torch.stack(list(fitted)))

    def photos(self, fitted: Tensor | Sequence[Tensor], photos: Sequence[Sized]) -> list[Prediction]:
        """The same, in the pixels of the original photos."""
        found = zip(self(fitted), photos, strict=True)
        return [self.task.in_photo(prediction, photo.width, photo.height) for prediction, photo in found]

    def all_of(self, feed: Feed, batch_size: int) -> list[Prediction]:
        """A prediction for each of the feed's records, in the photo's own pixels."""
        predictions = []
        for start in range(0, len(feed.records), batch_size):
            stop = start + batch_size
            predictions += self.photos(feed.photos(start, stop), feed.records[start:stop])
        return predictions

    def from_score(self, min_score: float) -> "Predictor":
        return replace(self, limits=self.limits._replace(min_score=min_score))

    def agreement_with(self, other: "Predictor", pixels: Tensor) -> float | None:
        """Weak detections take part too, since one just above the threshold may fall below it in the other form."""
        return self.task.agreement(self.from_score(0)(pixels), other.from_score(0)(pixels), self.limits.min_score)
