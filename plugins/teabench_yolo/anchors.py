"""Anchor sizes: COCO's, or nine fitted to the training boxes."""

from collections.abc import Sequence

import torch
from torch import Tensor

COCO = (
    ((10, 13), (16, 30), (33, 23)),
    ((30, 61), (62, 45), (59, 119)),
    ((116, 90), (156, 198), (373, 326)),
)
_SAMPLES, _ROUNDS = 8192, 30


def fit_anchors(sizes: Sequence[tuple[float, float]]) -> Tensor:
    """3 levels x 3 anchors x (width, height), smallest first. The same for every seed.

    This is k-means on logarithms, since an anchor matches a box by the ratio of their sides.
    """
    if not sizes:
        return torch.tensor(COCO, dtype=torch.float32)
    generator = torch.Generator().manual_seed(0)
    points = torch.tensor(sizes, dtype=torch.float32)[torch.randint(len(sizes), (_SAMPLES,), generator=generator)]
    points *= 0.5 + torch.rand(_SAMPLES, 1, generator=generator)  # as the augmentation will scale them
    points = points.clamp(min=2).log()
    centres = points[points.sum(1).argsort()][_SAMPLES // 18 :: _SAMPLES // 9].clone()
    for _ in range(_ROUNDS):
        nearest = (points[:, None] - centres).square().sum(2).argmin(1)
        for cluster in nearest.unique():
            centres[cluster] = points[nearest == cluster].mean(0)
    return centres[centres.sum(1).argsort()].exp().view(3, 3, 2)
