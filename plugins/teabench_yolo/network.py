"""A YOLOv5 detector: a backbone, a neck and the shared head and loss."""

from torch import Tensor

import teabench
from teabench_yolo import backbones
from teabench_yolo.anchors import fit_anchors
from teabench_yolo.head import Head
from teabench_yolo.iou import Overlap
from teabench_yolo.loss import losses
from teabench_yolo.necks import PAN, BiFPN


class Yolo(teabench.DenseDetector):
    def __init__(
        self,
        setup: teabench.Setup,
        *,
        lite: bool = False,
        ghost: bool = False,
        attention: bool = False,
        bifpn: bool = False,
        box_loss: Overlap = "ciou",
    ) -> None:
        super().__init__()
        self.backbone = backbones.shuffle() if lite else backbones.csp(ghost, attention)
        widths = self.backbone.widths
        self.neck = BiFPN(widths) if bifpn else PAN(widths, (64, 128, 256) if lite else widths)
        self.head = Head(self.neck.widths, setup.num_classes, fit_anchors(setup.box_sizes))
        self.box_loss = box_loss

    def raw(self, images: Tensor) -> list[Tensor]:
        return self.head(self.neck(*self.backbone(images)))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.head.decode(self.raw(images))

    def loss(self, images: Tensor, targets: teabench.Targets) -> Tensor:
        terms = losses(self.raw(images), targets, self.head.anchors, self.box_loss)
        return (terms.box + terms.objectness + terms.classes) * len(images)
