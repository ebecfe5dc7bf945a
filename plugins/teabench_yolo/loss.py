"""Target assignment and the loss. Every shape is fixed: what is not a positive is masked, never selected."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from teabench import Targets
from teabench_yolo.head import ANCHORS, STRIDES, offsets_and_sizes
from teabench_yolo.iou import BoxLoss, fit

MAX_RATIO = 4.0
OBJECTNESS_WEIGHTS = (4.0, 1.0, 0.4)


class Losses(NamedTuple):
    box: Tensor
    objectness: Tensor
    classes: Tensor


def assign(boxes: Tensor, mask: Tensor, anchors: Tensor, width: int, height: int) -> tuple[Tensor, Tensor]:
    """The three cells that may predict each box, and for which anchors they do.

    `boxes` is (x, y, w, h) x B x M and `anchors` is A x 2, both in cells. Returns the cells as
    (column, row) x B x 1 x 3 x M, and the positives as B x A x 3 x M.
    """
    ratios = boxes[2:, :, None] / anchors.T[:, None, :, None]  # 2 x B x A x M
    matches = (torch.maximum(ratios, 1 / ratios).amax(0) < MAX_RATIO) & mask[:, None]

    def own_and_neighbour(centre: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
        own = centre.floor().clamp(0, count - 1)
        side = (centre - own - 0.5).sign()  # the nearer neighbour; 0 at the very middle of a cell
        return own, (own + side).clamp(0, count - 1), (side != 0) & (own + side >= 0) & (own + side < count)

    x, beside, has_beside = own_and_neighbour(boxes[0], width)
    y, above, has_above = own_and_neighbour(boxes[1], height)
    cells = torch.stack([torch.stack([x, beside, x], 1), torch.stack([y, y, above], 1)])
    exists = torch.stack([mask, has_beside, has_above], 1)
    return cells[:, :, None], matches[:, :, None] & exists[:, None]


def losses(raw: Sequence[Tensor], targets: Targets, anchors: Tensor, box_loss: BoxLoss) -> Losses:
    """The three terms, each summed over levels and multiplied by its gain."""
    low, high = targets.boxes.permute(2, 0, 1).split(2)
    # Padding becomes a harmless box, so that no NaN reaches the gradient from behind the mask.
    boxes = torch.where(targets.mask, torch.cat([(low + high) / 2, high - low]), 1.0).contiguous()
    num_classes = raw[0].shape[-1] - 5
    box = objectness = classes = raw[0].new_zeros(())
    for level, level_anchors, stride, weight in zip(raw, anchors, STRIDES, OBJECTNESS_WEIGHTS, strict=True):
        batch, height, width = level.shape[:3]
        truth, sizes = boxes / stride, level_anchors / stride
        cells, positive = assign(truth, targets.mask, sizes, width, height)
        anchor = torch.arange(ANCHORS, device=level.device).view(-1, 1, 1)
        places = ((cells[1] * width + cells[0]).long() * ANCHORS + anchor).flatten(1)  # B x (A 3 M)
        outputs = level.flatten(1, 3).permute(2, 0, 1)  # (5 + K) x B x (H W A)
        chosen = outputs.gather(2, places.expand(len(outputs), -1, -1)).view(-1, *positive.shape)

        offset, size = offsets_and_sizes(chosen[:4], sizes.T[:, None, :, None, None], 0)
        score = fit(torch.cat([cells + offset, size]), truth[:, :, None, None], stride, box_loss)
        count = positive.sum().clamp(min=1)
        box = box + ((1 - score) * positive).sum() / count

        # Where boxes claim the same place, the best fitting one sets the target.
        quality = (score.detach().clamp(0, 1) * positive).flatten(1)
        wanted = level.new_zeros(batch, outputs.shape[2]).scatter_reduce_(1, places, quality, "amax")
        objectness = objectness + weight * F.binary_cross_entropy_with_logits(outputs[4], wanted)

        if num_classes > 1:
            numbers = torch.arange(num_classes, device=level.device).view(-1, 1, 1, 1, 1)
            one_hot = (targets.labels[:, None, None] == numbers).float().expand_as(chosen[5:])
            errors = F.binary_cross_entropy_with_logits(chosen[5:], one_hot, reduction="none")
            classes = classes + (errors.mean(0) * positive).sum() / count
    side = raw[0].shape[1] * STRIDES[0]
    return Losses(0.05 * box, (side / 640) ** 2 * objectness, 0.5 * num_classes / 80 * classes)
