"""A split's pixels, served to the device in batches."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from teabench.data.cache.pixels import Pack
from teabench.data.records import Record

_RESIDENT_SHARE = 0.3
"""Of a GPU's free memory, the most that pixels may take."""
_UPLOAD = 256


class Windows(NamedTuple):
    """Squares cut from fitted photos, on the device."""

    numbers: Tensor
    """Of their photos."""
    corners: Tensor
    """... x 2: x and y."""
    pixels: Tensor
    """... x S x S x 3."""


class Feed:
    """Keeps the pixels on a GPU when they fit, and otherwise streams them from the cache."""

    def __init__(self, pack: Pack, records: Sequence[Record], device: torch.device, size: int | None = None) -> None:
        """With a `size`, photos that are one window each are shrunk to it."""
        self.pack, self.records, self.device, self.size = pack, records, device, size or pack.resize.size
        self._resident: Tensor | None = None
        self._are_whole = all(pack.slots[record.digest][1:] == (pack.resize.size,) * 2 for record in records)
        shape = (len(records), self.size, self.size, 3)
        if (
            self._are_whole
            and device.type == "cuda"
            and math.prod(shape) < _RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]
        ):
            self._resident = torch.empty(shape, dtype=torch.uint8, device=device)
            for numbers in torch.arange(len(records)).split(_UPLOAD):
                self._resident[numbers] = self.at(numbers.tolist())

    def at(self, numbers: Sequence[int], corners: Sequence[Sequence[int]] | None = None) -> Tensor:
        """A window of each of these records, on the device: the first, unless `corners` has its x and y."""
        pixels = torch.from_numpy(self.pack.read([self.records[number].digest for number in numbers], corners))
        if pixels.shape[1] != self.size:
            images = F.interpolate(pixels.permute(0, 3, 1, 2), self.size, mode="bilinear", antialias=True)
            pixels = images.permute(0, 2, 3, 1).contiguous()
        return pixels.to(self.device)

    def photos(self, start: int, stop: int) -> Tensor | list[Tensor]:
        """A run of whole fitted photos, on the device."""
        if self._resident is not None:
            return self._resident[start:stop]
        if self._are_whole:
            return self.at(range(len(self.records))[start:stop])
        fitted = (np.array(self.pack.photo(record.digest)) for record in self.records[start:stop])
        return [torch.from_numpy(photo).to(self.device) for photo in fitted]

    def windows(self, numbers: Tensor, corners: Tensor) -> Iterator[Windows]:
        """Batches of windows, from N x ... image numbers and N x ... x 2 corners."""
        for own, at, *uploaded in zip(numbers, corners, numbers.to(self.device), corners.to(self.device), strict=True):
            if self._resident is None:
                pixels = self.at(own.flatten().tolist(), at.view(-1, 2).tolist())
            else:
                pixels = self._resident[uploaded[0].flatten()]
            yield Windows(uploaded[0], uploaded[1], pixels.unflatten(0, own.shape))
