"""GhostNet-YOLOv5 (Cao et al., 2022), the steps that lead to it, YOLOv5s and YOLOv5-Lite."""

from functools import partial
from typing import TYPE_CHECKING, Any

import teabench
from teabench import Model, Recipe, Setup
from teabench_yolo.reported import CITATION, PAPER

if TYPE_CHECKING:
    from torch import nn

RECIPE = Recipe(learning_rate=2e-3, weight_decay=0.05, warmup=0.05, final_rate=0.05, ema=True)
_STEPS: list[tuple[str, str, str, dict[str, Any]]] = [
    ("yolov5s-ghost", "YOLOv5s + Ghost", "Ghost", {"ghost": True}),
    ("yolov5s-ghost-ca", "YOLOv5s + Ghost + CA", "CA", {"attention": True}),
    ("yolov5s-ghost-ca-bifpn", "YOLOv5s + Ghost + CA + BiFPN", "BiFPN", {"bifpn": True}),
    ("ghostnet-yolov5", "GhostNet-YOLOv5", "EIoU", {"box_loss": "eiou"}),
]


def build(setup: Setup, **options: Any) -> "nn.Module":
    """Any combination of the options of `network.Yolo`, such as `box_loss="giou"`."""
    from teabench_yolo.network import Yolo

    return Yolo(setup, **options)


@teabench.hookimpl
def teabench_models() -> list[Model]:
    models = [
        Model("yolov5-lite", "bud", partial(build, lite=True), RECIPE, "YOLOv5-Lite", citation="ppogg, v5Lite-s"),
        Model("yolov5s", "bud", build, RECIPE, "YOLOv5s", citation="Ultralytics, YOLOv5 v7.0, 2022"),
    ]
    options: dict[str, Any] = {}
    for name, title, module, added in _STEPS:
        options, last = options | added, models[-1]
        step = Model(
            name,
            "bud",
            partial(build, **options),
            RECIPE,
            title,
            citation=CITATION,
            extends=last.name,
            modules=(*last.modules, module),
            role="proposed" if name == _STEPS[-1][0] else "ablation",
        )
        models.append(step)
    return models


@teabench.hookimpl
def teabench_papers() -> list[teabench.Paper]:
    return [PAPER]
