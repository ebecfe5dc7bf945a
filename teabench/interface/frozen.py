"""A part of a network that is never trained, and so need see each image only once."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Self

import torch
from torch import Tensor, nn

_OUTPUTS: dict[tuple[str, bytes], dict[bytes, Tensor]] = defaultdict(dict)
"""By model and weights, and then by input. It lasts as long as the worker, so through all of a command's folds."""


def _digest(tensors: Iterable[Tensor]) -> bytes:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data)
    return digest.digest()


class Frozen(nn.Module):
    """A module from a batch of images to one tensor, kept as it is and in eval mode.

    In a model with its own `fit`, its output for each image is computed once for all folds and seeds. Timing and
    export run it in full.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network.requires_grad_(False).eval()
        self.outputs: dict[bytes, Tensor] | None = None

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def forward(self, images: Tensor) -> Tensor:
        if self.outputs is None:
            return self.network(images)
        keys = [_digest([image.movedim(0, -1)]) for image in images]
        if new := [place for place, key in enumerate(keys) if key not in self.outputs]:
            computed = self.network(images[new]).cpu()
            self.outputs.update(zip((keys[place] for place in new), computed, strict=True))
        return torch.stack([self.outputs[key] for key in keys]).to(images.device)


@contextmanager
def remembering(network: nn.Module, code: str) -> Iterator[None]:
    """Let the network's frozen parts reuse what any of the same code and weights has computed."""
    parts = {name: module for name, module in network.named_modules() if isinstance(module, Frozen)}
    for name, part in parts.items():
        part.outputs = _OUTPUTS[f"{code} {name}", _digest(part.state_dict().values())]
    try:
        yield
    finally:
        for part in parts.values():
            part.outputs = None
