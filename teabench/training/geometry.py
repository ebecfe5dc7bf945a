"""Mosaic, scaling, shifting, mirroring and turning of a whole batch in one resampling."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from teabench.backend.devices import to_input
from teabench.data.images import GREY
from teabench.tasks.torch_task import Placement

SCALE, SHIFT = 0.5, 0.1
"""The largest change of scale, and the largest shift as a share of the image."""


def _turns(draw: Tensor, steps: Sequence[str]) -> Tensor:
    """`Placement.turns`, from B x 4 coins. A quarter turn is a transposition with one mirroring, a half turn two."""
    flip, vertical, half, quarter = (
        draw[:, number] & (step in steps) for number, step in enumerate(("flip", "vertical-flip", "turn", "turn"))
    )
    return torch.stack([flip ^ half ^ quarter, vertical ^ half, quarter], 1)


def _turned(images: Tensor, turns: Tensor, steps: Sequence[str]) -> Tensor:
    """B x S x S x C values, moved as `turns` says. A move that the steps rule out costs nothing."""
    across, down, diagonal = turns.T[..., None, None, None]
    if "flip" in steps or "turn" in steps:
        images = torch.where(across, images.flip(2), images)
    if "vertical-flip" in steps or "turn" in steps:
        images = torch.where(down, images.flip(1), images)
    return torch.where(diagonal, images.transpose(1, 2), images) if "turn" in steps else images


def _resample(tiles: Tensor, placement: Placement, steps: Sequence[str]) -> Tensor:
    """Draw each sample's tiles (B x T x S x S x 3, bytes) where the placement puts them.

    The tiles are laid side by side on one canvas. For each output pixel, its position inside every tile is
    worked out along each axis; the point where a mosaic's four tiles meet decides which tile it shows. One
    bilinear sampling of the canvas at those positions then does the whole batch.
    """
    batch, count, size = tiles.shape[:3]
    (scale, corners, turns), side = placement, 2 if count == 4 else 1
    # Side by side on a canvas, with grey as 0 so that everything off the canvas comes out grey.
    canvas = tiles.view(batch, side, side, size, size, 3).transpose(2, 3).reshape(batch, side * size, -1, 3)
    canvas = canvas.permute(0, 3, 1, 2).float().sub_(GREY)

    centres = (torch.arange(size, device=tiles.device) + 0.5).expand(batch, size)
    xs, ys = centres[:, None, :], centres[:, :, None]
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
    grid = _turned(torch.stack(axes, -1), turns, steps)
    return F.grid_sample(canvas, grid, align_corners=False).add_(GREY).div_(255)


def warp(
    tiles: Tensor, extents: Tensor, steps: Sequence[str], generator: torch.Generator | None = None
) -> tuple[Tensor, Placement]:
    """One image for each sample of `tiles` (B x T x S x S x 3), where T is 4 for a mosaic and else 1.

    `extents` (B x T x 2) is the width and height that each tile's photo takes up.
    """
    batch, count, size = tiles.shape[:3]
    draw = 2 * torch.rand(batch, 9, device=tiles.device, generator=generator) - 1
    most_scale, most_shift = (SCALE, SHIFT) if "affine" in steps else (0.0, 0.0)
    scale = (1 + most_scale * draw[:, 0]).view(batch, 1, 1)
    centre = size * (0.5 + most_shift * draw[:, None, 1:3])
    turns = _turns(draw[:, 5:] > 0, steps)
    if count == 4:  # the photos' inner corners meet at a random point
        tile = torch.arange(4, device=tiles.device)
        before = torch.stack([tile % 2 == 0, tile < 2], 1)
        corners = centre + scale * (size / 2 * draw[:, None, 3:5] - extents * before)
    elif "affine" in steps:
        corners = centre - scale * extents / 2
    else:  # nothing moves, so there is nothing to resample
        return to_input(_turned(tiles[:, 0], turns, steps)), Placement(scale, torch.zeros_like(extents), turns)
    placement = Placement(scale, corners, turns)
    return _resample(tiles, placement, steps), placement
