"""Coordinate attention (Hou, Zhou and Feng, 2021)."""

import torch
from torch import Tensor, nn


class CoordinateAttention(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(8, channels // 32)
        self.shared = nn.Sequential(
            nn.Conv2d(channels, hidden, 1), nn.BatchNorm2d(hidden, eps=1e-3, momentum=0.03), nn.Hardswish()
        )
        self.row_gate = nn.Conv2d(hidden, channels, 1)
        self.column_gate = nn.Conv2d(hidden, channels, 1)

    def forward(self, x: Tensor) -> Tensor:  # B x C x H x W
        profiles = torch.cat([x.mean(3), x.mean(2)], 2).unsqueeze(3)  # B x C x (H + W) x 1
        rows, columns = self.shared(profiles).split(list(x.shape[2:]), 2)
        return x * self.row_gate(rows).sigmoid() * self.column_gate(columns).sigmoid().mT
