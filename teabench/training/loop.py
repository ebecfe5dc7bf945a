"""The training loop, for every model of either task."""

import math
import time
from collections.abc import Sequence
from itertools import count, islice

import torch
from torch import nn

from teabench.backend import devices
from teabench.errors import TeabenchError
from teabench.interface.model import Model
from teabench.results.store import CHECKPOINT
from teabench.results.training import Epoch, Training, Tuning, last_quarter
from teabench.tasks.torch_task import NotFiniteError
from teabench.training.batches import Batch, Batches
from teabench.training.checkpoint import Checkpoint, History
from teabench.training.job import CheckpointSaved, EpochEnded, Job, Message, Notify, Stepped
from teabench.training.learner import Learner, seed_all
from teabench.training.optimise import Optimiser
from teabench.training.step import Step

_EARLY_GAP = 3
_TRIAL_MEMORY = 1 / 6
"""The share of a trial's steps over which its batch norms look back, at most."""


def is_validated(number: int, epochs: int) -> bool:
    """Whether the epoch of this number, counted from 1, is among the last quarter or is every third before them."""
    before = epochs - last_quarter(epochs) + 1 - number
    return before <= 0 or before % _EARLY_GAP == 0


def _is_best(epoch: Epoch, earlier: Sequence[Epoch]) -> bool:
    """By validation score, then by validation loss. Of equals, the later is the better."""
    merits = [(one.val_score, -(one.val_loss or 0)) for one in (*earlier, epoch) if one.val_score is not None]
    return epoch.val_score is not None and merits[-1] == max(merits)


class Trainer(Learner):
    """One training at one learning rate."""

    def __init__(
        self,
        job: Job,
        model: Model,
        device: torch.device,
        rate: float,
        size: int | None = None,
        steps: int | None = None,
    ) -> None:
        """A search's short trainings have their own image `size` and number of `steps`."""
        super().__init__(job, model, device, size)
        assert job.recipe
        self.steps = steps or job.steps
        self.precision = devices.fast_precision(device) if job.precision == "auto" else "fp32"
        recipe = job.recipe.model_copy(update={"learning_rate": rate})
        self.optimiser = Optimiser(self.network, recipe, self.steps, self.precision)
        self.kept = self.optimiser.kept
        self.step = Step(self.task, self.network, self.optimiser, self.precision)
        self.batches = Batches(self.task, self.train, job.protocol.batch_size, job.protocol.augmentation)

    def any_batch(self, seed: int = 0) -> Batch:
        return next(self.batches.epoch(seed))

    def capture(self) -> None:
        if self.device.type == "cuda":
            self.network.train()
            self.step.capture(self.any_batch(0), self.any_batch(1))

    def _train_epoch(self, number: int, notify: Notify) -> float:
        """Returns the mean loss."""
        seed, first = seed_all(self.job.seed, number), number * len(self.batches)
        steps = min(len(self.batches), self.steps - first)
        self.network.train()
        total = torch.zeros((), device=self.device)
        for step, batch in enumerate(islice(self.batches.epoch(seed + 1), steps), first):
            if step == 0:
                self.step.start_statistics(batch)
            total += self.step(batch, step)
            notify(Stepped(step + 1))
        if not math.isfinite(loss := total.item() / steps):
            raise NotFiniteError(
                f"The loss is not finite (NaN or infinity) in epoch {number + 1}. Lower the model's "
                "learning rate, or try --precision fp32."
            )
        return loss

    def trial(self) -> Epoch:
        """Take all the steps, and validate once at the end.

        Its validation loss is tempered: a low rate has had no time to become confident, and would always lose.
        Its batch norms forget quickly, or they would still hold pretraining's statistics and lag behind a high rate.
        """
        for norm in self.network.modules():
            if isinstance(norm, nn.BatchNorm2d):
                norm.momentum = max(norm.momentum or 0, min(1, 1 / (_TRIAL_MEMORY * self.steps)))
        self.capture()
        for number in count():
            loss = self._train_epoch(number, lambda event: None)
            if (number + 1) * len(self.batches) >= self.steps:
                break
        return self.point(loss, tempered=True)

    def fit(self, tuning: Tuning, notify: Notify) -> Training:
        """Train, continuing from a checkpoint if there is one. `predictor()` then has the best weights."""
        job, kept, history = self.job, self.optimiser.kept, History()
        checkpoint = Checkpoint(job.folder / CHECKPOINT, job.key, tuning, self.network, self.optimiser)
        if checkpoint.path.exists():
            try:
                history = checkpoint.restore()
                notify(Message(f"continuing after epoch {len(history.curve)}"))
            except TeabenchError as error:
                notify(Message(f"starting again, since {error}"))
        self.capture()
        for number in range(len(history.curve), job.epochs):
            start = time.perf_counter()
            loss = self._train_epoch(number, notify)
            epoch = self.point(loss) if is_validated(number + 1, job.epochs) else Epoch(loss=round(loss, 5))
            if _is_best(epoch, history.curve):
                history.best.clear()  # so that two copies are never held at once
                history.best.update((name, tensor.clone()) for name, tensor in kept.state_dict().items())
                history.best_epoch = number + 1
            history.curve.append(epoch)
            history.seconds += time.perf_counter() - start
            if number + 1 < job.epochs and checkpoint.save_if_due(history):
                notify(CheckpointSaved())
            notify(EpochEnded(number + 1, epoch))
        kept.load_state_dict(history.best)
        self.optimiser.release()
        graph = {"cuda_graph": self.step.captured, "why_no_graph": self.step.why_no_graph}
        return self.record(history.curve, history.best_epoch, history.seconds, tuning).model_copy(update=graph)
