"""GhostNet-YOLOv5 (Cao et al., 2022), the steps that lead to it, YOLOv5s, YOLOv5-Lite, and a YOLO on any timm model."""

from functools import partial
from importlib.util import find_spec
from inspect import signature
from typing import TYPE_CHECKING, Any

import teabench
from teabench import Model, Recipe, Setup, Step
from teabench_yolo.reported import CITATION, PAPER

if TYPE_CHECKING:
    from torch import nn

RECIPE = Recipe(optimizer="muon", learning_rate=4e-3, weight_decay=0.05, warmup=0.05, final_rate=0.05, ema=True)
_WITHOUT_ULTRALYTICS = (
    "Ultralytics' models are a separate plugin, under the AGPL. In a clone of teabench, run: "
    "pip install ./plugins/teabench-ultralytics"
)


def build(setup: Setup, **parts: Any) -> "nn.Module":
    """A YOLO from any of the parts that `network.Yolo` takes, such as `box_loss="giou"`."""
    from teabench_yolo.network import Yolo

    known = list(signature(Yolo).parameters)[1:]
    if unknown := sorted(parts.keys() - known):
        raise teabench.TeabenchError(f"A YOLO has no option '{unknown[0]}'. It takes {', '.join(known)}.")
    return Yolo(setup, **parts)


def _model(name: str, title: str, citation: str, **parts: Any) -> Model:
    return Model(name, "bud", partial(build, **parts), RECIPE, title, pretraining="none", citation=citation)


_LITE = _model("yolov5-lite", "YOLOv5-Lite", "ppogg, v5Lite-s", lite=True)
_YOLOV5S = _model("yolov5s", "YOLOv5s", "Ultralytics, YOLOv5 v7.0, 2022")
_STEPS = [
    Step("Ghost", {"backbone": "ghost"}, citation=CITATION),
    Step("CA", {"attention": "coordinate"}),
    Step("BiFPN", {"neck": "bifpn"}),
    Step("EIoU", {"box_loss": "eiou"}, name="ghostnet-yolov5", title="GhostNet-YOLOv5"),
]
MODELS = {model.name: model for model in (_LITE, _YOLOV5S, *teabench.ablation("GhostNet-YOLOv5", _YOLOV5S, _STEPS))}
"""The bundled YOLOs by name. Each can be the base of a further ablation."""


def _timm_backbone(name: str, setup: Setup, attention: Any = None) -> "nn.Module":
    from teabench_yolo.pretrained import TimmBackbone

    return TimmBackbone(name, setup, attention)


def on_timm(name: str) -> Model:
    """`yolo/<name>`: the YOLO head and a narrow PAN on a timm model's features."""
    backbone = partial(_timm_backbone, name)
    return Model(
        f"yolo/{name}",
        "bud",
        partial(build, backbone=backbone, lite=True),
        RECIPE,
        pretraining=f"timm {name.partition('.')[2] or 'default'} weights",
        prepare=backbone,
    )


@teabench.hookimpl
def teabench_models() -> list[Model]:
    return list(MODELS.values())


@teabench.hookimpl
def teabench_find_model(name: str) -> Model | None:
    family, _, backbone = name.partition("/")
    if family == "ultralytics" and not find_spec("teabench_ultralytics"):
        return Model(name, "bud", build, unavailable=lambda: _WITHOUT_ULTRALYTICS)
    return on_timm(backbone) if family == "yolo" and backbone else None


@teabench.hookimpl
def teabench_papers() -> list[teabench.Paper]:
    return [PAPER]
