"""Ghost modules (Han et al., 2020), in the form that YOLOv5 uses."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from teabench_yolo.blocks import Conv, Residual


class GhostConv(nn.Module):
    """Half the channels come from a convolution, and the rest from a cheap depthwise one of those."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        activation: Callable[[], nn.Module] = nn.SiLU,
    ) -> None:
        super().__init__()
        half = outputs // 2
        self.primary = Conv(inputs, half, kernel, stride, activation=activation)
        self.cheap = Conv(half, half, 5, depthwise=True, activation=activation)

    def forward(self, x: Tensor) -> Tensor:
        intrinsic = self.primary(x)
        return torch.cat([intrinsic, self.cheap(intrinsic)], 1)


def ghost_bottleneck(width: int) -> nn.Module:
    return Residual(GhostConv(width, width // 2), GhostConv(width // 2, width, activation=nn.Identity))
