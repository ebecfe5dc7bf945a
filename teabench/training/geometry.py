"""Mosaic, scaling, shifting and mirroring of a whole batch and its boxes, in one resampling."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from teabench.data.images import GREY
from teabench.interface.networks import Targets

SCALE, SHIFT = 0.5, 0.1
"""The largest change of scale, and the largest shift as a share of the image."""
MIN_SIDE, MIN_VISIBLE = 2.0, 0.1
"""A box that the edge cuts is kept if this many pixels of each side, and this share of its area, remain."""


def _resample(tiles: Tensor, corners: Tensor, scale: Tensor, mirror: Tensor) -> Tensor:
    """Draw each sample's tiles (B x T x S x S x 3, bytes) with their top left `corners` in the output."""
    batch, count, size = tiles.shape[:3]
    side = 2 if count == 4 else 1
    # Side by side on a canvas, with grey as 0 so that everything off the canvas comes out grey.
    canvas = tiles.view(batch, side, side, size, size, 3).transpose(2, 3).reshape(batch, side * size, -1, 3)
    canvas = canvas.permute(0, 3, 1, 2).float().sub_(GREY)

    centres = (torch.arange(size, device=tiles.device) + 0.5).expand(batch, size)
    xs, ys = torch.where(mirror.view(-1, 1), size - centres, centres)[:, None, :], centres[:, :, None]
    axes = []
    for axis, points in enumerate((xs, ys)):
        start = corners[:, :, axis, None, None]  # B x T x 1 x 1
        inside = (points[:, None] - start) / scale.view(-1, 1, 1, 1)
        if count == 4:  # tiles 0 and 1 are above, 0 and 2 on the left
            right, below = xs >= corners[:, 3, 0, None, None], ys >= corners[:, 3, 1, None, None]
            far, across = (right, below) if axis == 0 else (below, right)
            second, other = (1, 2) if axis == 0 else (2, 1)
            line = [torch.where(far, inside[:, t + second] + size, inside[:, t]) for t in (0, other)]
            position = torch.where(across, line[1], line[0])
        else:
            position = inside[:, 0].expand(batch, size, size)
        axes.append(position * (2 / (side * size)) - 1)
    return F.grid_sample(canvas, torch.stack(axes, -1), align_corners=False).add_(GREY).div_(255)


def warp(
    tiles: Tensor, extents: Tensor, targets: Targets | None, steps: Sequence[str]
) -> tuple[Tensor, Targets | None]:
    """One image for each sample of `tiles` (B x T x S x S x 3), where T is 4 for a mosaic and else 1.

    `extents` (B x T x 2) is the width and height that each tile's photo takes up; `targets` has
    the shape B x T x M.
    """
    batch, count, size = tiles.shape[:3]
    draw = 2 * torch.rand(batch, 6, device=tiles.device) - 1
    affine = "affine" in steps
    scale = (1 + SCALE * affine * draw[:, 0]).view(batch, 1, 1)
    centre = size * (0.5 + SHIFT * affine * draw[:, None, 1:3])
    mirror = (draw[:, 3] > 0) & ("flip" in steps)
    if count == 4:  # the photos' inner corners meet at a random point
        tile = torch.arange(4, device=tiles.device)
        before = torch.stack([tile % 2 == 0, tile < 2], 1)
        corners = centre + scale * (size / 2 * draw[:, None, 4:] - extents * before)
    else:
        corners = centre - scale * extents / 2
    images = _resample(tiles, corners, scale, mirror)
    if targets is None:
        return images, None

    whole = (targets.boxes * scale[..., None] + corners.repeat(1, 1, 2)[:, :, None]).flatten(1, 2)
    boxes = whole.clamp(0, size)
    sides, whole_sides = boxes[..., 2:] - boxes[..., :2], whole[..., 2:] - whole[..., :2]
    visible = (sides >= whole_sides.clamp(max=MIN_SIDE)).all(-1)
    visible &= sides.prod(-1) > MIN_VISIBLE * whole_sides.prod(-1)
    x1, y1, x2, y2 = boxes.unbind(-1)
    boxes = torch.where(mirror.view(-1, 1, 1), torch.stack([size - x2, y1, size - x1, y2], -1), boxes)
    return images, Targets(boxes, targets.labels.flatten(1), targets.mask.flatten(1) & visible)
