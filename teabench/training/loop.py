"""The training loop, for every model of either task."""

import math
import random
import time

import numpy as np
import torch
from torch import nn

from teabench.backend import devices
from teabench.errors import TeabenchError
from teabench.files import digest
from teabench.interface.model import Model, Setup
from teabench.interface.networks import Limits
from teabench.results.curve import Epoch, Training
from teabench.results.store import CHECKPOINT
from teabench.training.batches import Batches
from teabench.training.checkpoint import Checkpoint, History
from teabench.training.evaluate import predict, score_epoch
from teabench.training.feed import Feed
from teabench.training.job import Job, Notify
from teabench.training.optimise import Optimiser
from teabench.training.step import Step
from teabench.training.tasks import Task, make_task


def seed_all(*parts: object) -> None:
    seed = int(digest(parts)[:8], 16)
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def build(model: Model, task: Task, setup: Setup, device: torch.device) -> nn.Module:
    network = model.build(setup)
    task.check(network)
    return network.to(device, memory_format=devices.layout(device))  # type: ignore[call-overload]


def setup_for(job: Job) -> Setup:
    sizes = []
    for record in job.train:
        if objects := record.objects:
            scale_x, scale_y = job.pack.resize.scale(record.width, record.height)[:2].tolist()
            sizes += [((box.x2 - box.x1) * scale_x, (box.y2 - box.y1) * scale_y) for box in objects]
    return Setup(len(job.classes), job.protocol.image_size, job.protocol.pretrained, tuple(sizes))


def _merit(epoch: Epoch) -> tuple[float, float]:
    return epoch.val_score, -(epoch.val_loss or 0)


class Trainer:
    def __init__(self, job: Job, model: Model, device: torch.device) -> None:
        self.job, self.device = job, device
        self.task = make_task(job.task, job.classes, job.pack.resize)
        self.limits = Limits(max_detections=job.max_detections)
        self.precision: devices.Precision = devices.fast_precision(device) if job.precision == "auto" else "fp32"
        seed_all(job.seed, "weights")
        self.network = build(model, self.task, setup_for(job), device)
        self.optimiser = Optimiser(self.network, model.recipe, job.steps, scaled=self.precision == "fp16")
        self.step = Step(self.task, self.network, self.optimiser, self.precision)
        feed = Feed(job.pack, job.train, device)
        self.batches = Batches(self.task, feed, job.protocol.batch_size, job.protocol.augmentation)
        self.val = Feed(job.pack, job.val, device)

    def capture(self) -> None:
        if self.device.type == "cuda":
            self.network.train()
            self.step.capture(next(iter(self.batches)), next(iter(self.batches)))

    def validate(self, loss: float, precision: devices.Precision) -> tuple[Epoch, float | None]:
        size = self.job.protocol.batch_size
        predictions = predict(self.task, self.optimiser.kept, self.val, self.limits, size, precision)
        return score_epoch(self.task, predictions, self.val, loss)

    def _epoch(self, number: int, report: Notify) -> Epoch:
        seed_all(self.job.seed, number)
        self.network.train()
        total = torch.zeros((), device=self.device)
        for step, batch in enumerate(self.batches, number * len(self.batches)):
            if step == 0:
                self.step.start_statistics(batch)
            total += self.step(batch, step)
            report(("step", step + 1))
        loss = total.item() / len(self.batches)
        if not math.isfinite(loss):
            raise TeabenchError(
                f"The loss is not finite (NaN or infinity) in epoch {number + 1}. Lower the model's "
                "learning rate, or try --precision fp32."
            )
        return self.validate(loss, self.precision)[0]

    def fit(self, report: Notify) -> Training:
        """Train, continuing from a checkpoint if there is one. `optimiser.kept` ends with the best weights."""
        job, kept, history = self.job, self.optimiser.kept, History()
        checkpoint = Checkpoint(job.folder / CHECKPOINT, job.key, self.network, self.optimiser)
        if checkpoint.path.exists():
            try:
                history = checkpoint.restore()
                report(("message", f"continuing after epoch {len(history.curve)}"))
            except TeabenchError as error:
                report(("message", f"starting again, since {error}"))
        self.capture()
        for number in range(len(history.curve), job.epochs):
            start = time.perf_counter()
            epoch = self._epoch(number, report)
            if all(_merit(epoch) >= _merit(earlier) for earlier in history.curve):
                history.best.clear()  # so that two copies are never held at once
                history.best.update((name, tensor.clone()) for name, tensor in kept.state_dict().items())
                history.best_epoch = number + 1
            history.curve.append(epoch)
            history.seconds += time.perf_counter() - start
            if number + 1 < job.epochs and checkpoint.save_if_due(history):
                report(("checkpoint", None))
            report(("epoch", (number + 1, epoch)))
        kept.load_state_dict(history.best)
        self.network.zero_grad()
        self.optimiser.inner.state.clear()
        return Training(
            curve=tuple(history.curve),
            best_epoch=history.best_epoch,
            seconds=round(history.seconds, 1),
            precision=self.precision,
            layout=str(devices.layout(self.device)).removeprefix("torch."),
            cuda_graph=self.step.captured,
            threads=torch.get_num_threads(),
        )
