"""Lets mmdet run on mmcv-lite, which has no compiled operators, by borrowing torchvision's NMS."""

import importlib
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any
from unittest import mock

import torchvision
from torch import Tensor


class _Operators:
    @staticmethod
    def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
        return torchvision.ops.nms(boxes.float(), scores.float(), iou_threshold)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def missing(*args: Any, **kwargs: Any) -> None:
            raise NotImplementedError(f"The operator '{name}' needs the full mmcv, not mmcv-lite.")

        return missing


def import_mmcv_ops() -> None:
    if find_spec("mmcv._ext") is None:  # a full mmcv is left alone
        with mock.patch("mmcv.utils.ext_loader.load_ext", lambda *_: _Operators()):
            importlib.import_module("mmcv.ops")
