"""`teabench time`."""

import math
from collections.abc import Iterable
from pathlib import Path

from teabench.console import warn
from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.inference.choice import by_model, runs_of
from teabench.inference.runtimes import TORCH, require_runtime
from teabench.report.board import write_page
from teabench.results.result import Result
from teabench.results.store import Store
from teabench.results.timing import Timing
from teabench.runs.exports import Exporter
from teabench.runs.origin import Origin
from teabench.runs.timing import time_models
from teabench.workers.process import Worker, WorkError

SECONDS = 120.0
"""A shared machine can run slow for over a minute at a time, and a timing has to outlast that."""


def require_seconds(seconds: float) -> None:
    if not 0 <= seconds < math.inf:
        raise TeabenchError(f"--seconds must be 0 or more, not {seconds:g}.")


def _export(exporter: Exporter, result: Result) -> bool:
    try:
        exporter.keep(result)
    except WorkError as error:
        warn(f"{result.model} was not timed. {error}")
        return False
    return True


def time(
    out: Path | str,
    *,
    device: str = "auto",
    runtime: str = TORCH,
    seconds: float | None = None,
    trained_on: Path | str | None = None,
    force: bool = False,
    plugins: Iterable[Path | str] = (),
) -> dict[str, Timing]:
    """Time a run's trained models together on this machine, and update its leaderboard.

    Returns the timings by model. With `seconds=0` the timing is a brief one, which never replaces a careful one.
    The ONNX runtimes time the file that `export` writes. To make it, INT8 reads the training data, from `trained_on`
    if that has moved.
    """
    store, registry = Store.existing(out, force), Registry(plugins)
    seconds = SECONDS if seconds is None else seconds
    require_runtime(runtime)
    require_seconds(seconds)
    with store.locked(), Worker() as worker:
        runs = by_model(runs_of(store, None))
        unexported = []
        if runtime != TORCH:
            firsts = [of_model[0] for of_model in runs.values()]
            exporter = Exporter(worker, store, registry, Origin(store, firsts[0], registry, trained_on), runtime)
            unexported = [result.model for result in firsts if not _export(exporter, result)]
        timings = {}
        if len(unexported) < len(runs):
            timings = time_models(worker, store, registry, device, runtime, seconds, without=unexported)
        if not timings:
            raise TeabenchError("No model could be timed.")
        write_page(store, registry)
    return timings
