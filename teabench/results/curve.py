"""The record of a training, as result files keep it."""

from teabench.schema import Strict


class Epoch(Strict):
    loss: float
    """The mean over the epoch's training batches."""
    val_loss: float | None = None
    """Classifiers only."""
    val_score: float
    """The headline score: accuracy, or AP50."""
    val_recall: float
    """The mean over classes; for a detector, at the threshold with the best F1."""


class Training(Strict):
    curve: tuple[Epoch, ...]
    best_epoch: int
    """Whose weights were kept, counted from 1."""
    seconds: float
    precision: str
    layout: str
    cuda_graph: bool
    threads: int
