"""The convolutional block attention module (Woo et al., 2018). Equation numbers are Zhu et al.'s."""

import torch
from torch import Tensor, nn


class CBAM(nn.Module):
    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        hidden = channels // reduction
        self.mlp = nn.Sequential(nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels))
        self.spatial = nn.Sequential(nn.Conv2d(2, 1, 7, padding=3, bias=False), nn.BatchNorm2d(1, momentum=0.01))

    def forward(self, features: Tensor) -> Tensor:  # B x C x H x W
        channel_gate = (self.mlp(features.amax((2, 3))) + self.mlp(features.mean((2, 3)))).sigmoid()  # (3)
        refined = channel_gate[:, :, None, None] * features  # (4)
        maps = torch.stack([refined.amax(1), refined.mean(1)], 1)  # B x 2 x H x W
        return self.spatial(maps).sigmoid() * refined  # (5), (6)
