"""Less memory for a large batch on the CPU, in any network without changing it.

Of a convolution, its batch norm and its SiLU, autograd keeps all three outputs until the backward pass. The last two
follow cheaply from the first, so they are dropped and made again when they are needed.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.graph import saved_tensors_hooks
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakTensorKeyDictionary

Remake = Callable[[], Tensor]


def _kept(tensor: Tensor) -> Remake:
    """Autograd leaves its check for later changes to whoever packs its tensors."""
    version = tensor._version

    def unchanged() -> Tensor:
        if tensor._version != version:
            raise RuntimeError("A tensor that the backward pass of a large batch needs was changed in place.")
        return tensor

    return unchanged


class _Remakes(TorchFunctionMode):
    """Notes how to make the outputs of batch norms, SiLUs and concatenations again."""

    def __init__(self) -> None:
        super().__init__()
        self._known = WeakTensorKeyDictionary()

    def of(self, tensor: Tensor) -> Remake:
        """For a tensor that is unknown or was changed in place, this keeps the tensor itself."""
        return self._known[tensor] if tensor._version == 0 and tensor in self._known else _kept(tensor.detach())

    def _batch_norm(self, x: Tensor, running_mean: Tensor, running_var: Tensor, **named: Any) -> Tensor:
        weight, bias, momentum, eps = (named[name] for name in ("weight", "bias", "momentum", "eps"))
        output, mean, inverse = torch.native_batch_norm(x, weight, bias, running_mean, running_var, True, momentum, eps)
        self._known[output] = lambda: F.batch_norm(x, mean, inverse**-2 - eps, weight, bias, eps=eps)
        return output

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        named = kwargs or {}
        if func is F.batch_norm and named["training"]:
            return self._batch_norm(*args, **named)
        if func is F.silu and not named["inplace"]:
            source, output = self.of(args[0]), F.silu(args[0])
            self._known[output] = lambda: F.silu(source())
            return output
        if func is torch.cat and args and "out" not in named:
            sources, output = [self.of(part) for part in args[0]], func(*args, **named)
            place = args[1:]
            self._known[output] = lambda: func([source() for source in sources], *place, **named)
            return output
        return func(*args, **named)


@contextmanager
def recomputing() -> Iterator[None]:
    """Enter around a forward pass."""
    with _Remakes() as remakes, saved_tensors_hooks(remakes.of, lambda remake: remake()):
        yield
