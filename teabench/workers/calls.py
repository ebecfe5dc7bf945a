"""What a worker process can be asked to do. `Call[T]` is answered with a `T`. None of this needs torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from teabench.data.cache.pixels import Pack
from teabench.data.records import Record
from teabench.errors import TeabenchError
from teabench.inference.runtimes import Calibration
from teabench.interface.model import Setup
from teabench.results.result import Result
from teabench.results.timing import Timing
from teabench.schema import TaskName
from teabench.tasks.task import Prediction
from teabench.training.job import Job, Trained


class Call[T]:
    pass


@dataclass(frozen=True)
class Done[T]:
    answer: T


@dataclass(frozen=True)
class Failed:
    message: str
    trace: str = ""
    """Empty if the process died."""
    needs_new_process: bool = False
    out_of_memory: bool = False


class ChangedCodeError(TeabenchError):
    """A model's code is not what was planned. An earlier call may have patched it, so a new process is tried."""


class Device(NamedTuple):
    name: str
    """As `--device` takes it."""
    hardware: str
    precision: str
    """What `--precision auto` trains in."""


class Machine(NamedTuple):
    found: list[Device]
    threads: int
    problems: list[str]
    """Why a GPU of this machine is not among those found, with the cure."""

    @property
    def devices(self) -> list[str]:
        return [device.name for device in self.found]


@dataclass(frozen=True)
class Probe(Call[Machine]):
    """The devices that `--device` means, and how many threads torch uses."""

    wanted: str


@dataclass(frozen=True)
class CudaVersions(Call[dict[str, str]]):
    """What torch was built for, and which cards and driver the machine has."""


@dataclass(frozen=True)
class TryDevice(Call[str]):
    """Train and time a task's tiny network, and say how that went."""

    task: TaskName
    device: str
    in_fp32: bool = False


@dataclass(frozen=True)
class HashCode(Call[dict[str, str]]):
    """A hash of the code that each of these models reaches."""

    plugin_files: Sequence[Path]
    models: Sequence[str]


@dataclass(frozen=True)
class Prepare(Call[None]):
    """Let each model fetch what it needs."""

    plugin_files: Sequence[Path]
    models: Sequence[str]
    setup: Setup


@dataclass(frozen=True)
class Train(Call[Trained]):
    """The whole of one run, wherever it executes: train, save the best weights, predict the test images."""

    job: Job
    device: str


@dataclass(frozen=True)
class EstimateSeconds(Call[float]):
    """How long a job will take, from building its model and timing a few steps."""

    job: Job
    device: str


@dataclass(frozen=True)
class TimeModels(Call[dict[str, Timing]]):
    """A timing for the model of each result that can be loaded. The others are reported.

    ONNX runs the file beside the weights.
    """

    root: Path
    results: Sequence[Result]
    plugin_files: Sequence[Path]
    device: str
    runtime: str
    seconds: float


@dataclass(frozen=True)
class Weights:
    """A trained run, as a worker finds it."""

    root: Path
    result: Result
    plugin_files: Sequence[Path]


@dataclass(frozen=True)
class IsKept(Call[bool]):
    """Whether the exported file beside the weights is what `Export` would write."""

    weights: Weights
    runtime: str


@dataclass(frozen=True)
class Export(Call[dict[str, str]]):
    """Write the run's ONNX file, and answer with its metadata."""

    weights: Weights
    runtime: str
    path: Path
    calibration: Calibration | None
    nms: bool


@dataclass(frozen=True)
class Predict(Call[list[Prediction]]):
    """A prediction for each record, with the weak detections too. ONNX runs the file beside the weights."""

    weights: Weights
    runtime: str
    device: str
    pack: Pack
    records: Sequence[Record]
    """Only their pixels and sizes."""
