"""The anchor-based head, and the decoding of its outputs."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

STRIDES = (8, 16, 32)
ANCHORS = 3


def offsets_and_sizes(logits: Tensor, anchors: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """From tx, ty, tw, th along `axis`: the centre in cells from its cell's corner, and the size."""
    centre, size = (2 * logits.sigmoid()).split(2, axis)
    return centre - 0.5, size.square() * anchors


class Head(nn.Module):
    anchors: Tensor
    """Level x anchor x (width, height), in pixels."""

    def __init__(self, widths: Sequence[int], num_classes: int, anchors: Tensor) -> None:
        super().__init__()
        self.register_buffer("anchors", anchors)
        self.outputs = nn.ModuleList()
        for width, stride in zip(widths, STRIDES, strict=True):
            conv = nn.Conv2d(width, ANCHORS * (5 + num_classes), 1)
            assert conv.bias is not None
            bias = conv.bias.data.view(ANCHORS, -1)
            bias[:, 4] += math.log(8 / (640 / stride) ** 2)  # about 8 objects in 640 x 640 pixels
            bias[:, 5:] += math.log(0.6 / (num_classes - 0.99999))
            self.outputs.append(conv)

    def forward(self, levels: Sequence[Tensor]) -> list[Tensor]:
        """For each level, B x H x W x anchor x (tx, ty, tw, th, objectness, classes), in float32."""
        return [
            conv(level).permute(0, 2, 3, 1).unflatten(3, (ANCHORS, -1)).float()
            for conv, level in zip(self.outputs, levels, strict=True)
        ]

    def decode(self, raw: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """B x N x 4 corners in pixels, and B x N x K scores."""
        boxes, scores = [], []
        for level, anchors, stride in zip(raw, self.anchors, STRIDES, strict=True):
            rows, columns = (torch.arange(count, device=level.device) for count in level.shape[1:3])
            cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), 2)[:, :, None]
            offset, size = offsets_and_sizes(level[..., :4], anchors, -1)
            centre = (cells + offset) * stride
            boxes.append(torch.cat([centre - size / 2, centre + size / 2], -1).flatten(1, 3))
            scores.append((level[..., 4:5].sigmoid() * level[..., 5:].sigmoid()).flatten(1, 3))
        return torch.cat(boxes, 1), torch.cat(scores, 1)
