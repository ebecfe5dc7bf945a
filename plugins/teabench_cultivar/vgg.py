"""VGG with fully connected layers."""

from typing import Any

from torch import nn

import teabench


def with_linear_layers(vgg: teabench.Normalized) -> nn.Module:
    """timm's VGG, with its two hidden layers as the matrix products they are.

    timm writes them as convolutions, which compute the same far more slowly and would wrong VGG's timing.
    """
    timm_model: Any = vgg.network
    layers: list[nn.Module] = [nn.AdaptiveAvgPool2d(7), nn.Flatten()]
    for conv in (timm_model.pre_logits.fc1, timm_model.pre_logits.fc2):
        linear = nn.Linear(conv.weight[0].numel(), len(conv.weight), device="meta")
        linear.weight, linear.bias = nn.Parameter(conv.weight.data.flatten(1)), conv.bias
        layers += [linear, nn.ReLU()]
    timm_model.pre_logits = nn.Sequential(*layers, nn.Unflatten(1, (-1, 1, 1)))
    return vgg
