"""`teabench export`."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import torch

from teabench.console import say
from teabench.data.cache import place
from teabench.extensions.registry import Registry
from teabench.files import replacing
from teabench.inference import trained
from teabench.inference.onnx import require_onnx, to_onnx
from teabench.outputs import require_suffix
from teabench.results.store import Store

_VERIFIED_IMAGES = 4


def export(
    out: Path | str,
    *,
    model: str | None = None,
    seed: int | None = None,
    to: Path | str | None = None,
    force: bool = False,
    plugins: Iterable[Path | str] = (),
) -> Path:
    """Write a trained model as ONNX, verified under ONNX Runtime, and return the file's path.

    That is `to`, or else `model.onnx` beside the weights. What `model` and `seed` leave open goes to the best on
    validation.
    """
    require_onnx()
    store, cpu = Store.existing(out, force), torch.device("cpu")
    result = trained.choose(store, model, seed)
    path = Path(to) if to else store.model_folder(result.run) / "model.onnx"
    require_suffix(path, [".onnx"], "teabench exports ONNX", "--to")
    with ExitStack() as stack:
        if to:
            scratch = stack.enter_context(place.single_files(force).replacing(path))
        else:
            stack.enter_context(store.locked())
            store.private.claim(path)
            scratch = stack.enter_context(replacing(path))
        predictor = trained.load(store, result, Registry(plugins), cpu)
        facts = {
            "model": result.model,
            "task": result.outcomes.task,
            "classes": result.outcomes.classes,
            "image_size": result.protocol.image_size,
            "preprocessing": f"Turn upright by EXIF; convert to RGB; {predictor.task.resize} (bilinear, antialiased); "
            "divide by 255; pass as float32 1 x 3 x H x W. Any further normalisation is inside the model.",
        }
        to_onnx(predictor, trained.samples(store, result, cpu)[:_VERIFIED_IMAGES], scratch, facts)
    say(f"Exported {result.run}. ONNX Runtime gives the same predictions as PyTorch.")
    return path
