"""Photos in, predictions out. Training gives a predictor, and so do the deployed forms and ONNX."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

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

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> list[Prediction]:
        """From N x S x S x 3 bytes on the device to predictions on the host, in input pixels."""
        with devices.autocast(pixels.device, self.precision):
            return self.task.predict(self.network, devices.to_input(pixels), self.limits)

    def photos(self, pixels: Tensor, photos: Sequence[Sized]) -> list[Prediction]:
        """The same, in the pixels of the photos that these inputs were made from."""
        found = zip(self(pixels), photos, strict=True)
        return [self.task.in_photo(prediction, photo.width, photo.height) for prediction, photo in found]

    def all_of(self, feed: Feed, batch_size: int) -> list[Prediction]:
        """A prediction for each of the feed's records, in the photo's own pixels."""
        predictions, order = [], torch.arange(len(feed.records)).split(batch_size)
        for places, (_, pixels) in zip(order, feed.batches(order), strict=True):
            predictions += self.photos(pixels, [feed.records[place] for place in places.tolist()])
        return predictions

    def from_score(self, min_score: float) -> "Predictor":
        return replace(self, limits=self.limits._replace(min_score=min_score))

    def agreement_with(self, other: "Predictor", pixels: Tensor) -> float | None:
        """Weak detections take part too, since one just above the threshold may fall below it in the other form."""
        return self.task.agreement(self.from_score(0)(pixels), other.from_score(0)(pixels), self.limits.min_score)
