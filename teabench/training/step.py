"""One training step: eager, or captured in a CUDA graph once that is shown to give the same gradients."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor, nn

from teabench.backend import devices
from teabench.backend.allocator import without_growing_the_heap
from teabench.backend.cpu_paths import CpuPaths
from teabench.backend.graphs import Graph, failure
from teabench.backend.recompute import recomputing
from teabench.tasks.torch_task import TorchTask
from teabench.training.batches import Batch
from teabench.training.optimise import Optimiser

Gradients = tuple[Tensor, tuple[Tensor | None, ...]]
"""The loss, and a gradient for each parameter."""
_LARGE_BATCH = 4_000_000
"""From so many pixels on, a step on the CPU takes longer so as to need about half the memory. In fp32 that needs
the allocator's help as well."""
_TOLERANCE = 0.05
"""Of a captured step's loss and gradients, relative to the eager ones."""
_NOISE = 0.02
"""The spread of the values that stand in for zeros while the two are compared."""


def _parts(result: Gradients, zeroed: Sequence[bool]) -> list[Tensor]:
    """The loss, the gradients of the zeroed parameters, and those of the rest, so that none hides another's error."""
    loss, gradients = result
    groups: dict[bool, list[Tensor]] = {True: [], False: []}
    for gradient, is_zeroed in zip(gradients, zeroed, strict=True):
        if gradient is not None:
            groups[is_zeroed].append(gradient.flatten())
    return [loss.float().clone(), *(torch.cat(group) for group in groups.values() if group)]


class Step:
    def __init__(self, task: TorchTask, network: nn.Module, optimiser: Optimiser, precision: devices.Precision) -> None:
        self.task, self.network, self.optimiser, self.precision = task, network, optimiser, precision
        self._replay: Callable[..., Gradients] | None = None
        self.why_no_graph: str | None = None
        """Set by a `capture` that did not succeed."""

    @property
    def captured(self) -> bool:
        return self._replay is not None

    @devices.kernel_search()
    def eager(self, images: Tensor, *targets: Tensor) -> Gradients:
        is_large = images.is_cpu and images[:, 0].numel() >= _LARGE_BATCH
        paths = CpuPaths() if images.is_cpu else nullcontext()
        with without_growing_the_heap() if is_large and self.precision == "fp32" else nullcontext():
            with devices.autocast(images.device, self.precision), paths, recomputing() if is_large else nullcontext():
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

    @contextmanager
    def _revealing(self) -> Iterator[list[bool]]:
        """A passing state in which every gradient says something. Gives which parameters were all zero.

        Behind a zeroed head all gradients are zero, and under the first loss scale they overflow on purpose.
        """
        parameters, scaler = self.optimiser.parameters, self.optimiser.scaler
        zeroed, scale = [not parameter.any() for parameter in parameters], scaler.get_scale()
        filled = [parameter.data for parameter, is_zeroed in zip(parameters, zeroed, strict=True) if is_zeroed]
        torch.manual_seed(0)
        for values in filled:
            values.normal_(0, _NOISE)
        scaler.update(1.0)
        try:
            yield zeroed
        finally:
            scaler.update(scale)
            for values in filled:
                values.zero_()

    def _agrees(self, replay: Callable[..., Gradients], batch: Batch) -> bool:
        results = []
        with self._revealing() as zeroed:
            for run in (replay, self.eager):
                torch.manual_seed(0)  # the same dropout in both
                results.append(_parts(run(*batch), zeroed))
        return all((ours - eager).norm() <= _TOLERANCE * eager.norm() for ours, eager in zip(*results, strict=True))

    def capture(self, first: Batch, second: Batch, graph: Callable[..., Callable[..., Gradients]] = Graph) -> None:
        """Use a graph from now on, if one captured on `first` agrees with the eager step on `second`.

        Otherwise the step stays eager, and `why_no_graph` says why. The network is left as it was.
        """
        buffers = [(buffer, buffer.clone()) for buffer in self.network.buffers()]
        try:
            replay = graph(self.eager, first)
            if self._agrees(replay, second):
                self._replay = replay
            else:
                self.why_no_graph = f"Its loss or gradients differed from an eager step's by over {_TOLERANCE:.0%}."
        except RuntimeError as error:  # usually because the model reads values back or changes shapes
            self.why_no_graph = failure(error)
        finally:
            for buffer, saved in buffers:
                buffer.copy_(saved)

    def __call__(self, batch: Batch, number: int) -> Tensor:
        """Train on one batch, and return its loss without waiting for it."""
        loss, gradients = (self._replay or self.eager)(*batch)
        for parameter, gradient in zip(self.optimiser.parameters, gradients, strict=True):
            parameter.grad = gradient
        self.optimiser.step(number)
        return loss
