"""What a command needs to know of the runtimes that a trained model can run in. None of this needs torch."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from teabench.data.cache.pixels import Pack
from teabench.data.records import Record
from teabench.errors import TeabenchError
from teabench.results.result import Result
from teabench.results.store import Store
from teabench.results.timing import RUNTIMES

TORCH, ONNX, INT8 = RUNTIMES


@dataclass(frozen=True)
class Calibration:
    """Some of a run's training images, which set the ranges of INT8, and validation images, which choose a scheme."""

    pack: Pack
    train: tuple[Record, ...]
    val: tuple[Record, ...]


def require_runtime(runtime: str, allowed: tuple[str, ...] = (TORCH, ONNX, INT8)) -> None:
    """Raise `TeabenchError` unless this is one of the `allowed` runtimes, and is installed."""
    if runtime not in allowed:
        raise TeabenchError(f"The runtime must be {', '.join(allowed[:-1])} or {allowed[-1]}, not '{runtime}'.")
    if runtime != TORCH and not all(find_spec(package) for package in ("onnx", "onnxruntime", "onnxscript")):
        raise TeabenchError('ONNX support is not installed. In a clone of teabench, run: pip install ".[onnx]"')


def kept_path(store: Store, result: Result, runtime: str, nms: bool = False) -> Path:
    """The place of a run's exported file, beside its weights."""
    name = "model-int8" if runtime == INT8 else "model"
    return store.model_folder(result.run) / (f"{name}-nms.onnx" if nms else f"{name}.onnx")
