"""`teabench export`."""

from collections.abc import Iterable
from pathlib import Path

from teabench.console import say
from teabench.data.cache import place
from teabench.extensions.registry import Registry
from teabench.inference.choice import choose
from teabench.inference.runtimes import INT8, ONNX, require_runtime
from teabench.outputs import require_suffix
from teabench.results.store import Store
from teabench.runs.exports import Exporter
from teabench.runs.origin import Origin
from teabench.workers.process import Worker


def export(
    out: Path | str,
    *,
    model: str | None = None,
    seed: int | None = None,
    to: Path | str | None = None,
    runtime: str = ONNX,
    int8: bool = False,
    nms: bool = False,
    trained_on: Path | str | None = None,
    force: bool = False,
    plugins: Iterable[Path | str] = (),
) -> Path:
    """Write a trained model as ONNX, verified under ONNX Runtime, and return the file's path.

    That is `to`, or else a file beside the weights. What `model` and `seed` leave open goes to the best on
    validation. `int8` is short for `runtime="onnx-int8"`, which reads the training data, from `trained_on` if it has
    moved. `nms` puts a detector's threshold and suppression in the graph.
    """
    require_runtime(runtime, (ONNX, INT8))
    store, registry, runtime = Store.existing(out, force), Registry(plugins), INT8 if int8 else runtime
    result = choose(store, model, seed)
    if to:
        require_suffix(Path(to), [".onnx"], "teabench exports ONNX", "--to")
        store.refuse_inside_data(Path(to), "--to")
    with Worker() as worker:
        exporter = Exporter(worker, store, registry, Origin(store, result, registry, trained_on), runtime)
        if to:
            with place.single_files(force).replacing(path := Path(to)) as scratch:
                exporter.write(result, scratch, nms)
        else:
            with store.locked():
                path = exporter.keep(result, nms)
    if runtime == INT8:
        say(f"Exported {result.run}. INT8 changes predictions: `teabench evaluate --runtime {INT8}` scores this file.")
    else:
        say(f"Exported {result.run}. ONNX Runtime gives the same predictions as PyTorch.")
    return path
