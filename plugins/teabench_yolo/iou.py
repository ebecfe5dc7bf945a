"""Overlap scores between boxes. Each box loss is 1 minus one of them."""

import math
from collections.abc import Callable
from typing import Literal, get_args

import torch
from torch import Tensor

from teabench import TeabenchError

Overlap = Literal["iou", "giou", "diou", "ciou", "eiou"]
BoxLoss = Overlap | Callable[[Tensor, Tensor], Tensor]
"""A name, or a function from predicted and true boxes (each N x 4, corners in input pixels) to N losses."""
_EPS = 1e-7


def check(box_loss: object) -> None:
    """Refuse what is no box loss."""
    if not callable(box_loss) and box_loss not in get_args(Overlap):
        raise TeabenchError(
            f"There is no box_loss {box_loss!r}. Give a function, or one of {', '.join(get_args(Overlap))}."
        )


def fit(box: Tensor, truth: Tensor, stride: int, box_loss: BoxLoss) -> Tensor:
    """1 minus the loss, for boxes in cells whose first axis is centre x, centre y, width and height."""
    if isinstance(box_loss, str):
        return overlap(box, truth, box_loss)

    def corners(boxes: Tensor) -> Tensor:
        centre, size = (stride * boxes).flatten(1).split(2)
        return torch.cat([centre - size / 2, centre + size / 2]).T

    loss = box_loss(corners(box), corners(truth.expand_as(box)))
    if loss.numel() != box[0].numel():
        raise TeabenchError(f"A box_loss must return one loss for each of its N boxes, not shape {tuple(loss.shape)}.")
    return 1 - loss.reshape(box.shape[1:]).float()


def overlap(box: Tensor, truth: Tensor, kind: Overlap) -> Tensor:
    """The score of boxes whose first axis is centre x, centre y, width and height."""
    check(kind)
    (centre, size), (true_centre, true_size) = box.split(2), truth.split(2)
    low, high = centre - size / 2, centre + size / 2
    true_low, true_high = true_centre - true_size / 2, true_centre + true_size / 2
    shared = (torch.minimum(high, true_high) - torch.maximum(low, true_low)).clamp(min=0)
    hull = torch.maximum(high, true_high) - torch.minimum(low, true_low)
    intersection = shared[0] * shared[1]
    union = size[0] * size[1] + true_size[0] * true_size[1] - intersection + _EPS
    iou = intersection / union
    if kind == "iou":
        return iou
    if kind == "giou":  # Rezatofighi et al., 2019
        hull_area = hull[0] * hull[1] + _EPS
        return iou - (hull_area - union) / hull_area
    diou = iou - (centre - true_centre).square().sum(0) / (hull.square().sum(0) + _EPS)  # Zheng et al., 2020
    if kind == "diou":
        return diou
    if kind == "eiou":  # Zhang et al., 2021
        return diou - ((size - true_size).square() / (hull.square() + _EPS)).sum(0)
    angles = torch.atan(true_size[0] / (true_size[1] + _EPS)) - torch.atan(size[0] / (size[1] + _EPS))
    v = 4 / math.pi**2 * angles.square()
    return diou - (v / (1 - iou + v + _EPS)).detach() * v
