"""An epoch of augmented training batches, all of one shape."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from teabench.backend import devices
from teabench.backend.feed import Feed, Windows
from teabench.tasks.torch_task import TorchTask
from teabench.training import colour, geometry

Batch = tuple[Tensor, ...]
"""The images, then the task's target tensors."""


class Batches:
    """It has random generators of its own, so every model gets the very same batches whatever its layers draw."""

    def __init__(self, task: TorchTask, feed: Feed, size: int, augmentation: Sequence[str]) -> None:
        self.task, self.feed, self.size, self.steps = task, feed, size, augmentation
        self.targets = [tensor.to(feed.device) for tensor in task.targets(feed.records)]
        extents = [task.resize.content(record.width, record.height) for record in feed.records]
        self.extents = torch.tensor(extents, dtype=torch.float32).clamp(max=feed.size).to(feed.device)
        self._cut = task.cutter(feed.records)
        self._room = (torch.tensor(extents) - feed.size).clamp(min=0)
        counts = [task.resize.windows(record.width, record.height) for record in feed.records]
        self._draws = torch.repeat_interleave(torch.tensor(counts))
        """An epoch's image numbers: each photo as often as its area has windows."""

    def __len__(self) -> int:
        return math.ceil(len(self._draws) / self.size)

    def _corners(self, numbers: Tensor, host: torch.Generator) -> Tensor:
        """A random window in each photo. Those that would hang over a border are pushed back in, so that the
        borders are seen about as often as the middle."""
        room, half = self._room[numbers], self.feed.size // 2
        drawn = (torch.rand(room.shape, generator=host) * (room + 2 * half)).long() - half
        return drawn.clamp(min=0).minimum(room)

    def epoch(self, seed: int) -> Iterator[Batch]:
        count, shape, host = len(self._draws), (len(self), self.size), torch.Generator().manual_seed(seed)
        # The last batch is topped up from the first, so that every image is seen and no shape changes.
        order = torch.randperm(count, generator=host)[torch.arange(math.prod(shape)) % count].view(*shape, 1)
        if "mosaic" in self.steps:
            order = torch.cat([order, torch.randint(count, (*shape, 3), generator=host)], 2)
            order = order.gather(2, torch.rand(order.shape, generator=host).argsort(2))
        numbers, generator = self._draws[order], torch.Generator(self.feed.device).manual_seed(seed + 1)
        for windows in self.feed.windows(numbers, self._corners(numbers, host)):
            yield self.augment(windows, generator)

    def __iter__(self) -> Iterator[Batch]:
        """Each image once and in order, with the same windows every time. The last batch may be short."""
        host = torch.Generator().manual_seed(0)
        for numbers in self._draws.view(1, -1, 1).split(self.size, 1):
            yield self.augment(next(self.feed.windows(numbers, self._corners(numbers, host))))

    def augment(self, windows: Windows, generator: torch.Generator | None = None) -> Batch:
        """A batch from B x T windows, with no read back to the host."""
        numbers, corners, pixels = windows
        images, placement = geometry.warp(pixels, self.extents[numbers], self.steps, generator)
        targets = self.task.placed(self._cut([tensor[numbers] for tensor in self.targets], corners), placement)
        if "hsv" in self.steps:
            images = colour.hsv(images, generator=generator)
        if effects := [step for step in self.steps if step in colour.PAPER_EFFECTS]:
            images = colour.light_and_noise(images, effects, generator)
        return images.contiguous(memory_format=devices.layout(images.device)), *targets
