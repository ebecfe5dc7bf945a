"""A detection transformer and its own loss, as a teabench detector."""

import os
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only
from torchvision.ops import box_convert

import teabench
from teabench_hf import sources

# D-FINE's check of its own shapes reads a value back from the device, and ONNX has no operator for it.
os.environ.setdefault("TRANSFORMERS_DISABLE_TORCH_CHECK", "1")


class _FrozenNorm(nn.BatchNorm2d):
    def train(self, mode: bool = True) -> Self:
        return super().train(False)


def _with_plain_norms(backbone: nn.Module, frozen: bool) -> None:
    """Transformers freezes a backbone's norms even if their weights are random, in a class that cannot be folded."""
    backbone.requires_grad_(True)
    for parent in list(backbone.modules()):
        for name, child in parent.named_children():
            if type(child).__name__.endswith("FrozenBatchNorm2d"):
                state = child.state_dict()
                norm = (_FrozenNorm if frozen else nn.BatchNorm2d)(len(state["weight"]))
                norm.load_state_dict(state, strict=False)
                setattr(parent, name, norm.requires_grad_(not frozen).train())


def _in_fp32(function: Callable[..., Any], *args: Any, **named: Any) -> Any:
    if not any(map(torch.is_autocast_enabled, ("cpu", "cuda"))):
        return function(*args, **named)
    args, named = tree_map_only(Tensor, lambda t: t.float() if t.is_floating_point() else t, (args, named))
    with torch.autocast("cuda" if torch.is_autocast_enabled("cuda") else "cpu", enabled=False):
        return function(*args, **named)


class Transformer(teabench.DenseDetector):
    """Each query is a candidate, and none is suppressed."""

    nms_iou = 1.0

    def __init__(self, folder: Path, setup: teabench.Setup, pretrained: bool) -> None:
        super().__init__()
        config = sources.config_of(folder, setup.num_classes)
        self.classes, self.queries = setup.num_classes, config.num_queries
        self.strides = tuple(getattr(config, "feat_strides", ()))
        self.normalise = teabench.Normalized(nn.Identity(), *sources.normalisation(folder, config.model_type))
        self.network = network = sources.network_of(folder, config, pretrained)
        _with_plain_norms(network.model.backbone, frozen=pretrained)
        # Boxes are fractions of the image, which bf16 would round to one part in 256.
        boxes = network.bbox_predictor if config.model_type == "detr" else network.model.decoder
        boxes.forward = partial(_in_fp32, boxes.forward)
        network.loss_function = partial(_in_fp32, network.loss_function)

    def _input(self, images: Tensor) -> Tensor:
        """Padded until the feature maps halve evenly, and have a cell for each query that is picked from them."""
        if self.strides:
            step = max(self.strides)
            sides = count(-(-max(images.shape[2:]) // step) * step, step)
            side = next(s for s in sides if sum((s // stride) ** 2 for stride in self.strides) >= self.queries)
            images = F.pad(images, (0, side - images.shape[3], 0, side - images.shape[2]))
        return self.normalise(images)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        images = self._input(images)
        outputs = self.network(pixel_values=images)
        x1, y1, x2, y2 = box_convert(outputs.pred_boxes.float(), "cxcywh", "xyxy").unbind(-1)
        height, width = images.shape[2:]
        logits = outputs.logits.float()
        has_no_object_class = logits.shape[-1] > self.classes
        scores = logits.softmax(-1)[..., :-1] if has_no_object_class else logits.sigmoid()
        return torch.stack([x1 * width, y1 * height, x2 * width, y2 * height], -1), scores

    def loss(self, images: Tensor, targets: teabench.Targets) -> Tensor:
        images = self._input(images)
        sides = targets.boxes.new_tensor([images.shape[3], images.shape[2]] * 2)
        labels = [
            {"boxes": box_convert(boxes / sides, "xyxy", "cxcywh"), "class_labels": classes}
            for boxes, classes in targets.unpadded()
        ]
        return self.network(pixel_values=images, labels=labels).loss
