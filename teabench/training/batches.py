"""An epoch of augmented training batches, all of one shape."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from teabench.backend import devices
from teabench.interface.networks import Targets
from teabench.training import colour, geometry
from teabench.training.feed import Feed
from teabench.training.tasks import Task

Batch = tuple[Tensor, ...]
"""The images, then the task's target tensors."""


class Batches:
    """Draws from torch's global generators, which the loop seeds for each epoch."""

    def __init__(self, task: Task, feed: Feed, size: int, augmentation: Sequence[str]) -> None:
        self.feed, self.size, self.steps = feed, size, augmentation
        self.targets = [tensor.to(feed.device) for tensor in task.targets(feed.records)]
        extents = [task.resize.content(record.width, record.height) for record in feed.records]
        self.extents = torch.tensor(extents, dtype=torch.float32).to(feed.device)
        self.has_boxes = task.resize.pad

    def __len__(self) -> int:
        return math.ceil(len(self.feed.records) / self.size)

    def __iter__(self) -> Iterator[Batch]:
        count, shape = len(self.feed.records), (len(self), self.size)
        # The last batch is topped up from the first, so that every image is seen and no shape changes.
        order = torch.randperm(count)[torch.arange(math.prod(shape)) % count].view(*shape, 1)
        if "mosaic" in self.steps:
            order = torch.cat([order, torch.randint(count, (*shape, 3))], 2)
            order = order.gather(2, torch.rand(order.shape).argsort(2))
        for numbers, tiles in self.feed.batches(order):
            yield self.augment(numbers, tiles)

    def augment(self, numbers: Tensor, tiles: Tensor) -> Batch:
        """A batch from B x T image numbers and their pixels, with no read back to the host."""
        targets: Sequence[Tensor] = [tensor[numbers[:, 0]] for tensor in self.targets]
        if {"mosaic", "affine"} & set(self.steps) or (self.has_boxes and "flip" in self.steps):
            boxes = Targets(*(tensor[numbers] for tensor in self.targets)) if self.has_boxes else None
            images, boxes = geometry.warp(tiles, self.extents[numbers], boxes, self.steps)
            targets = boxes or targets
        else:
            pixels = tiles[:, 0]
            if "flip" in self.steps:
                pixels = torch.where(colour.uniform(pixels, 0, 1) < 0.5, pixels.flip(2), pixels)
            images = devices.to_input(pixels)
        if "hsv" in self.steps:
            images = colour.hsv(images)
        if effects := [step for step in self.steps if step in colour.PAPER_EFFECTS]:
            images = colour.light_and_noise(images, effects)
        return images.contiguous(memory_format=devices.layout(images.device)), *targets
