"""VGG with fully connected layers."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import teabench

SIDE = 7


def _windows(length: int, like: Tensor) -> Tensor:
    """SIDE x length: each row averages one window of adaptive pooling."""
    window = torch.arange(SIDE, device=like.device)[:, None]
    place = torch.arange(length, device=like.device)
    inside = ((place + 1) * SIDE > window * length) & (place * SIDE < (window + 1) * length)
    return (inside / inside.sum(1, keepdim=True)).to(like.dtype)


class Pool(nn.Module):
    """Adaptive average pooling to 7 x 7. Apple's GPUs have torch's own only for sides that 7 divides."""

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        if height % SIDE == 0 and width % SIDE == 0:
            return F.adaptive_avg_pool2d(x, SIDE)
        return _windows(height, x) @ x @ _windows(width, x).T


def with_linear_layers(vgg: teabench.Normalized) -> nn.Module:
    """timm's VGG, with its two hidden layers as the matrix products they are.

    timm writes them as convolutions, which compute the same far more slowly and would wrong VGG's timing.
    """
    timm_model: Any = vgg.network
    layers: list[nn.Module] = [Pool(), nn.Flatten()]
    for conv in (timm_model.pre_logits.fc1, timm_model.pre_logits.fc2):
        linear = nn.Linear(conv.weight[0].numel(), len(conv.weight), device="meta")
        linear.weight, linear.bias = nn.Parameter(conv.weight.data.flatten(1)), conv.bias
        layers += [linear, nn.ReLU()]
    timm_model.pre_logits = nn.Sequential(*layers, nn.Unflatten(1, (-1, 1, 1)))
    return vgg
