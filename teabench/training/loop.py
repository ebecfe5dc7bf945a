"""The training loop, for every model of either task."""

import math
import random
import time
from itertools import count, islice

import numpy as np
import torch

from teabench.backend import devices
from teabench.backend.feed import Feed
from teabench.backend.hardware import hardware, versions
from teabench.errors import TeabenchError
from teabench.files import digest
from teabench.inference.predictor import Predictor, build
from teabench.interface.model import Model, Setup
from teabench.interface.networks import Limits
from teabench.results.store import CHECKPOINT
from teabench.results.training import Epoch, Training, Tuning
from teabench.tasks.registry import TASKS
from teabench.tasks.task import Scored, Validation
from teabench.tasks.torch_task import NotFiniteError
from teabench.training.batches import Batch, Batches
from teabench.training.checkpoint import Checkpoint, History
from teabench.training.job import CheckpointSaved, EpochEnded, Job, Message, Notify, Stepped, max_detections
from teabench.training.optimise import Optimiser
from teabench.training.step import Step


def seed_all(*parts: object) -> int:
    """Seed every global generator from these parts, and return the seed."""
    seed = int(digest(parts)[:8], 16)
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)
    return seed


def merit(epoch: Epoch) -> tuple[float, float]:
    return epoch.val_score, -(epoch.val_loss or 0)


class Trainer:
    """One training at one learning rate. It is given the job's training and validation images only."""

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
        self.job, self.device, self.steps = job, device, steps or job.steps
        resize = TASKS[job.task].resize(size or job.protocol.image_size)
        self.task = TASKS[job.task].for_torch(job.classes, resize)
        self.precision: devices.Precision = devices.fast_precision(device) if job.precision == "auto" else "fp32"
        seed_all(job.seed, "weights")
        self.network = build(model, self.task, self._setup(), device)
        recipe = job.recipe.model_copy(update={"learning_rate": rate})
        self.optimiser = Optimiser(self.network, recipe, self.steps, scaled=self.precision == "fp16")
        self.step = Step(self.task, self.network, self.optimiser, self.precision)
        feed = Feed(job.pack, job.train, device, resize.size)
        self.batches = Batches(self.task, feed, job.protocol.batch_size, job.protocol.augmentation)
        self.val = Feed(job.pack, job.val, device, resize.size)

    def _setup(self) -> Setup:
        sizes = []
        for record in self.job.train:
            if objects := record.objects:
                scale_x, scale_y = self.task.resize.scale(record.width, record.height)[:2].tolist()
                sizes += [((box.x2 - box.x1) * scale_x, (box.y2 - box.y1) * scale_y) for box in objects]
        return Setup(len(self.job.classes), self.task.resize.size, self.job.protocol.pretrained, tuple(sizes))

    def any_batch(self, seed: int = 0) -> Batch:
        return next(self.batches.epoch(seed))

    def capture(self) -> None:
        if self.device.type == "cuda":
            self.network.train()
            self.step.capture(self.any_batch(0), self.any_batch(1))

    def predictor(self, precision: devices.Precision = "fp32") -> Predictor:
        """Of the weights that are kept, as they are at this moment."""
        limits = Limits(max_detections=max_detections(self.job.train + self.job.val))
        return Predictor(self.task, self.optimiser.kept.eval(), limits, precision)

    def validate(self, precision: devices.Precision) -> Validation:
        predictions = self.predictor(precision).all_of(self.val, self.job.protocol.batch_size)
        return TASKS[self.job.task].validation(Scored(self.job.val, predictions, self.job.classes))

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

    def _point(self, loss: float) -> Epoch:
        found = self.validate(self.precision)
        val_loss = None if found.loss is None else round(found.loss, 5)
        score, recall = round(found.score, 5), round(found.recall, 5)
        return Epoch(loss=round(loss, 5), val_loss=val_loss, val_score=score, val_recall=recall)

    def trial(self) -> Epoch:
        """Take all the steps, and validate once at the end."""
        self.capture()
        for number in count():
            loss = self._train_epoch(number, lambda event: None)
            if (number + 1) * len(self.batches) >= self.steps:
                break
        return self._point(loss)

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
            epoch = self._point(self._train_epoch(number, notify))
            if all(merit(epoch) >= merit(earlier) for earlier in history.curve):
                history.best.clear()  # so that two copies are never held at once
                history.best.update((name, tensor.clone()) for name, tensor in kept.state_dict().items())
                history.best_epoch = number + 1
            history.curve.append(epoch)
            history.seconds += time.perf_counter() - start
            if number + 1 < job.epochs and checkpoint.save_if_due(history):
                notify(CheckpointSaved())
            notify(EpochEnded(number + 1, epoch))
        kept.load_state_dict(history.best)
        self.network.zero_grad()
        self.optimiser.inner.state.clear()
        return Training(
            curve=tuple(history.curve),
            best_epoch=history.best_epoch,
            tuning=tuning,
            seconds=round(history.seconds, 1),
            precision=self.precision,
            layout=str(devices.layout(self.device)).removeprefix("torch."),
            cuda_graph=self.step.captured,
            why_no_graph=self.step.why_no_graph,
            threads=torch.get_num_threads(),
            hardware=hardware(self.device),
            versions=versions(),
        )
