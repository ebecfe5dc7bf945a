"""The description of one training, and what comes back from it. Neither needs torch."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from teabench.data.cache.pixels import Pack
from teabench.data.records import Record
from teabench.interface.model import Recipe
from teabench.protocol import Protocol
from teabench.results.result import RunId
from teabench.results.training import Epoch, Training
from teabench.schema import TaskName
from teabench.tasks.task import Prediction


@dataclass(frozen=True)
class Stepped:
    steps: int


@dataclass(frozen=True)
class EpochEnded:
    number: int
    """Counted from 1."""
    epoch: Epoch


@dataclass(frozen=True)
class CheckpointSaved:
    pass


@dataclass(frozen=True)
class Message:
    text: str


Event = Stepped | EpochEnded | CheckpointSaved | Message
Notify = Callable[[Event], None]


def max_detections(seen: tuple[Record, ...]) -> int:
    """How many detections an image may get, going by the training and validation images."""
    return max(300, *(2 * len(record.boxes) for record in seen))


@dataclass(frozen=True)
class Job:
    model: str
    fold: int | None
    seed: int
    key: str
    """A hash of everything that decides the outcome."""
    code: str
    """A hash of the code that the model reaches."""
    task: TaskName
    protocol: Protocol
    recipe: Recipe | None
    """The model's, with the command's learning rate; without one, it is searched. None if it has its own `fit`."""
    rate_is_fixed: bool
    """Whether the user chose the rate, so that it stays even if the training collapses."""
    precision: str
    classes: tuple[str, ...]
    pack: Pack
    train: tuple[Record, ...]
    val: tuple[Record, ...]
    test: tuple[Record, ...]
    """Only their pixels and sizes: a job holds nothing that tells a test label."""
    folder: Path
    plugin_files: tuple[Path, ...]

    @property
    def run(self) -> RunId:
        return RunId(self.model, self.fold, self.seed)

    @property
    def epochs(self) -> int:
        return self.protocol.epochs_of(self.model) if self.recipe else 1

    @property
    def steps(self) -> int:
        windows = sum(self.pack.resize.windows(record.width, record.height) for record in self.train)
        return self.epochs * math.ceil(windows / self.protocol.batch_size)

    @property
    def is_illustrated(self) -> bool:
        return self.seed == 0


@dataclass(frozen=True)
class Trained:
    predictions: list[Prediction]
    """For the test images."""
    threshold: float | None
    heatmaps: Mapping[int, np.ndarray]
    training: Training
    parameters: int
    gflops: float
