"""Grad-CAM (Selvaraju et al., 2017) for any classifier with spatial feature maps."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def _is_map(value: Any) -> bool:
    return (
        isinstance(value, Tensor) and value.ndim == 4 and 1 < value.shape[2] == value.shape[3] and value.requires_grad
    )


def grad_cam(network: nn.Module, images: Tensor) -> list[np.ndarray]:
    """For each image, a map from 0 to 1 for the class that the network predicts. Empty if it has no maps.

    The maps are those of `network.feature_layers()`, added up, or else the last that any layer gives.
    """
    named = getattr(network, "feature_layers", None)
    maps: list[Tensor] = []

    def keep(_layer: nn.Module, _inputs: Any, output: Any) -> None:
        if _is_map(output):
            maps[:] = [*maps, output] if named else [output]

    hooks = [layer.register_forward_hook(keep) for layer in (named() if named else network.modules())]
    try:
        logits = network.eval()(images.requires_grad_())
    finally:
        for hook in hooks:
            hook.remove()
    if not maps:
        return []
    # Against the other classes' mean, since only differences between logits mean anything.
    gradients = torch.autograd.grad((logits.amax(1) - logits.mean(1)).sum(), maps)
    weighted = [(g.mean((2, 3), keepdim=True) * m).sum(1) for m, g in zip(maps, gradients, strict=True)]
    heat = torch.stack(weighted).sum(0).relu().detach().float()
    return list((heat / heat.amax((1, 2), keepdim=True).clamp(min=1e-12)).cpu().numpy())
