"""`ultralytics/<name or file>`: Ultralytics' YOLO detectors, trained in teabench's loop."""

import hashlib
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import teabench
from teabench import Model, Recipe, Setup

if TYPE_CHECKING:
    from torch import nn

RECIPE = Recipe(optimizer="muon", learning_rate=4e-3, weight_decay=0.05, warmup=0.05, final_rate=0.05, ema=True)
NMS_FREE = "+nms-free"
"""Ends the name of a model that predicts with its end-to-end head."""
_CITATION = "Jocher and others, Ultralytics YOLO"


def _build_named(name: str, on_coco: bool, nms_free: bool, setup: Setup) -> "nn.Module":
    from teabench_ultralytics.network import Yolo
    from teabench_ultralytics.sources import named

    return Yolo(named(name, on_coco and setup.pretrained), setup, nms_free)


def _build_from_file(path: Path, content: str, nms_free: bool, setup: Setup) -> "nn.Module":
    """`content` is a digest of the file. It is here so that a changed file is a changed model."""
    from teabench_ultralytics.network import Yolo
    from teabench_ultralytics.sources import from_file

    return Yolo(from_file(path, setup.pretrained), setup, nms_free)


def _why_not(path: Path) -> str | None:
    if not path.is_file():
        return f"{path} is not a file."
    return None if path.suffix in (".yaml", ".yml", ".pt") else f"{path} is neither a YAML config nor a .pt checkpoint."


def _of_file(name: str, path: Path, nms_free: bool) -> Model:
    content = "" if _why_not(path) else hashlib.sha256(path.read_bytes()).hexdigest()
    build = partial(_build_from_file, path, content, nms_free)
    return Model(
        name,
        "bud",
        build,
        RECIPE,
        # A title is published, so it has no folders. The digest tells one best.pt from another.
        title=f"ultralytics/{path.name}{NMS_FREE if nms_free else ''} ({content[:6]})",
        pretraining=f"weights of {path.name}" if path.suffix == ".pt" else "none",
        citation=_CITATION,
        unavailable=partial(_why_not, path),
        prepare=build,
    )


@teabench.hookimpl
def teabench_find_model(name: str) -> Model | None:
    family, _, rest = name.partition("/")
    source, nms_free = rest.removesuffix(NMS_FREE), rest.endswith(NMS_FREE)
    if family != "ultralytics" or not source:
        return None
    path, shipped = Path(source).expanduser(), source.removesuffix(".yaml")
    if (path.suffix and path.is_file()) or Path(shipped).suffix or path.name != source:
        return _of_file(name, path, nms_free)
    on_coco = shipped == source  # as in Ultralytics, yolo11n.yaml is the network without its weights
    build = partial(_build_named, shipped, on_coco, nms_free)
    pretraining = "COCO" if on_coco else "none"
    return Model(name, "bud", build, RECIPE, pretraining=pretraining, citation=_CITATION, prepare=build)
