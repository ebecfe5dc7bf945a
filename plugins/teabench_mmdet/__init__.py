"""Faster R-CNN with a ResNet-50 FPN, through mmdet."""

from functools import partial
from importlib.metadata import distributions
from importlib.util import find_spec
from typing import TYPE_CHECKING

import teabench

if TYPE_CHECKING:
    from torch import nn

BACKBONE = "resnet50.tv_in1k"


def _unavailable() -> str | None:
    if not all(find_spec(package) for package in ("mmdet", "mmengine", "mmcv")):
        return 'mmdet is not installed. In a clone of teabench, run: pip install ".[mmdet]"'
    for package in (*distributions(name="mmcv"), *distributions(name="mmcv-lite")):
        if not package.version.startswith(("2.0.", "2.1.")):
            return f"mmdet 3.3 refuses {package.name} {package.version}. Run: pip install mmcv-lite==2.1.0"
    try:
        import cv2  # noqa: F401
    except ImportError as error:
        return (
            f"OpenCV, which mmengine needs, does not load ({error}). Run `apt-get install libgl1 libglib2.0-0`, "
            "or `pip install --force-reinstall --no-deps opencv-python-headless`."
        )
    return None


def _build(setup: teabench.Setup) -> "nn.Module":
    from teabench_mmdet.faster_rcnn import FasterRcnn

    return FasterRcnn(setup, BACKBONE)


@teabench.hookimpl
def teabench_models() -> list[teabench.Model]:
    return [
        teabench.Model(
            "faster-rcnn",
            "bud",
            _build,
            teabench.Recipe(learning_rate=2e-4, weight_decay=0.05, final_rate=0.05),
            "Faster R-CNN",
            pretraining="ImageNet-1k",
            citation="Ren et al., 2015; MMDetection 3.3",
            unavailable=_unavailable,
            prepare=partial(teabench.timm_weights, BACKBONE),
        )
    ]
