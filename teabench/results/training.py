"""The record of a training, as result files keep it."""

import math

from pydantic import Field, PositiveFloat

from teabench.schema import Strict


def last_quarter(epochs: int) -> int:
    """How many epochs end a training. All of them are validated."""
    return math.ceil(epochs / 4)


class Epoch(Strict):
    loss: float
    """The mean over the epoch's training batches."""
    val_loss: float | None = None
    """Classifiers only."""
    val_score: float | None = None
    """The headline score: accuracy, or AP50. None if the epoch was not validated."""
    val_recall: float | None = None
    """The mean over classes; for a detector, at the threshold with the best F1."""


class Trial(Strict):
    """A short training in the search for a learning rate."""

    learning_rate: PositiveFloat
    end: Epoch | None
    """None if it diverged."""


class Tuning(Strict):
    """How a run came by its learning rate."""

    stated: PositiveFloat | None
    """By the model or by `--lr`. None if it was searched."""
    trials: tuple[Trial, ...] = ()
    trial_steps: int = 0
    trial_image_size: int = 0
    collapsed: tuple[PositiveFloat, ...] = ()
    """The rates at which the training collapsed, and was started again."""
    learning_rate: PositiveFloat
    """The one that the kept training used."""


class Training(Strict):
    curve: tuple[Epoch, ...] = Field(min_length=1)
    best_epoch: int
    """Whose weights were kept, counted from 1."""
    tuning: Tuning | None
    """None for a model with its own `fit`, whose curve is one point."""
    seconds: float
    precision: str
    layout: str
    cuda_graph: bool
    why_no_graph: str | None = None
    """Why the step ran eagerly on a CUDA device."""
    threads: int
    hardware: str
    versions: dict[str, str]

    @property
    def best_score(self) -> float:
        return max(epoch.val_score or 0 for epoch in self.curve)

    @property
    def late_gain(self) -> float | None:
        """What the validation score gained within the last quarter of the epochs. None if that has but one score."""
        late = self.curve[-last_quarter(len(self.curve)) :]
        scores = [epoch.val_score for epoch in late if epoch.val_score is not None]
        return scores[-1] - scores[0] if len(scores) > 1 else None
