"""YOLOv5's building blocks."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Conv(nn.Sequential):
    """Convolution, batch norm and activation."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        depthwise: bool = False,
        activation: Callable[[], nn.Module] = nn.SiLU,
    ) -> None:
        groups = inputs if depthwise else 1
        super().__init__(
            nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, groups=groups, bias=False),
            nn.BatchNorm2d(outputs, eps=1e-3, momentum=0.03),
            activation(),
        )


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def plain_bottleneck(width: int) -> nn.Module:
    return nn.Sequential(Conv(width, width), Conv(width, width, 3))


def bottleneck(width: int) -> nn.Module:
    return Residual(Conv(width, width), Conv(width, width, 3))


class C3(nn.Module):
    """A cross-stage block: half the channels go through bottlenecks, and half go around them."""

    def __init__(
        self, inputs: int, outputs: int, repeats: int = 1, unit: Callable[[int], nn.Module] = plain_bottleneck
    ) -> None:
        super().__init__()
        half = outputs // 2
        self.through = nn.Sequential(Conv(inputs, half), *(unit(half) for _ in range(repeats)))
        self.around = Conv(inputs, half)
        self.merge = Conv(outputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat([self.through(x), self.around(x)], 1))


class SPPF(nn.Module):
    """Spatial pyramid pooling, as three 5 x 5 max-pools in succession."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.reduce = Conv(width, width // 2)
        self.merge = Conv(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        pyramid = [self.reduce(x)]
        for _ in range(3):
            pyramid.append(F.max_pool2d(pyramid[-1], 5, 1, 2))
        return self.merge(torch.cat(pyramid, 1))
