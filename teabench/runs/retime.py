"""`teabench time`, and the timing step of `teabench run`."""

from collections.abc import Iterable
from pathlib import Path

from teabench.console import say, warn
from teabench.errors import TeabenchError
from teabench.plugins.registry import Registry
from teabench.report.leaderboard import write_page
from teabench.results.result import Result
from teabench.results.store import Store
from teabench.results.timing import Timing
from teabench.results.verify import merged
from teabench.runs.worker import Worker, WorkError
from teabench.table import plural
from teabench.training.job import WEIGHTS

ROUNDS = 20


def timeable(store: Store) -> list[Result]:
    """For each model, its first seed whose weights are here."""
    results = [r for r in merged(store.results()) if (store.model_folder(r.model, r.seed) / WEIGHTS).exists()]
    return list({result.model: result for result in reversed(results)}.values())[::-1]


def _measure(worker: Worker, store: Store, results: list[Result], *settings: object) -> dict[str, Timing]:
    for kind, value in worker.stream("time_models", store.root.resolve(), results, *settings):
        if kind == "message":
            warn(value)
    return value


def time_store(
    worker: Worker, store: Store, registry: Registry, device: str, runtime: str, rounds: int
) -> dict[str, Timing]:
    """Time every model of a locked folder, and store the timings beside those of other hardware."""
    results, settings = timeable(store), (registry.files, device, runtime, rounds)
    say(f"Timing {plural(len(results), 'model')}. Keep the machine quiet.")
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
    for path, result in store.results().items():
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
    rounds: int = ROUNDS,
    plugins: Iterable[Path | str] = (),
) -> dict[str, Timing]:
    """Time a run's trained models on this machine and update its leaderboard. Returns the timings by model."""
    store, registry = Store(Path(out)), Registry(plugins)
    if runtime not in ("torch", "onnx") or rounds < 3:
        raise TeabenchError("The runtime must be torch or onnx, and there must be at least 3 rounds.")
    store.required_results()
    if not timeable(store):
        raise TeabenchError(f"{out} has results but no weights. Give the --out folder of `teabench run`.")
    with store.locked(), Worker() as worker:
        timings = time_store(worker, store, registry, device, runtime, rounds)
        if not timings:
            raise TeabenchError("No model could be timed.")
        write_page(store, registry)
    return timings
