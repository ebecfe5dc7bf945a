"""A YOLOv5 detector: a backbone, a neck and the shared head and loss."""

from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor, nn

import teabench
from teabench_yolo import backbones, iou
from teabench_yolo.anchors import fit_anchors
from teabench_yolo.attention import CoordinateAttention
from teabench_yolo.head import Head
from teabench_yolo.loss import losses
from teabench_yolo.necks import PAN, BiFPN

Maker = Callable[..., Any]
BACKBONES: dict[str, Maker] = {"csp": backbones.csp, "ghost": backbones.ghost, "shuffle": backbones.shuffle}
ATTENTIONS: dict[str, Maker] = {"none": nn.Identity, "coordinate": CoordinateAttention}
NECKS: dict[str, Maker] = {"pan": PAN, "bifpn": BiFPN}
WIDTHS, LITE_WIDTHS = (128, 256, 512), (64, 128, 256)


def _maker(option: str, given: str | Maker, named: Mapping[str, Maker]) -> Maker:
    if isinstance(given, nn.Module):
        raise teabench.TeabenchError(f"Give the {option}'s class, not an instance, which all runs would share.")
    if callable(given):
        return given
    if given not in named:
        raise teabench.TeabenchError(
            f"There is no {option} {given!r}. Give a class or a function, or one of {', '.join(named)}."
        )
    return named[given]


class Yolo(teabench.DenseDetector):
    """Each part is a name, or a class or function of your own.

    `backbone(setup, attention)` makes a module from images to maps at strides 8, 16 and 32, whose `widths` are their
    channels. `attention(channels)` makes a block for the last of those maps. `neck(inputs, widths)` makes a module
    from three maps with the channels `inputs` to three with `widths`. `box_loss` is an `iou.BoxLoss`. `lite` halves
    the neck's widths, and makes "shuffle" the default backbone in place of "csp".
    """

    def __init__(
        self,
        setup: teabench.Setup,
        *,
        backbone: str | Maker | None = None,
        attention: str | Maker | None = None,
        neck: str | Maker = "pan",
        box_loss: iou.BoxLoss = "ciou",
        lite: bool = False,
    ) -> None:
        super().__init__()
        iou.check(box_loss)
        default_backbone, widths = ("shuffle", LITE_WIDTHS) if lite else ("csp", WIDTHS)
        make_backbone = _maker("backbone", backbone or default_backbone, BACKBONES)
        self.backbone = make_backbone(setup, _maker("attention", attention or "none", ATTENTIONS))
        self.neck = _maker("neck", neck, NECKS)(self.backbone.widths, widths)
        self.head = Head(widths, setup.num_classes, fit_anchors(setup.box_sizes))
        self.box_loss = box_loss

    def raw(self, images: Tensor) -> list[Tensor]:
        return self.head(self.neck(*self.backbone(images)))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.head.decode(self.raw(images))

    def loss(self, images: Tensor, targets: teabench.Targets) -> Tensor:
        terms = losses(self.raw(images), targets, self.head.anchors, self.box_loss)
        return (terms.box + terms.objectness + terms.classes) * len(images)
