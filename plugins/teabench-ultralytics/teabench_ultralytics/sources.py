"""Where a network's layers and first weights come from: a name that Ultralytics ships, or a user's file."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pooch
import yaml

from teabench import TeabenchError
from teabench_ultralytics.library import GITHUB_ASSETS_NAMES, ROOT, DetectionModel, guess_model_scale, unpickled

RELEASE = "https://github.com/ultralytics/assets/releases/download/v8.4.0"
_CHECKPOINT = ".pt"


@dataclass(frozen=True)
class Source:
    name: str
    config: dict[str, Any]
    trained: DetectionModel | None = None
    """The network whose weights are the first ones."""


def _config(path: Path) -> dict[str, Any]:
    try:
        config = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise TeabenchError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(config, dict) or not config.keys() >= {"backbone", "head"}:
        raise TeabenchError(f"{path} is not a model's config: it needs the keys 'backbone' and 'head'.")
    return {"nc": 80} | config


def _checkpoint(path: Path) -> DetectionModel:
    try:
        checkpoint = unpickled(path)
    except Exception as error:
        raise TeabenchError(
            f"{path} is damaged, or holds more than Ultralytics' own layers, which is all that is unpickled "
            f"({type(error.__cause__ or error).__name__})."
        ) from error
    network: Any = checkpoint.get("ema") or checkpoint.get("model")
    if type(network) is not DetectionModel:
        raise TeabenchError(f"{path} is not the checkpoint of a YOLO detector.")
    if network.is_fused():
        raise TeabenchError(f"{path} is fused for inference. Give the checkpoint that training wrote.")
    return network


def _shipped_config(name: str) -> dict[str, Any]:
    """One file describes all sizes of a network: `yolo11.yaml` has `yolo11n`, and `yolov8-p2.yaml` `yolov8s-p2`."""
    for path in sorted((ROOT / "cfg/models").glob("*/*")):
        stem, dash, variant = path.stem.partition("-")
        if name.startswith(stem):
            config = _config(path)
            scales = list(config.get("scales", [""]))
            sizes = {f"{stem}{scale}{dash}{variant}": scale for scale in scales}
            if name in sizes or (name == path.stem and len(scales) == 1):
                return config | {"scale": sizes.get(name, scales[0])}
    raise TeabenchError(f"Ultralytics has no network named '{name}'. Its names are like yolov8s, yolo11n and yolo26m.")


def _coco_weights(name: str) -> Path:
    """The file in `TEABENCH_WEIGHTS`, or else in the cache, where it is downloaded once."""
    published = [stem + _CHECKPOINT for stem in (name, f"{name}u") if stem + _CHECKPOINT in GITHUB_ASSETS_NAMES]
    if not published:
        raise TeabenchError(f"Ultralytics publishes no weights for '{name}'. Train it with --no-pretrained.")
    file, url = published[0], f"{RELEASE}/{published[0]}"
    if (folder := os.environ.get("TEABENCH_WEIGHTS")) and (Path(folder) / file).is_file():
        return Path(folder) / file
    cache = Path(os.environ.get("TEABENCH_CACHE") or pooch.os_cache("teabench")) / "teabench-ultralytics"
    try:
        return Path(pooch.retrieve(url, None, file, cache))
    except OSError as error:
        raise TeabenchError(
            f"Cannot download the weights {file} ({type(error).__name__}). Do one of these:\n"
            f"  - save {url} in a folder, and set TEABENCH_WEIGHTS to that folder;\n"
            "  - train from random weights with --no-pretrained."
        ) from error


def named(name: str, pretrained: bool) -> Source:
    return Source(name, _shipped_config(name), _checkpoint(_coco_weights(name)) if pretrained else None)


def from_file(path: Path, pretrained: bool) -> Source:
    if path.suffix != _CHECKPOINT:
        return Source(path.name, {"scale": guess_model_scale(path)} | _config(path))
    trained = _checkpoint(path)
    return Source(path.name, trained.yaml, trained if pretrained else None)
