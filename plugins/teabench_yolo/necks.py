"""Necks, which mix the three levels top-down and then bottom-up."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from teabench_yolo.backbones import Levels
from teabench_yolo.blocks import C3, Conv


def _up(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2.0)


class PAN(nn.Module):
    """YOLOv5's path aggregation network, which joins levels by concatenation."""

    def __init__(self, inputs: tuple[int, int, int], widths: tuple[int, int, int]) -> None:
        super().__init__()
        self.widths = w3, w4, w5 = widths
        self.reduce5, self.top4 = Conv(inputs[2], w4), C3(w4 + inputs[1], w4)
        self.reduce4, self.out3 = Conv(w4, w3), C3(w3 + inputs[0], w3)
        self.down3, self.out4 = Conv(w3, w3, 3, 2), C3(2 * w3, w4)
        self.down4, self.out5 = Conv(w4, w4, 3, 2), C3(2 * w4, w5)

    def forward(self, p3: Tensor, p4: Tensor, p5: Tensor) -> Levels:
        t5 = self.reduce5(p5)
        t4 = self.reduce4(self.top4(torch.cat([_up(t5), p4], 1)))
        o3 = self.out3(torch.cat([_up(t4), p3], 1))
        o4 = self.out4(torch.cat([self.down3(o3), t4], 1))
        return o3, o4, self.out5(torch.cat([self.down4(o4), t5], 1))


class Fuse(nn.Module):
    """A sum with learned, normalised, non-negative weights (Tan, Pang and Le, 2020)."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.ones(count))

    def forward(self, *inputs: Tensor) -> Tensor:
        weights = self.weights.relu()
        weights = weights / (weights.sum() + 1e-4)
        fused = weights[0] * inputs[0]
        for number in range(1, len(inputs)):
            fused = fused + weights[number] * inputs[number]
        return fused


class BiFPN(nn.Module):
    """A three-level weighted BiFPN. Its middle output also reads the backbone directly."""

    def __init__(self, inputs: tuple[int, int, int], widths: tuple[int, int, int]) -> None:
        super().__init__()
        self.widths = w3, w4, w5 = widths
        self.match3 = nn.Identity() if inputs[0] == w3 else Conv(inputs[0], w3)
        self.match4 = nn.Identity() if inputs[1] == w4 else Conv(inputs[1], w4)
        self.reduce5, self.fuse_top4, self.top4 = Conv(inputs[2], w4), Fuse(2), C3(w4, w4)
        self.reduce4, self.fuse3, self.out3 = Conv(w4, w3), Fuse(2), C3(w3, w3)
        self.down3, self.fuse4, self.out4 = Conv(w3, w4, 3, 2), Fuse(3), C3(w4, w4)
        self.down4, self.fuse5, self.out5 = Conv(w4, w4, 3, 2), Fuse(2), C3(w4, w5)

    def forward(self, p3: Tensor, p4: Tensor, p5: Tensor) -> Levels:
        p3, p4, p5 = self.match3(p3), self.match4(p4), self.reduce5(p5)
        t4 = self.top4(self.fuse_top4(p4, _up(p5)))
        o3 = self.out3(self.fuse3(p3, _up(self.reduce4(t4))))
        o4 = self.out4(self.fuse4(p4, t4, self.down3(o3)))
        return o3, o4, self.out5(self.fuse5(p5, self.down4(o4)))
