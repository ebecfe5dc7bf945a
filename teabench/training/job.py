"""The description of one training, and what comes back from it. Neither needs torch."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from teabench.data.cache.pixels import Pack
from teabench.data.records import Record
from teabench.protocol import Protocol
from teabench.results.curve import Training
from teabench.schema import TaskName

Event = tuple[Literal["step", "epoch", "checkpoint", "message"], Any]
Notify = Callable[[Event], None]


@dataclass(frozen=True)
class Job:
    model: str
    seed: int
    key: str
    """A hash of everything that decides the outcome."""
    code: str
    """A hash of the plugin's source."""
    task: TaskName
    protocol: Protocol
    precision: str
    classes: tuple[str, ...]
    pack: Pack
    train: tuple[Record, ...]
    val: tuple[Record, ...]
    test: tuple[Record, ...]
    """Without labels: the process that runs a plugin's training never has them."""
    illustrate: tuple[int, ...]
    """The test images to draw Grad-CAM maps for."""
    folder: Path
    plugin_files: tuple[Path, ...]

    @property
    def epochs(self) -> int:
        return self.protocol.epochs_of(self.model)

    @property
    def steps(self) -> int:
        return self.epochs * -(-len(self.train) // self.protocol.batch_size)

    @property
    def max_detections(self) -> int:
        return max(300, *(2 * len(record.boxes) for record in self.train + self.val))


@dataclass(frozen=True)
class Trained:
    predictions: list[Any]
    """For the test images."""
    threshold: float | None
    heatmaps: list[Any]
    training: Training
    parameters: int
    gflops: float
    hardware: str
    versions: dict[str, str]
