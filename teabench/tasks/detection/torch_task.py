"""Running a detector."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from teabench.data.records import Box, Record
from teabench.errors import TeabenchError
from teabench.interface.networks import DenseDetector, Detections, Detector, Limits, Targets
from teabench.tasks.detection import windows
from teabench.tasks.detection.example import ExampleDetector
from teabench.tasks.detection.matching import Found, overlaps
from teabench.tasks.task import Prediction
from teabench.tasks.torch_task import (
    EXAMPLE_WIDTH,
    NOT_FINITE,
    SCORE_TOLERANCE,
    NotFiniteError,
    Placement,
    TorchTask,
    example_features,
    one_value,
)

if TYPE_CHECKING:
    import onnx

BOX_TOLERANCE = 0.7
"""Two forms of a model agree on a detection whose boxes have this IoU."""
MIN_SIDE, MIN_VISIBLE = 2.0, 0.1
"""A box that an augmentation cuts is kept if this many pixels of each side, and this share of its area, remain."""


def _in_one_copy(detections: Sequence[Detections]) -> list[Detections]:
    """A batch's detections on the host. Each copy waits for the device."""
    boxes, scores, labels = (torch.cat(tensors).float() for tensors in zip(*detections, strict=True))
    table = torch.column_stack([boxes, scores, labels]).cpu()
    counts = [len(scores) for _, scores, _ in detections]
    return [Detections(rows[:, :4], rows[:, 4], rows[:, 5].long()) for rows in table.split(counts)]


