"""What a task is. None of this needs torch; the half that does is `TorchTask`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from PIL import Image

from teabench.data.dataset import Dataset
from teabench.data.images import Resize
from teabench.data.labelling import Labelling
from teabench.data.records import Record
from teabench.data.split import Splits
from teabench.display.pictures import Painter
from teabench.display.table import Table
from teabench.errors import TeabenchError, suggest
from teabench.metrics.metric import Metric
from teabench.metrics.outcomes import Outcomes
from teabench.protocol import Protocol
from teabench.schema import TaskName
from teabench.tasks.answers import Answers
from teabench.tasks.layouts import Layout
from teabench.tasks.prediction import Prediction

if TYPE_CHECKING:
    from teabench.tasks.torch_task import TorchTask

_MAX_CONFUSION_CLASSES = 40


class Validation(NamedTuple):
    score: float
    """Of the headline metric."""
    loss: float | None
    recall: float
    chance: float
    """What a model that has learnt nothing can score on these images."""
    threshold: float | None
    """The score from which a detection counts, chosen on these images."""


class Chart(NamedTuple):
    name: str
    """Of its file, and of its entry in `report.plots.PLOTS`."""
    caption: str
    data: dict[str, Any]


def confusion_charts(caption: str, classes: Sequence[str], matrices: Mapping[str, np.ndarray]) -> list[Chart]:
    """The figure of each row's confusion matrix, unless there is none or it would be too large to read."""
    if not matrices or len(classes) > _MAX_CONFUSION_CLASSES:
        return []
    listed = [(title, matrix.tolist()) for title, matrix in matrices.items()]
    return [Chart("confusion", caption, {"classes": classes, "matrices": listed})]


@dataclass(frozen=True)
class Scored:
    """A run's test images and what it made of them."""

    records: Sequence[Record]
    predictions: Sequence[Prediction]
    classes: Sequence[str]
    threshold: float | None = None


class Exchange(ABC):
    """The files through which a task's predictions and truth pass to and from other tools."""

    suffix: str
    format: str
    """In words."""
    truth_suffixes: tuple[str, ...]
    layouts: Mapping[str, Layout]
    """Of `teabench data export`, by name. The first is the default."""

    @abstractmethod
    def rows(self, predictions: Mapping[str, Prediction], classes: Sequence[str], threshold: float | None) -> list[Any]:
        """The entries of a predictions file, from each file name's prediction."""

    @abstractmethod
    def text(self, rows: Sequence[Mapping[str, Any]]) -> str:
        """A predictions file."""

    @abstractmethod
    def counts(self, prediction: Prediction, classes: Sequence[str], threshold: float) -> list[int]:
        """How many of each class a photo is taken to show."""

    @abstractmethod
    def described(self, prediction: Prediction, classes: Sequence[str], threshold: float) -> dict[str, Any]:
        """One photo's prediction in plain Python values, as `teabench.load` gives it."""

    @abstractmethod
    def truth(self, records: Sequence[Record], classes: Sequence[str]) -> str:
        """A truth file that fits the `rows` of these records."""

    @abstractmethod
    def answers(self, truth: Path, encoding: str | None) -> Answers:
        """The truth in a file with one of `truth_suffixes`, which stands without its photos."""

    @abstractmethod
    def outcomes(self, answers: Answers, predictions: Path, encoding: str | None, threshold: float | None) -> Outcomes:
        """The outcomes of any framework's predictions file. Raises `TeabenchError` if it cannot be meant as it is."""

    def unpredicted(self, outcomes: Any) -> list[int]:
        """The places of the images that a predictions file has evidently left out, though `outcomes` took it."""
        return []


