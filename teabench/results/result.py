"""The result file: one model, one seed."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from teabench.data.spec import Credit
from teabench.interface.model import Recipe
from teabench.metrics.outcomes import Outcomes
from teabench.protocol import Protocol
from teabench.results.curve import Training
from teabench.results.timing import Timing
from teabench.schema import Strict

SCHEMA_VERSION = 1


class DatasetInfo(Credit):
    fingerprint: str
    expected_fingerprint: str | None = None
    images: dict[Literal["train", "val", "test"], NonNegativeInt]
    own_split: bool
    leaked: NonNegativeInt
    unreadable: NonNegativeInt
    arguments: tuple[str, ...]
    """The command-line arguments that select this data, with placeholders for paths."""


class ModelInfo(Strict):
    title: str
    plugin: str
    code: str
    """A hash of the plugin's source."""
    pretraining: str | None = None
    citation: str | None = None
    extends: str | None = None
    modules: tuple[str, ...] = ()
    role: Literal["baseline", "ablation", "proposed"] = "baseline"


class Extra(Strict):
    """The value of a plugin's metric."""

    value: float | None
    percent: bool


class Result(Strict):
    schema_version: Literal[1]
    suite: str
    model: str = Field(min_length=1)
    seed: NonNegativeInt
    key: str = Field(pattern=r"^[0-9a-f]{16}$")
    """A hash of the data, settings and code that gave this result."""
    parameters: int = Field(ge=0, le=10**13)
    gflops: NonNegativeFloat
    metrics: dict[str, Any]
    extra_metrics: dict[str, Extra] = Field(default_factory=dict)
    about: ModelInfo
    dataset: DatasetInfo
    protocol: Protocol
    recipe: Recipe
    max_detections: NonNegativeInt
    hardware: str
    versions: dict[str, str]
    timings: tuple[Timing, ...] = ()
    training: Training
    outcomes: Outcomes = Field(discriminator="task")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if len(self.dataset.images) != 3 or self.dataset.images["test"] != len(self.outcomes.groups):
            raise ValueError("the outcomes must cover every test image")
        if len(self.training.curve) != self.protocol.epochs_of(self.model):
            raise ValueError("the training curve must have a point for each epoch")
        return self


class Failure(Strict):
    """A run that gave no result."""

    model: str
    seed: NonNegativeInt | None = None
    """None if the model was unavailable."""
    cause: str
