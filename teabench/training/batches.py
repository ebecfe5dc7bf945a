"""An epoch of augmented training batches, all of one shape."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from teabench.backend import devices
from teabench.backend.feed import Feed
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
        self.extents = torch.tensor(extents, dtype=torch.float32).to(feed.device)

    def __len__(self) -> int:
        return math.ceil(len(self.feed.records) / self.size)

    def epoch(self, seed: int) -> Iterator[Batch]:
        count, shape, host = len(self.feed.records), (len(self), self.size), torch.Generator().manual_seed(seed)
        # The last batch is topped up from the first, so that every image is seen and no shape changes.
        order = torch.randperm(count, generator=host)[torch.arange(math.prod(shape)) % count].view(*shape, 1)
        if "mosaic" in self.steps:
            order = torch.cat([order, torch.randint(count, (*shape, 3), generator=host)], 2)
            order = order.gather(2, torch.rand(order.shape, generator=host).argsort(2))
        generator = torch.Generator(self.feed.device).manual_seed(seed + 1)
        for numbers, tiles in self.feed.batches(order):
            yield self.augment(numbers, tiles, generator)

    def augment(self, numbers: Tensor, tiles: Tensor, generator: torch.Generator | None = None) -> Batch:
        """A batch from B x T image numbers and their pixels, with no read back to the host."""
        images, placement = geometry.warp(tiles, self.extents[numbers], self.steps, generator)
        targets = self.task.placed([tensor[numbers] for tensor in self.targets], placement)
        if "hsv" in self.steps:
            images = colour.hsv(images, generator=generator)
        if effects := [step for step in self.steps if step in colour.PAPER_EFFECTS]:
            images = colour.light_and_noise(images, effects, generator)
        return images.contiguous(memory_format=devices.layout(images.device)), *targets
