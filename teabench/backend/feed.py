"""A split's pixels, served to the device in batches."""

import math
from collections.abc import Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from teabench.data.cache.pixels import Pack
from teabench.data.records import Record

_RESIDENT_SHARE = 0.3
"""Of a GPU's free memory, the most that pixels may take."""
_UPLOAD = 256


class Feed:
    """Keeps the pixels on a GPU when they fit, and otherwise streams them from the cache."""

    def __init__(self, pack: Pack, records: Sequence[Record], device: torch.device, size: int | None = None) -> None:
        """With a `size` other than the pack's, the images are shrunk as they are read."""
        self.pack, self.records, self.device, self.size = pack, records, device, size or pack.resize.size
        self._resident: Tensor | None = None
        shape = (len(records), self.size, self.size, 3)
        if device.type == "cuda" and math.prod(shape) < _RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]:
            self._resident = torch.empty(shape, dtype=torch.uint8, device=device)
            for numbers in torch.arange(len(records)).split(_UPLOAD):
                self._resident[numbers] = self._read(numbers)

    def _read(self, numbers: Tensor) -> Tensor:
        digests = [self.records[number].digest for number in numbers.flatten().tolist()]
        pixels = torch.from_numpy(self.pack.read(digests))
        if self.size != self.pack.resize.size:
            pixels = F.interpolate(pixels.permute(0, 3, 1, 2), self.size, mode="bilinear", antialias=True)
            pixels = pixels.permute(0, 2, 3, 1).contiguous()
        return pixels.unflatten(0, numbers.shape).to(self.device)

    def at(self, numbers: Sequence[int]) -> Tensor:
        """The pixels of these records, on the device."""
        return self._read(torch.tensor(numbers))

    def batches(self, order: Sequence[Tensor] | Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """For each tensor of image numbers, those numbers and their pixels (... x S x S x 3), on the device."""
        uploaded = torch.cat(list(order)).to(self.device).split([len(numbers) for numbers in order])
        for numbers, on_device in zip(order, uploaded, strict=True):
            yield on_device, self._read(numbers) if self._resident is None else self._resident[on_device]
