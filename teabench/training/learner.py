"""A job's network with its training and validation images, whoever then fits it."""

import math
import random
import time
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import nn

from teabench.backend import devices
from teabench.backend.feed import Feed
from teabench.backend.hardware import hardware, versions
from teabench.errors import TeabenchError
from teabench.files import digest
from teabench.inference.predictor import Predictor, build
from teabench.interface.model import Model, Setup
from teabench.interface.networks import Limits
from teabench.results.training import Epoch, Training, Tuning
from teabench.tasks.registry import TASKS
from teabench.tasks.task import Scored, Validation
from teabench.training.batches import Batch, Batches
from teabench.training.job import Job, max_detections


def seed_all(*parts: object) -> int:
    """Seed every global generator from these parts, and return the seed."""
    seed = int(digest(parts)[:8], 16)
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)
    return seed


def own_fit(model: Model, network: nn.Module, train: Iterable[Batch], val: Iterable[Batch]) -> float:
    """Call the model's `fit`, and return the loss that it gives."""
    assert model.fit
    loss = model.fit(network.train(), train, val)
    if not isinstance(loss, float | int) or not math.isfinite(loss):
        raise TeabenchError(f"A model's fit() must return its training loss as a finite float, not {loss!r}.")
    return loss


class Learner:
    """It never touches the job's test images."""

    precision: devices.Precision = "fp32"

    def __init__(self, job: Job, model: Model, device: torch.device, size: int | None = None) -> None:
        self.job, self.model, self.device = job, model, device
        resize = TASKS[job.task].resize(size or job.protocol.image_size, job.protocol.tile_size)
        self.task = TASKS[job.task].for_torch(job.classes, resize)
        seed_all(job.seed, "weights")
        setup = Setup(len(job.classes), resize.size, job.protocol.pretrained, self.task.box_sizes(job.train))
        self.network = build(model, self.task, setup, device)
        self.kept = self.network
        """The network that is validated and kept."""
        self.train, self.val = (Feed(job.pack, records, device, size) for records in (job.train, job.val))

    def predictor(self, precision: devices.Precision = "fp32") -> Predictor:
        """Of the weights that are kept, as they are at this moment."""
        limits = Limits(max_detections=max_detections(self.job.train + self.job.val))
        return Predictor(self.task, self.kept.eval(), limits, precision, batch_size=self.job.protocol.batch_size)

    def validate(self, precision: devices.Precision, tempered: bool = False) -> Validation:
        predictions = self.predictor(precision).all_of(self.val, self.job.protocol.batch_size)
        return TASKS[self.job.task].validation(Scored(self.job.val, predictions, self.job.classes), tempered)

    def point(self, loss: float, tempered: bool = False) -> Epoch:
        """The kept weights' place on the curve."""
        found = self.validate(self.precision, tempered)
        val_loss, score, recall = found.loss and round(found.loss, 5), round(found.score, 5), round(found.recall, 5)
        return Epoch(loss=round(loss, 5), val_loss=val_loss, val_score=score, val_recall=recall)

    def record(self, curve: Sequence[Epoch], best_epoch: int, seconds: float, tuning: Tuning | None) -> Training:
        return Training(
            curve=tuple(curve),
            best_epoch=best_epoch,
            tuning=tuning,
            seconds=round(seconds, 1),
            precision=self.precision,
            layout=str(devices.layout(self.device)).removeprefix("torch."),
            cuda_graph=False,
            threads=torch.get_num_threads(),
            hardware=hardware(self.device),
            versions=versions(),
        )

    def fit_itself(self) -> Training:
        """Hand the network and unaugmented batches to the model's own `fit`."""
        start, size = time.perf_counter(), self.job.protocol.batch_size
        train, val = (Batches(self.task, feed, size, ()) for feed in (self.train, self.val))
        epoch = self.point(own_fit(self.model, self.network, train, val))
        return self.record([epoch], 1, time.perf_counter() - start, None)
