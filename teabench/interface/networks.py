"""Base classes and records for the networks that plugins build."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Normalized(nn.Module):
    """A network behind its input normalisation (ImageNet's by default), so that the two travel together."""

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        network: nn.Module,
        mean: Sequence[float] = (0.485, 0.456, 0.406),
        std: Sequence[float] = (0.229, 0.224, 0.225),
    ) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("mean", torch.tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(1, 3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return self.network((images - self.mean) / self.std)


class Classifier(nn.Module):
    """A classifier with a loss of its own. Any other module from images to logits is trained with cross-entropy."""

    def loss(self, images: Tensor, labels: Tensor) -> Tensor:
        """One value for a batch of images (RGB, 0 to 1) and their class numbers."""
        return nn.functional.cross_entropy(self(images).float(), labels)


class Targets(NamedTuple):
    """A batch's true boxes, padded to one length so that shapes never change between steps."""

    boxes: Tensor
    """B x M x 4: x1, y1, x2, y2 in input pixels."""
    labels: Tensor
    """B x M, counted from 0."""
    mask: Tensor
    """B x M: False for padding."""

    def unpadded(self) -> list[tuple[Tensor, Tensor]]:
        """Each image's boxes and labels, for frameworks that take lists."""
        return [(boxes[mask], labels[mask]) for boxes, labels, mask in zip(*self, strict=True)]


class Detections(NamedTuple):
    """One image's detections: N x 4 boxes in input pixels, N scores, N labels counted from 0."""

    boxes: Tensor
    scores: Tensor
    labels: Tensor


class Limits(NamedTuple):
    """What the harness asks every detector to keep."""

    min_score: float = 0.001
    max_detections: int = 300


class Detector(nn.Module):
    """A detector supplies a loss and its decoded, suppressed detections. Images are RGB from 0 to 1."""

    def loss(self, images: Tensor, targets: Targets) -> Tensor:
        raise NotImplementedError("a Detector needs a method loss(images, targets)")

    def predict(self, images: Tensor, limits: Limits) -> list[Detections]:
        raise NotImplementedError("a Detector needs a method predict(images, limits)")


_MOST_ON_HOST = 300
"""With more candidates than this, an image is suppressed on its device, since the work grows with their square."""


def _filter_then_rank(boxes: Tensor, scores: Tensor, min_score: float, most: int) -> Iterator[Detections]:
    """Each image's best candidates. On a CPU, a top-k over the few that reach `min_score` is the least work."""
    for own_boxes, own_scores in zip(boxes, scores, strict=True):
        candidates, labels = (own_scores >= min_score).nonzero(as_tuple=True)
        best_scores, best = own_scores[candidates, labels].float().topk(min(len(labels), most))
        yield Detections(own_boxes[candidates[best]].float(), best_scores, labels[best])


def _rank_then_filter(boxes: Tensor, scores: Tensor, min_score: float, most: int) -> Iterator[Detections]:
    """The same, on the host. Filtering would wait for a GPU, so the batch gets one top-k and one copy first."""
    classes, flat = scores.shape[2], scores.flatten(1)
    best_scores, best = flat.topk(min(flat.shape[1], most))
    best_boxes = boxes.take_along_dim((best // classes)[..., None], 1)
    table = torch.cat([best_boxes.float(), best_scores.float()[..., None], (best % classes)[..., None]], 2).cpu()
    for rows in table:
        kept = rows[rows[:, 4] >= min_score]
        yield Detections(kept[:, :4], kept[:, 4], kept[:, 5].long())


class DenseDetector(Detector):
    """A detector whose `forward` gives fixed candidates: B x N x 4 boxes and B x N x K scores.

    Suppression comes with the class. Such a detector can be exported and captured in a CUDA graph.
    """

    nms_iou = 0.5
    max_candidates = 3000

    def predict(self, images: Tensor, limits: Limits) -> list[Detections]:
        """Each image's detections after suppression within each class, on the host."""
        from torchvision.ops import batched_nms

        shortlist = _filter_then_rank if images.device.type == "cpu" else _rank_then_filter
        most = max(self.max_candidates, 10 * limits.max_detections)
        boxes, scores = self(images)
        detections = []
        for found in shortlist(boxes, scores, limits.min_score, most):
            place = images.device if images.is_cuda and len(found.scores) > _MOST_ON_HOST else "cpu"
            kept = batched_nms(*(tensor.to(place) for tensor in found), self.nms_iou)[: limits.max_detections].cpu()
            detections.append(Detections(*(tensor[kept] for tensor in found)))
        return detections
