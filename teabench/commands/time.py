"""`teabench time`."""

import math
from collections.abc import Iterable
from pathlib import Path

from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.report.board import write_page
from teabench.results.store import Store
from teabench.results.timing import Timing
from teabench.runs.timing import time_models
from teabench.workers.process import Worker

SECONDS = 120.0
"""A shared machine can run slow for over a minute at a time, and a timing has to outlast that."""


def time(
    out: Path | str,
    *,
    device: str = "auto",
    runtime: str = "torch",
    seconds: float | None = None,
    force: bool = False,
    plugins: Iterable[Path | str] = (),
) -> dict[str, Timing]:
    """Time a run's trained models together on this machine, and update its leaderboard.

    Returns the timings by model. With `seconds=0` the timing is a brief one, which never replaces a careful one.
    """
    store, registry = Store.existing(out, force), Registry(plugins)
    seconds = SECONDS if seconds is None else seconds
    if runtime not in ("torch", "onnx"):
        raise TeabenchError(f"The runtime must be torch or onnx, not '{runtime}'.")
    if not 0 <= seconds < math.inf:
        raise TeabenchError(f"--seconds must be 0 or more, not {seconds:g}.")
    with store.locked(), Worker() as worker:
        if not (timings := time_models(worker, store, registry, device, runtime, seconds)):
            raise TeabenchError("No model could be timed.")
        write_page(store, registry)
    return timings
