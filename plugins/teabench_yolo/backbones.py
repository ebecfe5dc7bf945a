"""Backbones. Each gives feature maps at strides 8, 16 and 32."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from teabench import Setup
from teabench_yolo.blocks import C3, SPPF, Conv, bottleneck
from teabench_yolo.ghost import GhostConv, ghost_bottleneck

Levels = tuple[Tensor, Tensor, Tensor]
Attention = Callable[[int], nn.Module]
"""From a number of channels, a module that keeps the shape of its input."""


class Backbone(nn.Module):
    def __init__(self, to_p3: nn.Module, to_p4: nn.Module, to_p5: nn.Module, widths: tuple[int, int, int]) -> None:
        super().__init__()
        self.to_p3, self.to_p4, self.to_p5, self.widths = to_p3, to_p4, to_p5, widths

    def forward(self, images: Tensor) -> Levels:
        p3 = self.to_p3(images)
        p4 = self.to_p4(p3)
        return p3, p4, self.to_p5(p4)


def csp(
    setup: Setup,
    attention: Attention,
    down: Callable[[int, int, int, int], nn.Module] = Conv,
    unit: Callable[[int], nn.Module] = bottleneck,
) -> Backbone:
    """YOLOv5s's backbone, with the attention before SPPF. `down` halves a map, and `unit` is repeated in each C3."""

    def stage(width: int, repeats: int) -> nn.Module:
        return nn.Sequential(down(width // 2, width, 3, 2), C3(width, width, repeats, unit))

    return Backbone(
        nn.Sequential(Conv(3, 32, 6, 2), stage(64, 1), stage(128, 2)),
        stage(256, 3),
        nn.Sequential(stage(512, 1), attention(512), SPPF(512)),
        (128, 256, 512),
    )


def ghost(setup: Setup, attention: Attention) -> Backbone:
    """YOLOv5s's backbone with Ghost modules."""
    return csp(setup, attention, GhostConv, ghost_bottleneck)


class ShuffleUnit(nn.Module):
    """A ShuffleNetV2 unit (Ma et al., 2018). With stride 1, half the channels pass untouched."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        half = outputs // 2

        def separable(width: int) -> list[nn.Module]:
            depthwise = Conv(width, width, 3, stride, depthwise=True, activation=nn.Identity)
            return [depthwise, Conv(width, half, activation=nn.ReLU)]

        self.side = nn.Sequential(*separable(inputs)) if stride > 1 else None
        self.main = nn.Sequential(Conv(inputs if stride > 1 else half, half, activation=nn.ReLU), *separable(half))

    def forward(self, x: Tensor) -> Tensor:
        side, main = x.chunk(2, 1) if self.side is None else (self.side(x), x)
        # Interleaved along the last axis, so that the result is still channels-last in memory.
        halves = [side.permute(0, 2, 3, 1), self.main(main).permute(0, 2, 3, 1)]
        return torch.stack(halves, 4).flatten(3).permute(0, 3, 1, 2)


def shuffle(setup: Setup, attention: Attention) -> Backbone:
    """The backbone of v5Lite-s, with the attention at its end."""

    def stage(inputs: int, width: int, repeats: int) -> nn.Sequential:
        return nn.Sequential(ShuffleUnit(inputs, width, 2), *(ShuffleUnit(width, width, 1) for _ in range(repeats)))

    stem = nn.Sequential(Conv(3, 32, 3, 2, activation=nn.ReLU), nn.MaxPool2d(3, 2, 1))
    return Backbone(
        nn.Sequential(stem, stage(32, 120, 3)),
        stage(120, 232, 7),
        stage(232, 464, 3).append(attention(464)),
        (120, 232, 464),
    )
