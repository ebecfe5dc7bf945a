"""Ultralytics' network and loss, as a teabench detector."""

import copy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import box_convert

import teabench
from teabench_ultralytics.library import DEFAULT_CFG, Detect, DetectionModel, v10Detect
from teabench_ultralytics.sources import Source


def _network(source: Source, classes: int) -> DetectionModel:
    try:
        network = DetectionModel(copy.deepcopy(source.config), nc=classes, verbose=False)
    except Exception as error:
        raise teabench.TeabenchError(
            f"Ultralytics cannot build a detector from {source.name}: {type(error).__name__}: {error}"
        ) from error
    if type(head := network.model[-1]) not in (Detect, v10Detect):
        raise teabench.TeabenchError(
            f"{source.name} ends in a {type(head).__name__} head. Only YOLO detectors are supported."
        )
    network.args = DEFAULT_CFG  # the weights of the loss's terms
    return network


def _in_fp32(outputs: dict[str, Any]) -> dict[str, Any]:
    """A head's outputs for the loss, which takes only shapes and the type of its grid from the feature maps."""
    shapes = [level[:0].detach().float() for level in outputs["feats"]]
    return {"boxes": outputs["boxes"].float(), "scores": outputs["scores"].float(), "feats": shapes}


class Yolo(teabench.DenseDetector):
    """A network with two heads keeps its end-to-end one only if it is `nms_free`. That head's gradient never reaches
    the other layers, so they learn the same without it."""

    def __init__(self, source: Source, setup: teabench.Setup, nms_free: bool = False) -> None:
        super().__init__()
        self.source, self.nms_free = Source(source.name, source.config), nms_free
        self.network = _network(source, setup.num_classes)
        self.strides = [int(stride) for stride in self.head.stride]
        has_two_heads = hasattr(self.head, "one2one_cv2")
        if nms_free and not has_two_heads:
            raise teabench.TeabenchError(f"{source.name} has no end-to-end head, as YOLO26 and YOLOv10 have.")
        if source.trained is not None:
            self._start_from(source.trained)
        if nms_free:
            self.nms_iou = 1.0
        elif has_two_heads:
            del self.head.one2one_cv2, self.head.one2one_cv3

    @property
    def head(self) -> Any:
        return self.network.model[-1]

    def _start_from(self, trained: DetectionModel) -> None:
        """Ultralytics skips any tensor that does not fit, which would pass random weights off as pretrained."""
        self.network.load(trained, verbose=False)
        given = {name: tensor.shape for name, tensor in trained.named_parameters()}
        for name, tensor in self.network.named_parameters():
            if "cv3." not in name and given.get(name) != tensor.shape:  # class branches may differ
                raise teabench.TeabenchError(f"The weights do not fit {self.source.name}, as at {name}.")

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *args: Any) -> None:
        """Pretrained weights bring the width of their class branch, so weights trained from them may need another."""
        last = self.head.cv3[0][-1]
        name = next(name for name, layer in self.named_modules() if layer is last)
        if (weight := state.get(f"{prefix}{name}.weight")) is not None and weight.shape[1] != last.in_channels:
            self.network.load(_network(self.source, classes=weight.shape[1]), verbose=False)
        super()._load_from_state_dict(state, prefix, *args)

    def _padded(self, images: Tensor) -> Tensor:
        below, right = (-side % max(self.strides) for side in images.shape[2:])
        return F.pad(images, (0, right, 0, below)) if below or right else images

    def _levels(self, images: Tensor) -> list[Tensor]:
        """The head's inputs. Each layer names its own by their places among the earlier outputs."""
        outputs: list[Any] = []

        def inputs(layer: Any) -> Any:
            return outputs[layer.f] if isinstance(layer.f, int) else [outputs[place] for place in layer.f]

        for layer in self.network.model[:-1]:
            outputs.append(layer(inputs(layer) if outputs else images))
            if layer.i and layer.i - 1 not in self.network.save:
                outputs[-2] = None
        return inputs(self.head)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Boxes are decoded in fp32: bf16 would round a corner beyond 256 px to 2 px."""
        levels = self._levels(self._padded(images))
        outputs = self.head.forward_head(levels, **(self.head.one2one if self.nms_free else self.head.one2many))
        distances = outputs["boxes"].float()
        if (bins := self.head.reg_max) > 1:
            shares = distances.unflatten(1, (4, bins)).softmax(2)
            distances = (shares * torch.arange(bins, device=images.device)[:, None]).sum(2)
        boxes, counts = [], [level.shape[2] * level.shape[3] for level in levels]
        for level, stride, own in zip(levels, self.strides, distances.split(counts, 2), strict=True):
            rows, columns = (torch.arange(side, device=images.device) + 0.5 for side in level.shape[2:])
            centres = torch.stack(torch.meshgrid(columns, rows, indexing="xy")).flatten(1)
            boxes.append(stride * torch.cat([centres - own[:, :2], centres + own[:, 2:]], 1))
        return torch.cat(boxes, 2).mT, outputs["scores"].float().sigmoid().mT

    def loss(self, images: Tensor, targets: teabench.Targets) -> Tensor:
        images = self._padded(images)
        outputs = self.network(images)
        outputs = {head: _in_fp32(own) for head, own in outputs.items()} if self.nms_free else _in_fp32(outputs)
        numbers, places = targets.mask.nonzero(as_tuple=True)
        boxes = box_convert(targets.boxes[numbers, places], "xyxy", "cxcywh")
        sides = boxes.new_tensor([images.shape[3], images.shape[2]] * 2)
        batch = {"batch_idx": numbers, "cls": targets.labels[numbers, places], "bboxes": boxes / sides}
        with torch.autocast(images.device.type, enabled=False):
            terms, _ = self.network.init_criterion()(outputs, batch)
        return terms.sum()
