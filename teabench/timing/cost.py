"""What a network costs whatever the clock says: parameters, FLOPs and memory."""

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode


def parameters(network: nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


@torch.no_grad()
def gflops(run: Callable[[], object]) -> float:
    """Twice the multiply-accumulates of convolutions, matrix products and attention, in billions."""
    # The counter does not know the CPU's fused attention kernel, so the plain one is used.
    with (
        FlopCounterMode(display=False) as counter,
        torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH),
    ):
        run()
    return counter.get_total_flops() / 1e9


class _LiveBytes(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.live: dict[int, int] = {}
        self.peak = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        output = func(*args, **(kwargs or {}))
        given = {t.untyped_storage().data_ptr() for t in tree_leaves(args) if isinstance(t, Tensor)}
        for storage in (t.untyped_storage() for t in tree_leaves(output) if isinstance(t, Tensor)):
            if (address := storage.data_ptr()) not in given:  # else a view, or written in place
                self.live[address] = storage.nbytes()
                weakref.finalize(storage, self.live.pop, address, None)
        self.peak = max(self.peak, sum(self.live.values()))
        return output


@torch.no_grad()
def peak_memory_mb(network: nn.Module, run: Callable[[], object]) -> float:
    """The weights, plus the most memory that tensors take at one time. The same method on every device."""
    with _LiveBytes() as counter:
        run()
    return (counter.peak + sum(tensor.nbytes for tensor in network.state_dict().values())) / 1e6
