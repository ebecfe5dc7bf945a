"""`teabench time`, and the timing step of `teabench run`."""

import math
from collections.abc import Iterable, Mapping
from itertools import groupby
from pathlib import Path

from teabench.commands.leaderboard import write_page
from teabench.console import say, warn
from teabench.display.table import plural
from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.results.result import Result
from teabench.results.store import Store
from teabench.results.timing import Timing
from teabench.results.verify import merged
from teabench.workers.process import Worker, WorkError

SECONDS = 120.0
"""A shared machine can run slow for over a minute at a time, and a timing has to outlast that."""


def _measure(worker: Worker, store: Store, results: list[Result], *settings: object) -> dict[str, Timing]:
    for kind, value in worker.stream("time_models", store.root.resolve(), results, *settings):
        if kind == "message":
            warn(value)
    return value


def time_store(
    worker: Worker,
    store: Store,
    stored: Mapping[Path, Result],
    registry: Registry,
    device: str,
    runtime: str,
    seconds: float,
) -> dict[str, Timing]:
    """Time each model's first seed in a locked folder, and store the timings beside those of other hardware."""
    by_model = groupby(store.required_weights(merged(stored)), lambda result: result.model)
    results, settings = [next(seeds) for _, seeds in by_model], (registry.files, device, runtime, seconds)
    length = f" for at least {seconds:g} s" if seconds else ""
    say(f"Timing {plural(len(results), 'model')}{length}. Keep the machine quiet.")
    try:
        timings = _measure(worker, store, results, *settings)
    except WorkError as error:
        if error.trace or len(results) == 1:
            raise
        timings = {}  # one model took the process down, or together they do not fit
        for result in results:
            try:
                timings |= _measure(worker, store, [result], *settings)
            except WorkError as alone:
                warn(f"{result.model} was not timed. {alone}")
    for path, result in stored.items():
        if timing := timings.get(result.model):
            kept = [other for other in result.timings if other.column != timing.column]
            store.save(
                result.model_copy(update={"timings": tuple(sorted([*kept, timing], key=lambda t: t.column))}),
                path,
            )
    return timings


def time(
    out: Path | str,
    *,
    device: str = "auto",
    runtime: str = "torch",
    seconds: float | None = None,
    plugins: Iterable[Path | str] = (),
) -> dict[str, Timing]:
    """Time a run's trained models on this machine and update its leaderboard. Returns the timings by model."""
    store, registry = Store.existing(out), Registry(plugins)
    seconds = SECONDS if seconds is None else seconds
    if runtime not in ("torch", "onnx"):
        raise TeabenchError(f"The runtime must be torch or onnx, not '{runtime}'.")
    if not 0 <= seconds < math.inf:
        raise TeabenchError(f"--seconds must be 0 or more, not {seconds:g}.")
    with store.locked(), Worker() as worker:
        timings = time_store(worker, store, store.results(), registry, device, runtime, seconds)
        if not timings:
            raise TeabenchError("No model could be timed.")
        write_page(store, registry)
    return timings
