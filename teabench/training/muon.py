"""Muon (Jordan et al., 2024): momentum, made nearly orthogonal, as the update of a hidden layer's weights.

`torch.optim.Muon` takes no convolutions, and computes in bfloat16 also on processors that only emulate it.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

_COEFFICIENTS = 3.4445, -4.7750, 2.0315
_ITERATIONS = 3
_ADAM_SIZE = 0.2
"""The root mean square of AdamW's updates. Muon's are scaled to it, so that one rate suits both (Liu et al., 2025)."""
_LEAST_SIDE = 8


def hidden_weights(network: nn.Module) -> set[Tensor]:
    """The weights that mix channels inside a network. Not its first layer's, and not those of layers with a bias
    and so without a norm behind them, which is how a convolutional network gives its outputs."""
    layers = [m for m in network.modules() if isinstance(m, nn.Conv2d) and m.groups == 1 and m.bias is None]
    return {layer.weight for layer in layers if min(layer.weight.shape[:2]) >= _LEAST_SIDE}


def orthogonalised(matrices: Tensor) -> Tensor:
    """A batch of matrices with the same singular vectors, and their larger singular values brought near to 1."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if is_tall else matrices
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    a, b, c = _COEFFICIENTS
    for number in range(_ITERATIONS):
        gram = x @ x.mT
        if number == 0:  # the Gram matrix bounds the largest singular value more tightly, which saves iterations
            bound = gram.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
            x, gram = x / bound.sqrt(), gram / bound
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if is_tall else x


def _rows(weight: Tensor) -> Tensor:
    """One row for each output channel. In channels-last order this needs no copy."""
    return weight.movedim(1, -1).flatten(1)


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: Iterable[dict[str, Any]], momentum: float, dtype: torch.dtype) -> None:
        """`dtype` is the one to orthogonalise in."""
        super().__init__(list(groups), {"lr": 0.0, "weight_decay": 0.0})
        self.momentum, self.dtype = momentum, dtype

    def _nesterov(self, weight: Tensor) -> Tensor:
        assert weight.grad is not None
        if not (state := self.state[weight]):
            state["momentum_buffer"] = torch.zeros_like(weight)
        return _rows(weight.grad.lerp(state["momentum_buffer"].lerp_(weight.grad, 1 - self.momentum), self.momentum))

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    by_shape[weight.shape].append(weight)
            for weights in by_shape.values():
                updates = orthogonalised(torch.stack([self._nesterov(weight).to(self.dtype) for weight in weights]))
                size = (
                    _ADAM_SIZE * math.sqrt(updates[0].numel()) / updates.norm(dim=(1, 2), keepdim=True).clamp(min=1e-3)
                )
                for weight, update in zip(weights, updates * size, strict=True):
                    step = update.reshape(weight.movedim(1, -1).shape).movedim(-1, 1)
                    weight.mul_(1 - group["lr"] * group["weight_decay"]).add_(step, alpha=-group["lr"])
