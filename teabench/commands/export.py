"""`teabench export`."""

import json
from collections.abc import Iterable
from pathlib import Path

import torch

from teabench.console import say
from teabench.data.images import GREY
from teabench.extensions.registry import Registry
from teabench.files import replacing
from teabench.inference import trained
from teabench.inference.onnx import require_onnx, to_onnx
from teabench.interface.networks import DenseDetector
from teabench.results.store import Store

_VERIFIED_IMAGES = 4


def export(
    out: Path | str,
    *,
    model: str | None = None,
    seed: int | None = None,
    to: Path | str | None = None,
    plugins: Iterable[Path | str] = (),
) -> Path:
    """Write a trained model as ONNX, verified under ONNX Runtime. Returns the file's path."""
    require_onnx()
    store, cpu = Store.existing(out), torch.device("cpu")
    result = trained.choose(store, model, seed)
    form = trained.load(store, result, Registry(plugins), cpu)
    size = result.protocol.image_size
    resize = f"scale the long side to {size} and pad right and below with {GREY}"
    facts = {
        "model": result.model,
        "task": result.outcomes.task,
        "classes": result.outcomes.classes,
        "image_size": size,
        "preprocessing": "Turn upright by EXIF; convert to RGB; "
        f"{resize if form.task.resize.pad else f'stretch to {size} x {size}'} (bilinear, antialiased); "
        "divide by 255; pass as float32 1 x 3 x H x W. Any further normalisation is inside the model.",
    }
    if isinstance(form.network, DenseDetector):
        facts |= {
            "threshold": form.limits.min_score,
            "nms_iou": form.network.nms_iou,
            "postprocessing": "boxes are x1, y1, x2, y2 in input pixels. Keep scores of at least `threshold`, "
            "then suppress within each class at `nms_iou`.",
        }
    metadata = {k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in facts.items()}
    path = Path(to) if to else store.model_folder(result.model, result.seed) / "model.onnx"
    with replacing(path) as scratch:
        to_onnx(form, trained.samples(store, result, cpu)[:_VERIFIED_IMAGES], scratch, metadata)
    say(f"Exported {result.model}, seed {result.seed}. ONNX Runtime gives the same predictions as PyTorch.")
    return path
