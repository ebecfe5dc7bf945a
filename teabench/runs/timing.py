"""Timing an output folder's models, and storing the timings in its results."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from teabench.console import say, warn
from teabench.display.table import plural
from teabench.extensions.registry import Registry
from teabench.results.result import Result
from teabench.results.store import Store
from teabench.results.timing import Timing, latest
from teabench.results.verify import merged
from teabench.workers.calls import TimeModels
from teabench.workers.process import Worker, WorkError


def _save(store: Store, new: Mapping[str, Timing]) -> None:
    """Give every run of a model all of that model's timings."""
    timings: dict[str, list[Timing]] = defaultdict(list)
    for result in store.results().values():
        timings[result.model] += result.timings
    for model, timing in new.items():
        timings[model].append(timing)
    for path, result in store.results().items():
        if (shared := latest(timings[result.model])) != result.timings:
            store.save(result.model_copy(update={"timings": shared}), path)


def time_models(
    worker: Worker,
    store: Store,
    registry: Registry,
    device: str,
    runtime: str,
    seconds: float,
    without: Collection[str] = (),
) -> dict[str, Timing]:
    """Time each model's first run in a locked folder, and store the timings beside those of other hardware."""
    firsts: dict[str, Result] = {}
    for result in store.required_weights(merged(store.results())):
        if result.model not in without:
            firsts.setdefault(result.model, result)

    def measure(results: list[Result]) -> dict[str, Timing]:
        return worker.call(TimeModels(store.root.resolve(), results, registry.files, device, runtime, seconds))

    length = f" for at least {seconds:g} s" if seconds else ""
    say(f"Timing {plural(len(firsts), 'model')}{length}. Keep the machine quiet.")
    try:
        timings = measure(list(firsts.values()))
    except WorkError as error:
        if (error.trace and not error.out_of_memory) or len(firsts) == 1:
            raise
        timings = {}  # one model took the process down, or together they do not fit
        for result in firsts.values():
            try:
                timings |= measure([result])
            except WorkError as alone:
                warn(f"{result.model} was not timed. {alone}")
    _save(store, timings)
    return timings


def time_briefly(worker: Worker, store: Store, registry: Registry, device: str) -> None:
    """If a model lacks a timing, time it together with all others that have only a brief one."""
    results = store.results().values()
    timed = {result.model for result in results if result.timings}
    careful = {result.model for result in results if any(not timing.brief for timing in result.timings)}
    if all(result.model in timed for result in store.with_weights(results)):
        _save(store, {})
        return
    try:
        time_models(worker, store, registry, device, "torch", 0, without=careful)
    except WorkError as error:
        warn(f"The models were not timed. {error}")
