"""The half of a task that runs networks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from torch import Tensor, nn

from teabench.data.images import Resize
from teabench.data.records import Record
from teabench.errors import TeabenchError
from teabench.interface.networks import Limits
from teabench.tasks.prediction import Prediction

if TYPE_CHECKING:
    import onnx

SCORE_TOLERANCE = 0.05
"""Two forms of a model agree on a prediction whose scores are this close."""
EXAMPLE_WIDTH = 16


class NotFiniteError(TeabenchError):
    """A training has diverged."""


NOT_FINITE = "The model's output is not finite (NaN or infinity). Lower its learning rate."


def one_value(loss: object) -> Tensor:
    if not isinstance(loss, Tensor) or loss.numel() != 1:
        raise TeabenchError("A network's loss() must return one tensor with one value. Sum its parts.")
    return loss.reshape(())


def example_features() -> nn.Sequential:
    """A few layers from images to `EXAMPLE_WIDTH` maps at stride 16."""
    return nn.Sequential(
        nn.Conv2d(3, EXAMPLE_WIDTH, 4, 4, bias=False),
        nn.BatchNorm2d(EXAMPLE_WIDTH),
        nn.ReLU(),
        nn.Conv2d(EXAMPLE_WIDTH, EXAMPLE_WIDTH, 4, 4),
        nn.ReLU(),
    )


class Placement(NamedTuple):
    """Where an augmentation put the T windows that make up each of a batch's B images."""

    scale: Tensor
    """B x 1 x 1."""
    corners: Tensor
    """B x T x 2: each window's top left corner, before the image is turned."""
    turns: Tensor
    """B x 3: whether the image was then mirrored left to right, top to bottom, and across its diagonal."""


class TorchTask(ABC):
    outputs: Sequence[str]
    """The names of what a static `forward` returns."""

    def __init__(self, classes: Sequence[str], resize: Resize) -> None:
        self.classes, self.resize = classes, resize

    def check(self, network: object) -> None:
        """Raise `TeabenchError` unless this is what a model's `build` must return."""
        if not isinstance(network, nn.Module):
            raise TeabenchError(f"build() must return a torch.nn.Module, not a {type(network).__name__}.")

    @abstractmethod
    def targets(self, records: Sequence[Record]) -> tuple[Tensor, ...]:
        """The labels, as tensors with a row for each record."""

    def box_sizes(self, records: Sequence[Record]) -> tuple[tuple[float, float], ...]:
        """What a model is told of these photos' boxes, in input pixels."""
        return ()

    def cutter(self, records: Sequence[Record]) -> Callable[[Sequence[Tensor], Tensor], Sequence[Tensor]]:
        """A function from the targets of B x T of these photos, and the corner of a window in each, to the window's."""
        return lambda targets, corners: targets

    @abstractmethod
    def placed(self, targets: Sequence[Tensor], placement: Placement) -> Sequence[Tensor]:
        """A batch's targets, from those of its B x T windows."""

    @abstractmethod
    def loss(self, network: Any, images: Tensor, *targets: Tensor) -> Tensor:
        """One value for a batch."""

    @abstractmethod
    def predict(self, network: Any, images: Tensor, limits: Limits) -> list[Prediction]:
        """A prediction for each image, on the host, in input pixels."""

    def merged(self, parts: Sequence[Prediction], corners: np.ndarray, limits: Limits) -> Prediction:
        """A fitted photo's prediction, from those for its windows (N x 4 corners). For a task that `tiles`."""
        raise NotImplementedError

    def in_photo(self, prediction: Prediction, width: int, height: int) -> Prediction:
        """The prediction in the pixels of the original photo."""
        return prediction

    @abstractmethod
    def agreement(self, first: Sequence[Prediction], second: Sequence[Prediction], threshold: float) -> float | None:
        """The share of two forms' predictions that are the same within tolerance. None if there are none."""

    @abstractmethod
    def has_static_forward(self, network: nn.Module) -> bool:
        """Whether `forward` does all the network's work, from a tensor to tensors of fixed shapes."""

    @abstractmethod
    def usage(self, network: Any, limits: Limits) -> dict[str, Any]:
        """What someone needs to know to use the outputs of an exported `forward`."""

    def suppression(self, network: Any, limits: Limits) -> "onnx.ModelProto":
        """A graph from the outputs of an exported `forward` to final predictions, with what it adds to `usage`."""
        raise TeabenchError("--nms is for detectors. This model's outputs have nothing to suppress.")

    def heatmaps(
        self, network: nn.Module, predictions: Sequence[Prediction], images_at: Callable[[list[int]], Tensor]
    ) -> dict[int, np.ndarray]:
        """What the network looked at in a few of the predicted images, by their place."""
        return {}

    @abstractmethod
    def example_network(self) -> nn.Module:
        """A tiny network that can learn this task, for trying a device."""

    @abstractmethod
    def example_labels(self, record: Record, label: str, box: Sequence[float]) -> list[Record]:
        """A record that shows one object, labelled as this task labels it, and then any edge case of it."""
