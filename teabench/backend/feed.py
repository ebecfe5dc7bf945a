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


def _shrunk(pixels: Tensor, size: int) -> Tensor:
    """N x S x S x 3 bytes at another size. Only a CPU resamples bytes as they are."""
    if pixels.shape[1] == size:
        return pixels
    images = pixels.permute(0, 3, 1, 2)
    images = F.interpolate(images if images.is_cpu else images.float(), size, mode="bilinear", antialias=True)
    return (images if images.is_cpu else images.round().byte()).permute(0, 2, 3, 1).contiguous()


class Feed:
    """Keeps the pixels on a GPU when they fit, and otherwise streams them from the cache."""

    def __init__(self, pack: Pack, records: Sequence[Record], device: torch.device) -> None:
        self.pack, self.records, self.device, self.size = pack, records, device, pack.resize.size
        self._resident: Tensor | None = None
        shape = (len(records), self.size, self.size, 3)
        are_whole = all(pack.slots[record.digest][1:] == shape[1:3] for record in records)
        if (
            are_whole
            and device.type == "cuda"
            and math.prod(shape) < _RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]
        ):
            self._resident = torch.empty(shape, dtype=torch.uint8, device=device)
            for numbers in torch.arange(len(records)).split(_UPLOAD):
                self._resident[numbers] = self._read(numbers, None, self.size)

    def _read(self, numbers: Tensor, corners: Tensor | None, size: int) -> Tensor:
        digests = [self.records[number].digest for number in numbers.tolist()]
        pixels = self.pack.read(digests, None if corners is None else corners.tolist())
        return _shrunk(torch.from_numpy(pixels), size).to(self.device)

    def at(self, numbers: Sequence[int]) -> Tensor:
        """The first window of each of these records, on the device."""
        return self._read(torch.tensor(numbers), None, self.size)

    def photo(self, number: int, size: int | None = None) -> Tensor:
        """A whole fitted photo on the device. With a `size`, one that is a single window is shrunk to it."""
        if self._resident is not None:
            return _shrunk(self._resident[number : number + 1], size or self.size)[0]
        pixels = torch.from_numpy(np.array(self.pack.photo(self.records[number].digest)))
        return (pixels if size in (None, self.size) else _shrunk(pixels[None], size)[0]).to(self.device)

    def windows(self, numbers: Tensor, corners: Tensor, size: int) -> Iterator[Windows]:
        """Batches of windows at this size, from N x ... image numbers and N x ... x 2 corners."""
        for own, at, *uploaded in zip(numbers, corners, numbers.to(self.device), corners.to(self.device), strict=True):
            if self._resident is None:
                pixels = self._read(own.flatten(), at.view(-1, 2), size)
            else:
                pixels = _shrunk(self._resident[uploaded[0].flatten()], size)
            yield Windows(uploaded[0], uploaded[1], pixels.unflatten(0, own.shape))
