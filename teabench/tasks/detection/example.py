"""A tiny detector, for trying a device."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from teabench.interface.networks import DenseDetector, Targets


class ExampleDetector(DenseDetector):
    """Each cell of a feature map says which class covers its centre, and how far off that box's four sides are."""

    def __init__(self, features: nn.Module, width: int, num_classes: int) -> None:
        super().__init__()
        self.features, self.head = features, nn.Conv2d(width, 4 + num_classes, 1)

    def _cells(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The N x 2 centres, the B x N x 4 boxes and the B x N x K logits."""
        maps, size = self.head(self.features(images)).float(), images.shape[-1]
        steps = (torch.arange(maps.shape[-1], device=images.device) + 0.5) * size / maps.shape[-1]
        centres = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2).flatten(0, 1)
        cells = maps.flatten(2).transpose(1, 2)
        reach = cells[..., :4].sigmoid() * size / 2
        return centres, torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], 2), cells[..., 4:]

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        _, boxes, logits = self._cells(images)
        return boxes, logits.sigmoid()

    def loss(self, images: Tensor, targets: Targets) -> Tensor:
        centres, boxes, logits = self._cells(images)
        true, points = targets.boxes[:, None], centres[:, None]
        covers = ((true[..., :2] < points) & (points < true[..., 2:])).all(3) & targets.mask[:, None]  # B x N x M
        has_class = targets.labels[..., None] == torch.arange(logits.shape[2], device=images.device)  # B x M x K
        wanted = (covers[..., None] & has_class[:, None]).any(2)
        errors = (boxes[:, :, None] - true).abs().mean(3) / images.shape[-1]
        return F.binary_cross_entropy_with_logits(logits, wanted.float()) + (errors * covers).mean()
