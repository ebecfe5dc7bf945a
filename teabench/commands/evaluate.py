"""`teabench evaluate`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from teabench.commands.time import require_seconds
from teabench.console import say, warn
from teabench.display.notebook import html
from teabench.display.table import Table, plural
from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.inference.choice import by_model, runs_of
from teabench.inference.runtimes import TORCH, require_runtime
from teabench.outputs import refuse_inside
from teabench.report.board import load_page, write_page
from teabench.report.evaluations import other_test_sets, runtime_table
from teabench.results.result import Evaluation, Failure, Result, RunId
from teabench.results.store import Store
from teabench.results.verify import with_evaluations
from teabench.runs.evaluation import Evaluator, free_name, other_test
from teabench.runs.exports import Exporter
from teabench.runs.inputs import DataOptions, resolve
from teabench.runs.origin import Origin
from teabench.runs.timing import time_models
from teabench.workers import calls
from teabench.workers.process import Worker, WorkError


@dataclass(frozen=True, repr=False)
class Evaluated:
    """A finished `teabench.evaluate`. A notebook shows its tables."""

    out: Path
    evaluations: Mapping[RunId, Evaluation]
    failures: Sequence[Failure]
    """The models that could not be exported or run."""
    tables: Sequence[Table]
    """The page's tables of such evaluations, also from earlier commands."""

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each run, as `pandas.DataFrame` takes them. Scores are fractions."""
        rows = []
        for run, evaluation in self.evaluations.items():
            data = evaluation.data.name if evaluation.data else None
            scores = {name: value for name, value in evaluation.metrics.items() if not isinstance(value, dict | list)}
            where = {"data": data, "runtime": evaluation.runtime, "file_bytes": evaluation.file_bytes}
            rows.append(run._asdict() | where | scores)
        return rows

    def __repr__(self) -> str:
        failed = f", {plural(len(self.failures), 'model')} failed" if self.failures else ""
        return f"<Evaluated in {self.out}: {plural(len(self.evaluations), 'run')}{failed}>"

    def _repr_html_(self) -> str:
        return "\n".join(map(html, self.tables))


def _evaluate_model(evaluator: Evaluator, store: Store, runs: Sequence[Result]) -> dict[RunId, Evaluation]:
    """Nothing is stored until all of a model's runs are scored, so that no row stands on a part of them."""
    found = {}
    for result in runs:
        found[result.run], headline = evaluator(result), result.task.headline
        new, own = (headline.shown(one.metrics[headline.name], 1) for one in (found[result.run], result))
        say(f"{result.run}: {headline.label} {new}%, against {own}% on its own test images in PyTorch")
    for path, result in store.results().items():
        if result.run in found:
            store.save(with_evaluations(result, [found[result.run]]), path)
    return found


def evaluate(
    out: Path | str,
    data: Path | str | None = None,
    *,
    name: str | None = None,
    runtime: str = TORCH,
    models: Sequence[str] | str | None = None,
    trained_on: Path | str | None = None,
    tile_size: int | None = None,
    seconds: float = 0,
    device: str = "auto",
    figures: bool = True,
    force: bool = False,
    plugins: Iterable[Path | str] = (),
    **options: Unpack[DataOptions],
) -> Evaluated:
    """Score every trained run of `out` on other `data`, in another `runtime`, or both, and update its leaderboard.

    Nothing is trained. All of `data` is the test set, but for what leaks from the training dataset, and `options`
    say how to read it. The training data is read too, from `trained_on` if it has moved. ONNX files are also timed,
    for `seconds` or briefly. A model that cannot be exported or run is in `failures`, and the others go on; if none
    is left, that raises `TeabenchError`. `tile_size` is as in `predict`.
    """
    store, registry = Store.existing(out, force), Registry(plugins)
    require_runtime(runtime)
    require_seconds(seconds)
    listed = models.split(",") if isinstance(models, str) else models or ()
    names = [model.strip() for model in listed if model.strip()]
    describing = {"name": name, "tile_size": tile_size is not None, **options}
    first, inputs = runs_of(store, names)[0], None
    if data is not None or options.get("dataset"):
        inputs = resolve(registry, first.suite, data, options, image_size=first.protocol.image_size)
        if inputs.spec.path:
            refuse_inside(store.root, inputs.spec.path, "--data")
    elif stray := next((key for key, value in describing.items() if value), None):
        raise TeabenchError(f"--{stray.replace('_', '-')} describes the data to test on. Give that with --data.")

    evaluations: dict[RunId, Evaluation] = {}
    failures = []
    with store.locked(), Worker() as worker:
        load_page(store, registry, store.results())  # so that results that do not fit together cost no work
        origin, other = Origin(store, first, registry, trained_on), None
        if inputs:
            name = (name or "").strip() or inputs.spec.name
            other = other_test(origin, inputs.spec, inputs.skip_unreadable, name, tile_size)
        worker.call(calls.Probe(device))
        if other:
            free_name(store, other.facts, force)
        evaluator = Evaluator(Exporter(worker, store, registry, origin, runtime), device, other)
        try:
            for model, runs in by_model(runs_of(store, names)).items():
                try:
                    evaluations |= _evaluate_model(evaluator, store, runs)
                except WorkError as error:
                    warn(f"{model} was not evaluated. {error}")
                    failures.append(Failure(model=model, cause=str(error)))
            if evaluations and runtime != TORCH:
                others = {result.model for result in store.results().values()} - {run.model for run in evaluations}
                time_models(worker, store, registry, "cpu", runtime, seconds, without=others)
        finally:
            worker.stop()
            page = write_page(store, registry, figures)
    if not evaluations:
        raise TeabenchError(f"No model could be evaluated. {failures[0].model}: {failures[0].cause}")
    assert page
    tables = other_test_sets(page.standings) if other else [runtime_table(page.standings)]
    return Evaluated(store.root, evaluations, failures, tables)
