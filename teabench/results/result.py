"""The result file: one run, which is one model on one fold with one seed."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from teabench.data.images import Resize
from teabench.data.spec import Credit
from teabench.files import slug
from teabench.interface.model import Recipe
from teabench.metrics.metric import Metric
from teabench.protocol import Protocol
from teabench.results.timing import Timing
from teabench.results.training import Training
from teabench.schema import Strict
from teabench.tasks.registry import TASKS, AnyOutcomes
from teabench.tasks.task import Task

SCHEMA_VERSION = 2
Parameters = Annotated[int, Field(ge=0, le=10**13)]


class RunId(NamedTuple):
    model: str
    fold: int | None
    """None for a single split."""
    seed: int | None
    """Each fold has seeds of its own. None stands for all of a model's runs."""

    def _numbers(self) -> dict[str, int]:
        return {word: number for word, number in (("fold", self.fold), ("seed", self.seed)) if number is not None}

    @property
    def name(self) -> str:
        """Of its files."""
        return "-".join([slug(self.model), *(f"{word}{number}" for word, number in self._numbers().items())])

    @property
    def which(self) -> str:
        """Such as `fold 2, seed 7`."""
        return ", ".join(f"{word} {number}" for word, number in self._numbers().items())

    def __str__(self) -> str:
        return f"{self.model}, {self.which}" if self.which else self.model


class DatasetInfo(Credit):
    fingerprint: str
    """Of the photos and labels."""
    expected_fingerprint: str | None = None
    split_fingerprint: str
    """Of the photos and labels in each part of the split, or of all the folds."""
    images: dict[Literal["train", "val", "test"], NonNegativeInt]
    """Of this run."""
    long_sides: tuple[PositiveInt, PositiveInt] | None = None
    """Of the smallest photo and of the largest, in pixels."""
    own_split: bool
    leaked: NonNegativeInt
    unreadable: NonNegativeInt
    background: NonNegativeInt = 0
    """Photos without a label file that were taken to show nothing."""
    spare_copies: NonNegativeInt = 0
    """Test images that are not scored, because a copy of them is."""
    untrained: tuple[str, ...] = ()
    """Classes that this run has no training image of."""
    unvalidated: tuple[str, ...] = ()
    """Classes that it has no validation image of."""
    border_score: float | None = None
    """What the photos' borders alone score on the same splits."""
    arguments: tuple[str, ...]
    """The command-line arguments that select this data, with placeholders for paths."""


class ModelInfo(Strict):
    title: str
    plugin: str
    code: str
    """A hash of the code that the model reaches."""
    training_version: int
    """Of the harness that trained it."""
    arguments: tuple[str, ...] = ()
    """The command-line arguments that changed its recipe."""
    pretraining: str | None = None
    """None if its plugin does not say."""
    citation: str | None = None
    study: str | None = None
    extends: str | None = None
    modules: tuple[str, ...] = ()
    role: Literal["baseline", "ablation", "proposed"] = "baseline"


class Extra(Strict):
    """The value of a plugin's metric."""

    value: float | None
    percent: bool


class OtherData(Strict):
    """A test set from outside the dataset that the run was trained on."""

    name: str = Field(min_length=1)
    fingerprint: str
    synthetic: bool
    leaked: NonNegativeInt
    """Photos left out because they, or their groups, are in the training data."""
    unknown_classes: tuple[str, ...] = ()
    """Its classes that the model does not know, which are left out."""
    tile_size: NonNegativeInt | None = None
    """The windows that it was read in, if not at the scale of training."""


class Evaluation(Strict):
    """The run's trained model, scored on another test set or in another runtime."""

    data: OtherData | None = None
    """None for the run's own test images."""
    runtime: Literal["torch", "onnx", "onnx-int8"] = "torch"
    file_bytes: NonNegativeInt | None = None
    """Of the file that was scored, if it is not PyTorch's."""
    metrics: dict[str, Any]
    outcomes: AnyOutcomes

    @property
    def place(self) -> tuple[str, str]:
        """The test set's name (empty for the run's own) and the runtime. A result has one evaluation of each."""
        return self.data.name if self.data else "", self.runtime


class Result(Strict):
    schema_version: Literal[2]
    suite: str
    model: str = Field(min_length=1)
    fold: NonNegativeInt | None
    seed: NonNegativeInt
    key: str = Field(pattern=r"^[0-9a-f]{16}$")
    """A hash of the data, settings and code that gave this result."""
    parameters: Parameters | None
    gflops: NonNegativeFloat | None
    metrics: dict[str, Any]
    extra_metrics: dict[str, Extra] = Field(default_factory=dict)
    about: ModelInfo
    dataset: DatasetInfo
    protocol: Protocol
    recipe: Recipe | None
    """With the learning rate that was used. None for a model with its own `fit`."""
    max_detections: NonNegativeInt
    timings: tuple[Timing, ...] = ()
    training: Training | None
    """None, like the recipe and the costs, for a model that was trained elsewhere."""
    outcomes: AnyOutcomes
    """On the run's own test images, in PyTorch."""
    evaluations: tuple[Evaluation, ...] = ()

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if len(self.dataset.images) != 3 or self.dataset.images["test"] != len(self.outcomes.groups):
            raise ValueError("the outcomes must cover every test image")
        if self.fold not in (range(self.protocol.folds) if self.protocol.folds else [None]):
            raise ValueError("the fold must be one of the protocol's")
        if (self.recipe is None) != (self.training is None or self.training.tuning is None):
            raise ValueError("a recipe and its training's tuning go together")
        if any(evaluation.outcomes.task != self.outcomes.task for evaluation in self.evaluations):
            raise ValueError("an evaluation is of another task")
        return self

    @property
    def run(self) -> RunId:
        return RunId(self.model, self.fold, self.seed)

    @property
    def task(self) -> Task:
        return TASKS[self.outcomes.task]

    def score(self, metric: Metric) -> float | None:
        """A task's own metrics are read from `metrics`, which a page checks against the outcomes."""
        return self.metrics[metric.name] if metric in self.task.metrics else metric.value(self.outcomes)

    @property
    def resize(self) -> Resize:
        """How any photo is fitted for this run's model."""
        largest = self.dataset.long_sides[1] if self.dataset.long_sides else 0
        return self.task.resize(self.protocol.image_size, self.protocol.tile_size, largest)


class Failure(Strict):
    """A run that gave no result."""

    model: str
    fold: NonNegativeInt | None = None
    seed: NonNegativeInt | None = None
    """None if the model was unavailable."""
    cause: str

    @property
    def run(self) -> RunId:
        return RunId(self.model, self.fold, self.seed)
