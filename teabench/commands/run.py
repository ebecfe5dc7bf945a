"""`teabench run`: audit, plan, train, score, time, and write the leaderboard."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from teabench import files
from teabench.commands.leaderboard import refuse_foreign_page, write_page
from teabench.commands.time import time_store
from teabench.console import console, say, warn
from teabench.display import formats
from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.interface.model import Setup
from teabench.metrics.scoring import HEADLINE
from teabench.report import audit
from teabench.report.page import Page
from teabench.report.ranking import SCORE_NAME, ranking
from teabench.results.result import Failure, Result
from teabench.results.store import Store
from teabench.runs.forecast import Forecast, is_long, measure
from teabench.runs.inputs import DataOptions, resolve
from teabench.runs.plan import choose_models, make_plan, tidy
from teabench.runs.progress import Progress, duration, label
from teabench.runs.record import Recorder
from teabench.training.job import Job
from teabench.workers.cluster import ray_slots
from teabench.workers.pool import Slot, execute, local_slots
from teabench.workers.process import Worker, WorkError


@dataclass(frozen=True)
class Run:
    out: Path
    results: Sequence[Result] = ()
    """All that the leaderboard shows, also from earlier commands."""
    failures: Sequence[Failure] = ()
    """This command's failed runs, and any model that it named and that is unavailable."""
    forecast: Forecast | None = None
    """The plan and its estimated time, after a dry run."""


def _train(
    jobs: Sequence[Job], slots: Sequence[Slot], recorder: Recorder, seconds: Mapping[str, float]
) -> list[Failure]:
    failures = []
    with Progress(jobs, seconds) as progress, closing(execute(jobs, slots)) as events:
        for job, kind, value in events:
            if kind == "done":
                score = recorder.success(job, value).metrics[HEADLINE[job.task]]
                took = duration(value.training.seconds)
                say(f"{label(job)}: test {SCORE_NAME[job.task]} {100 * score:.1f}%, trained in {took}")
            elif kind == "failed":
                say(f"{label(job)} failed. {value}", "red")
                failures.append(recorder.failure(Failure(model=job.model, seed=job.seed, cause=str(value))))
                if value.trace:
                    files.write(job.folder / "error.log", value.trace)
            if kind in ("done", "failed"):
                progress.finished(job)
            else:
                progress.event(job, kind, value)
    return failures


def _show(page: Page) -> None:
    console.print(formats.terminal(replace(ranking(page.standings, brief=True), title=page.title)))
    say(page.conclusion)


def run(
    suite: str,
    data: Path | str | None = None,
    *,
    models: Sequence[str] | str | None = None,
    seeds: int | None = None,
    epochs: int | None = None,
    image_size: int | None = None,
    batch_size: int | None = None,
    pretrained: bool | None = None,
    precision: str = "auto",
    device: str = "auto",
    ray: str | None = None,
    out: Path | str | None = None,
    plugins: Iterable[Path | str] = (),
    figures: bool = True,
    dry_run: bool = False,
    **options: Unpack[DataOptions],
) -> Run:
    """Train what is missing and write the leaderboard. A failed run is in `failures`; it does not raise."""
    if precision not in ("auto", "fp32"):
        raise TeabenchError(f"The precision must be auto or fp32, not '{precision}'.")
    registry = Registry(plugins)
    settings = {"seeds": seeds, "epochs": epochs, "image_size": image_size, "batch_size": batch_size}
    inputs = resolve(registry, suite, data, options, pretrained=pretrained, **settings)
    chosen, unavailable = choose_models(inputs, models)
    store = Store(Path(out or Path("runs", files.slug(suite), files.slug(inputs.spec.name.lower()))))
    if inputs.spec.path:
        files.refuse_inside(store.root, inputs.spec.path, "--out")
    refuse_foreign_page(store.root)

    with ExitStack() as stack:
        worker = stack.enter_context(Worker())  # it imports torch while the photos are read
        dataset = inputs.load()
        for line in audit.summary(dataset):
            say(line)
        for failure in unavailable:
            warn(f"{failure.model} is unavailable: {failure.cause}")
        if not dry_run:
            stack.enter_context(store.locked())
        plan = make_plan(inputs, dataset, chosen, precision, store)
        executor: AbstractContextManager[Sequence[Slot]] = nullcontext(())
        estimate = Forecast(plan, {}, 1)
        if plan.jobs:
            devices, threads = worker.call("probe", "cpu" if ray else device)
            setup = Setup(len(dataset.classes), inputs.protocol.image_size, inputs.protocol.pretrained and not ray)
            worker.call("prepare", registry.files, list(dict.fromkeys(job.model for job in plan.jobs)), setup)
            if dry_run or (is_long(plan.jobs) and not ray):
                estimate = measure(plan, worker, devices)
                say(estimate.sentence)
            executor = ray_slots(ray, plan.jobs[0], device, threads) if ray else local_slots(worker, devices, threads)
        if dry_run:
            return Run(store.root, forecast=estimate)

        recorder = Recorder(inputs, dataset, store)
        with executor as slots:
            tidy(plan, store)
            for path, failure in store.failures().items():
                if plan.stale or failure.model in {model.name for model in chosen}:
                    path.unlink()
            recorder.refresh()
            missing = [recorder.failure(failure) for failure in unavailable]
            failures = (missing if models else []) + _train(plan.jobs, slots, recorder, estimate.seconds)

        stored = store.results()
        if not all(result.timings for result in store.with_weights(stored.values())):
            try:
                time_store(worker, store, stored, registry, "auto" if ray else device, "torch", seconds=0)
            except WorkError as error:
                warn(f"The models were not timed. {error}")
        worker.stop()
        page = write_page(store, registry, figures)
    if page:
        _show(page)
    return Run(store.root, page.results if page else (), failures)