class Views(ABC):
    """How a task's predictions and scores are shown."""

    legend: str
    """Explains the `illustrations`."""
    definitions: str
    """Says in a sentence what the main scores are, for a paper's methods."""

    @abstractmethod
    def score_tables(self, scores: Mapping[str, Any]) -> list[Table]:
        """`Task.scores`, for the terminal."""

    def class_tables(self, scores: Mapping[str, Sequence[Mapping[str, Any]]]) -> list[Table]:
        """The task's own tables for a page, from each row's title and the `Task.scores` of its runs."""
        return []

    @abstractmethod
    def charts(self, outcomes: Mapping[str, Sequence[Any]]) -> list[Chart]:
        """The task's own figures, from each row's title and the outcomes of its runs."""

    @abstractmethod
    def illustrations(
        self,
        scored: Scored,
        picture_of: Callable[[Record, int], Image.Image],
        heatmaps: Mapping[int, np.ndarray],
        conditions: Sequence[str],
    ) -> list[tuple[str, Image.Image]]:
        """Captioned pictures of what a run saw. `picture_of` gives a test image with a longer side of so many px."""

    @abstractmethod
    def draw(
        self, painter: Painter, picture: Image.Image, prediction: Prediction, scale: float, threshold: float
    ) -> None:
        """Draw a prediction on its photo, which is shown at `scale`."""


class Task(ABC):
    name: TaskName
    labelling: Labelling
    exchange: Exchange
    views: Views
    metrics: Sequence[Metric]
    """The first is the headline, which picks checkpoints and ranks by default. The second is shown beside it."""
    condition_metric: str
    """The metric of the tables by condition."""
    pools: bool
    """Whether a metric that does not say otherwise scores all folds as one test set."""
    tiles: bool
    """Whether a photo can be predicted window by window."""

    @property
    def headline(self) -> Metric:
        return self.metrics[0]

    def metric(self, name: str, others: Sequence[Metric] = ()) -> Metric:
        """The metric of this name or title, among the task's own and `others`. Letter case does not matter."""
        known = [*self.metrics, *others]
        exact = [metric for metric in known if metric.name == name]
        loose = [metric for metric in known if name.casefold() in (metric.name.casefold(), metric.label.casefold())]
        if not exact + loose:
            hint = f"{suggest(name, (metric.name for metric in known))} A plugin file's metric needs its --plugin."
            raise TeabenchError(f"There is no {self.name} metric named '{name}'. {hint}")
        return (exact + loose)[0]

    @abstractmethod
    def resize(self, image_size: int, tile_size: int | None = 0, largest: int = 0) -> Resize:
        """How photos become inputs of this size. The other arguments are `Resize`'s, for a task that `tiles`."""

    def tile_size(self, train: Sequence[Record], image_size: int) -> int:
        """The windows that these training images call for, if any."""
        return 0

    @abstractmethod
    def check(self, protocol: Protocol) -> None:
        """Raise `TeabenchError` if the task cannot be trained under this protocol."""

    @abstractmethod
    def search_size(self, image_size: int) -> int:
        """The smallest image size at which a short training still tells which learning rate is better."""

    @abstractmethod
    def outcomes(self, scored: Scored) -> Outcomes:
        """Compare predictions, in the photos' own pixels, with the truth. Each image is its own group."""

    @abstractmethod
    def validation(self, scored: Scored, tempered: bool = False) -> Validation:
        """What training needs to know from the validation images.

        A `tempered` loss is at the best scale of the logits, and so does not count a lack of confidence.
        """

    @abstractmethod
    def scores(self, outcomes: Any) -> dict[str, Any]:
        """Every one of `metrics` by name, and the scores of each class."""

    @abstractmethod
    def chance(self, outcomes: Any) -> float:
        """The headline score that needs no learning."""

    def impossibility(self, outcomes: Any) -> str | None:
        """Why no model could have given these outcomes, if that is so."""
        return None

    def control(self, dataset: Dataset, splits: Splits) -> float | None:
        """What the test images' borders alone score, if the task has such a control."""
        return None

    @abstractmethod
    def for_torch(self, classes: Sequence[str], resize: Resize) -> "TorchTask":
        """The half that runs networks."""
