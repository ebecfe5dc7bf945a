"""One training step: eager, or captured in a CUDA graph once that is shown to give the same gradients."""

from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch import Tensor, nn

from teabench.backend import devices
from teabench.backend.cpu_paths import CpuPaths
from teabench.backend.graphs import Graph
from teabench.tasks.torch_task import TorchTask
from teabench.training.batches import Batch
from teabench.training.optimise import Optimiser

Gradients = tuple[Tensor, tuple[Tensor | None, ...]]
"""The loss, and a gradient for each parameter."""
_TOLERANCE = 0.05
"""Of a captured step's loss and gradients, relative to the eager ones."""


def _flat(result: Gradients) -> tuple[Tensor, Tensor]:
    return result[0].float().clone(), torch.cat([grad.flatten() for grad in result[1] if grad is not None])


class Step:
    def __init__(self, task: TorchTask, network: nn.Module, optimiser: Optimiser, precision: devices.Precision) -> None:
        self.task, self.network, self.optimiser, self.precision = task, network, optimiser, precision
        self._run: Callable[..., Gradients] = self.eager
        self.captured = False

    def eager(self, images: Tensor, *targets: Tensor) -> Gradients:
        paths = CpuPaths() if images.device.type == "cpu" else nullcontext()
        with devices.autocast(images.device, self.precision), paths:
            loss = self.task.loss(self.network, images, *targets)
        for parameter in self.optimiser.parameters:
            parameter.grad = None
        self.optimiser.scaler.scale(loss).backward()
        return loss.detach(), tuple(parameter.grad for parameter in self.optimiser.parameters)

    @torch.no_grad()
    def start_statistics(self, batch: Batch) -> None:
        """Give new batch norms the statistics of one batch.

        They start at mean 0 and variance 1 and forget that slowly, which would spoil the first
        hundred steps' validation scores, and so the whole of a short run.
        """
        norms = [m for m in self.network.modules() if isinstance(m, nn.BatchNorm2d)]
        new = {m: m.momentum for m in norms if m.running_var is not None and (m.running_var == 1).all()}
        if new:
            for norm in new:
                norm.momentum = 1.0
            with devices.autocast(batch[0].device, self.precision):
                self.task.loss(self.network, *batch)
            for norm, momentum in new.items():
                norm.momentum = momentum

    def capture(self, first: Batch, second: Batch, graph: Callable[..., Callable[..., Gradients]] = Graph) -> None:
        """Use a graph from now on, if one captured on `first` agrees with the eager step on `second`."""
        buffers = [(buffer, buffer.clone()) for buffer in self.network.buffers()]
        try:
            replay = graph(self.eager, first)
            results = []
            for run in (replay, self.eager):
                torch.manual_seed(0)  # the same dropout in both
                results.append(_flat(run(*second)))
            pairs = zip(*results, strict=True)
            # Overflowed float16 gradients, which loss scaling starts with on purpose, are left out.
            gaps = [((a - b).nan_to_num(0, 0, 0).norm(), b.nan_to_num(0, 0, 0).norm()) for a, b in pairs]
            if results[0][0].isfinite() and all(gap <= _TOLERANCE * size for gap, size in gaps):
                self._run, self.captured = replay, True
        except RuntimeError:
            pass  # the model reads values back or changes shapes, so it runs eagerly
        finally:
            for buffer, saved in buffers:
                buffer.copy_(saved)

    def __call__(self, batch: Batch, number: int) -> Tensor:
        """Train on one batch, and return its loss without waiting for it."""
        loss, gradients = self._run(*batch)
        for parameter, gradient in zip(self.optimiser.parameters, gradients, strict=True):
            parameter.grad = gradient
        self.optimiser.step(number)
        return loss