def _within(whole: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Boxes cut to a square of this size, and whether enough of each is left to train on."""
    boxes = whole.clamp(0, size)
    sides, whole_sides = boxes[..., 2:] - boxes[..., :2], whole[..., 2:] - whole[..., :2]
    visible = (sides >= whole_sides.clamp(max=MIN_SIDE)).all(-1)
    return boxes, visible & (sides.prod(-1) > MIN_VISIBLE * whole_sides.prod(-1))


class TorchDetection(TorchTask):
    outputs = ("boxes", "scores")

    def check(self, network: object) -> None:
        if not isinstance(network, Detector):
            raise TeabenchError(f"build() must return a teabench.Detector, not a {type(network).__name__}.")

    def _boxes(self, record: Record) -> np.ndarray:
        """Its objects in the fitted photo's pixels."""
        corners = np.array([box[:4] for box in record.objects]).reshape(-1, 4)
        return corners * self.resize.scale(record.width, record.height)

    def box_sizes(self, records: Sequence[Record]) -> tuple[tuple[float, float], ...]:
        return tuple((x2 - x1, y2 - y1) for record in records for x1, y1, x2, y2 in self._boxes(record).tolist())

    def targets(self, records: Sequence[Record]) -> tuple[Tensor, ...]:
        shape = len(records), max(1, *(len(record.objects) for record in records))
        boxes, labels, mask = np.zeros((*shape, 4), np.float32), np.zeros(shape, np.int64), np.zeros(shape, bool)
        for row, record in enumerate(records):
            if objects := record.objects:
                boxes[row, : len(objects)] = self._boxes(record)
                labels[row, : len(objects)] = [self.classes.index(box.label) for box in objects]
                mask[row, : len(objects)] = True
        return tuple(map(torch.from_numpy, (boxes, labels, mask)))

    def cutter(self, records: Sequence[Record]) -> Callable[[Sequence[Tensor], Tensor], Sequence[Tensor]]:
        """Every window gets as many places as the most crowded can need, which is far fewer than its photo has."""
        size = self.resize.size
        if not self.resize.tile:
            return super().cutter(records)
        most = max(1, *(windows.most_in_window(self._boxes(record), size) for record in records))

        def cut(targets: Sequence[Tensor], corners: Tensor) -> Targets:
            given = Targets(*targets)
            boxes, visible = _within(given.boxes - corners.repeat(1, 1, 2)[:, :, None], size)
            mask, places = (given.mask & visible).byte().sort(dim=2, descending=True, stable=True)
            places = places[..., :most]
            labels = given.labels.take_along_dim(places, 2)
            return Targets(boxes.take_along_dim(places[..., None], 2), labels, mask[..., :most].bool())

        return cut

    def placed(self, targets: Sequence[Tensor], placement: Placement) -> Sequence[Tensor]:
        given, size = Targets(*targets), self.resize.size
        shift = placement.corners.repeat(1, 1, 2)[:, :, None]
        boxes, visible = _within((given.boxes * placement.scale[..., None] + shift).flatten(1, 2), size)
        mirrored, transposed = placement.turns[:, None, :2].repeat(1, 1, 2), placement.turns[:, None, 2:]
        boxes = torch.where(mirrored, size - boxes.roll(2, 2), boxes)
        boxes = torch.where(transposed, boxes.unflatten(2, (2, 2)).flip(3).flatten(2), boxes)
        return Targets(boxes, given.labels.flatten(1), given.mask.flatten(1) & visible)

    def loss(self, network: Any, images: Tensor, *targets: Tensor) -> Tensor:
        return one_value(network.loss(images, Targets(*targets)))

    def predict(self, network: Any, images: Tensor, limits: Limits) -> list[Prediction]:
        detections = network.predict(images, limits)
        if len(detections) != len(images):
            raise TeabenchError("A detector's predict() must return one teabench.Detections for each image.")
        if any(boxes.shape != (len(scores), 4) or labels.shape != scores.shape for boxes, scores, labels in detections):
            raise TeabenchError("Detections must hold N x 4 boxes, N scores and N labels, in that order.")
        if not any(tensor.is_cpu for image in detections for tensor in image):
            detections = _in_one_copy(detections)
        return [self._found(boxes, scores, labels, limits) for boxes, scores, labels in detections]

    def _found(self, boxes: Tensor, scores: Tensor, labels: Tensor, limits: Limits) -> Found:
        found = Found(boxes.cpu().double().numpy(), scores.cpu().double().numpy(), labels.cpu().numpy())
        if not (np.isfinite(found.boxes).all() and np.isfinite(found.scores).all()):
            raise NotFiniteError(NOT_FINITE)
        if ((found.labels < 0) | (found.labels >= len(self.classes))).any():
            raise TeabenchError(f"Detection labels must lie between 0 and {len(self.classes) - 1}.")
        order = np.argsort(-found.scores, kind="stable")[: limits.max_detections]
        kept = order[found.scores[order] >= limits.min_score]
        return Found(found.boxes[kept], found.scores[kept], found.labels[kept].astype(int))

    def merged(self, parts: Sequence[Prediction], corners: np.ndarray, limits: Limits) -> Prediction:
        """A photo with several times the area of any in training may have as many times the detections."""
        resize, area = self.resize, corners[:, 2:].max(0).prod()
        times = math.ceil(area / resize.content(resize.largest, resize.largest)[0] ** 2) if resize.largest else 1
        return windows.merged(parts, corners, times * limits.max_detections)

    def in_photo(self, prediction: Prediction, width: int, height: int) -> Prediction:
        # Rounded here, once, so that the written predictions give exactly the stored scores.
        boxes = (prediction.boxes / self.resize.scale(width, height)).clip(0, [width, height] * 2).round(2)
        inside = (boxes[:, 2:] > boxes[:, :2]).all(1)
        return Found(boxes[inside], prediction.scores[inside].round(5), prediction.labels[inside])

    def agreement(self, first: Sequence[Prediction], second: Sequence[Prediction], threshold: float) -> float | None:
        """Each form's confident detections, and its best in each image, need a twin among all of the other's."""
        twinned: list[bool] = []
        for a, b in [*zip(first, second, strict=True), *zip(second, first, strict=True)]:
            twins = (overlaps(a.boxes, b.boxes) >= BOX_TOLERANCE) & (a.labels[:, None] == b.labels)
            twins &= np.abs(a.scores[:, None] - b.scores) <= SCORE_TOLERANCE
            twinned += twins.any(1)[a.scores >= min(threshold, a.scores.max(initial=0))].tolist()
        return float(np.mean(twinned)) if twinned else None

    def has_static_forward(self, network: nn.Module) -> bool:
        return isinstance(network, DenseDetector)

    def usage(self, network: Any, limits: Limits) -> dict[str, Any]:
        return {
            "threshold": limits.min_score,
            "nms_iou": network.nms_iou,
            "postprocessing": "boxes are x1, y1, x2, y2 in input pixels. Keep scores of at least `threshold`, "
            "then suppress within each class at `nms_iou`.",
        }

    def example_network(self) -> nn.Module:
        return ExampleDetector(example_features(), EXAMPLE_WIDTH, len(self.classes))

    def suppression(self, network: Any, limits: Limits) -> "onnx.ModelProto":
        from teabench.tasks.detection.onnx_nms import nms_graph

        if type(network).predict is not DenseDetector.predict:
            raise TeabenchError("This model has a predict() of its own, which --nms cannot put in the graph.")
        return nms_graph(network.nms_iou, limits)

    def example_labels(self, record: Record, label: str, box: Sequence[float]) -> list[Record]:
        x1, y1, x2, y2 = box
        return [replace(record, boxes=(Box(x1, y1, x2, y2, label),)), record]  # and as background
