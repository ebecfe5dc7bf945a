"""A split's pixels, served to the device in batches."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from teabench.data.cache.pixels import Pack
from teabench.data.records import Record

_RESIDENT_SHARE = 0.3
"""Of a GPU's free memory, the most that pixels may take."""
_UPLOAD = 256


class Feed:
    """Keeps the pixels on a GPU when they fit, and otherwise streams them from the cache."""

    def __init__(self, pack: Pack, records: Sequence[Record], device: torch.device) -> None:
        self.pack, self.records, self.device = pack, records, device
        self._resident: Tensor | None = None
        size = len(records) * pack.image_bytes
        if device.type == "cuda" and size < _RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]:
            shape = (len(records), pack.resize.size, pack.resize.size, 3)
            self._resident = torch.empty(shape, dtype=torch.uint8, device=device)
            for numbers in torch.arange(len(records)).split(_UPLOAD):
                self._resident[numbers] = self._read(numbers)

    def _read(self, numbers: Tensor) -> Tensor:
        pixels = self.pack.read([self.records[number].digest for number in numbers.flatten().tolist()])
        return torch.from_numpy(pixels).unflatten(0, numbers.shape).to(self.device)

    def batches(self, order: Sequence[Tensor] | Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """For each tensor of image numbers, those numbers and their pixels (... x S x S x 3), on the device."""
        uploaded = torch.cat(list(order)).to(self.device).split([len(numbers) for numbers in order])
        for numbers, on_device in zip(order, uploaded, strict=True):
            yield on_device, self._read(numbers) if self._resident is None else self._resident[on_device]
