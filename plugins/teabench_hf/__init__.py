"""`hf/<repository or folder>`: the DETR, RT-DETR and D-FINE detectors of transformers."""

import hashlib
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import teabench
from teabench import Model, Recipe, Setup

if TYPE_CHECKING:
    from torch import nn

RECIPE = Recipe(weight_decay=1e-4, warmup=0.05, final_rate=0.05, clip=0.1, ema=True)
"""It states no rate, so each run searches for one."""
FINE_TUNING = RECIPE.model_copy(update={"rate_factors": {"*.backbone.*": 0.1}})
_WEIGHTS, _PICKLES = {".safetensors"}, {".bin", ".pt", ".pth"}


def _unavailable() -> str | None:
    if find_spec("transformers"):
        return None
    return 'transformers is not installed. In a clone of teabench, run: pip install ".[hf]"'


def _build_from_hub(repository: str, setup: Setup) -> "nn.Module":
    from teabench_hf.network import Transformer
    from teabench_hf.sources import downloaded

    return Transformer(downloaded(repository, setup.pretrained), setup, setup.pretrained)


def _build_from_folder(folder: Path, content: str, has_weights: bool, setup: Setup) -> "nn.Module":
    """`content` is a digest of the folder. It is here so that a changed folder is a changed model."""
    from teabench_hf.network import Transformer

    return Transformer(folder, setup, has_weights and setup.pretrained)


def _of_folder(name: str, folder: Path) -> Model:
    files, digest = sorted(path for path in folder.iterdir() if path.is_file()), hashlib.sha256()
    for path in files:
        if path.suffix in {".json", *_WEIGHTS}:
            digest.update(path.name.encode() + hashlib.sha256(path.read_bytes()).digest())
    has_weights = any(path.suffix in _WEIGHTS | _PICKLES for path in files)  # a pickle is refused, not passed over
    build, own_name = partial(_build_from_folder, folder, digest.hexdigest(), has_weights), folder.resolve().name
    return Model(
        name,
        "bud",
        build,
        FINE_TUNING if has_weights else RECIPE,
        title=f"hf/{own_name} ({digest.hexdigest()[:6]})",  # it is published, so it has no path
        pretraining=f"weights of {own_name}" if has_weights else "none",
        unavailable=_unavailable,
        prepare=build,
    )


@teabench.hookimpl
def teabench_find_model(name: str) -> Model | None:
    family, _, source = name.partition("/")
    if family != "hf" or not source:
        return None
    if (folder := Path(source).expanduser()).is_dir():
        return _of_folder(name, folder)
    build = partial(_build_from_hub, source)
    pretraining = f"weights of {source}"
    return Model(name, "bud", build, FINE_TUNING, pretraining=pretraining, unavailable=_unavailable, prepare=build)
