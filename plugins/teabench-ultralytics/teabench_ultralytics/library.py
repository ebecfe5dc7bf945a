"""What the adapter uses of Ultralytics, imported offline and without its changes to the process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2
import numpy as np
import torch  # noqa: F401  (first, or Ultralytics would leave it one thread)
from PIL import Image

_SETTINGS = {
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_VERBOSE": "false",
    "ULTRALYTICS_SAFE_LOAD": "true",
}
"""Ultralytics reads these once, as it is imported."""


@contextmanager
def _contained() -> Iterator[None]:
    threads = cv2.getNumThreads()
    # It replaces Pillow's `open` with one that raises another error for a damaged photo.
    with patch.dict(os.environ, _SETTINGS), np.printoptions(), patch.object(Image, "open", Image.open):
        yield
    cv2.setNumThreads(threads)


with _contained():
    from ultralytics.nn.modules.head import Detect, v10Detect
    from ultralytics.nn.tasks import DetectionModel, guess_model_scale, torch_safe_load
    from ultralytics.utils import DEFAULT_CFG, ROOT, downloads
    from ultralytics.utils.downloads import GITHUB_ASSETS_NAMES


def unpickled(path: Path) -> dict[str, Any]:
    """This very file. Left alone, Ultralytics rewrites some names, such as `yolov5s.pt`, and downloads the result."""
    with patch.object(downloads, "attempt_download_asset", str):
        return torch_safe_load(path.absolute(), safe_only=True)[0]


__all__ = [
    "DEFAULT_CFG",
    "GITHUB_ASSETS_NAMES",
    "ROOT",
    "Detect",
    "DetectionModel",
    "guess_model_scale",
    "unpickled",
    "v10Detect",
]
