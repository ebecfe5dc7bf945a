"""`teabench run`: audit, plan, train, score, time, and write the leaderboard."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from teabench.console import console, say, warn
from teabench.display import formats
from teabench.extensions.registry import Registry
from teabench.files import slug
from teabench.interface.model import Setup
from teabench.outputs import refuse_inside
from teabench.report import audit
from teabench.report.board import write_page
from teabench.report.page import Page
from teabench.report.ranking import ranking
from teabench.results.result import Failure
from teabench.results.store import Store
from teabench.runs.finished import Run
from teabench.runs.forecast import Forecast, is_long, measure
from teabench.runs.inputs import DataOptions, resolve
from teabench.runs.plan import Effort, Planner, choose_models
from teabench.runs.progress import Progress, duration
from teabench.runs.record import Recorder
from teabench.runs.shelf import tidy
from teabench.runs.timing import time_briefly
from teabench.training.job import Job
from teabench.workers import calls
from teabench.workers.cluster import ray_slots
from teabench.workers.pool import Slot, execute, local_slots
from teabench.workers.process import Worker, WorkError


def _train(
    jobs: Sequence[Job], slots: Sequence[Slot], recorder: Recorder, seconds: Mapping[str, float]
) -> list[Failure]:
    failures, headline = [], recorder.inputs.task.headline
    with Progress(jobs, seconds) as progress, closing(execute(jobs, slots)) as events:
        for job, news in events:
            if isinstance(news, calls.Done):
                score = headline.shown(recorder.success(job, news.answer).metrics[headline.name], 1)
                say(f"{job.run}: test {headline.label} {score}%, trained in {duration(news.answer.training.seconds)}")
                progress.finished(job)
            elif isinstance(news, WorkError):
                say(f"{job.run} failed. {news}", "red")
                failures.append(recorder.failure(Failure(**job.run._asdict(), cause=str(news)), news.trace))
                progress.finished(job)
            else:
                progress.event(job, news)
    return failures


def _name_devices(machine: calls.Machine, precision: str) -> None:
    for problem in machine.problems:
        warn(problem)
    for device in machine.found:
        say(f"Device: {device.name} ({device.hardware}), in {device.precision if precision == 'auto' else precision}.")


def _show(page: Page) -> None:
    console.print(formats.terminal(replace(ranking(page.standings, brief=True), title=page.title)))
    for caution in page.cautions:
        warn(caution)
    say(" ".join([page.conclusion, *page.remarks]))


def run(
    suite: str,
    data: Path | str | None = None,
    *,
    models: Sequence[str] | str | None = None,
    folds: int | None = None,
    seeds: int | None = None,
    epochs: int | None = None,
    image_size: int | None = None,
    tile_size: int | None = None,
    batch_size: int | None = None,
    pretrained: bool | None = None,
    lr: float | None = None,
    tune: bool = False,
    rank_by: str | None = None,
    precision: str = "auto",
    device: str = "auto",
    ray: str | None = None,
    out: Path | str | None = None,
    plugins: Iterable[Path | str] = (),
    figures: bool = True,
    force: bool = False,
    dry_run: bool = False,
    **options: Unpack[DataOptions],
) -> Run:
    """Train what `out` lacks, score and time it, and write the leaderboard there.

    The keywords are the options of `teabench run`; None leaves a setting to the dataset spec and the suite.
    A mistake in them or in the data raises `TeabenchError` before anything is trained. A run that fails does
    not raise: it is in `failures`, and the others go on.
    """
    effort, registry = Effort(precision, lr, tune), Registry(plugins)
    settings = {"folds": folds, "seeds": seeds, "epochs": epochs, "image_size": image_size, "batch_size": batch_size}
    inputs = resolve(registry, suite, data, options, pretrained=pretrained, tile_size=tile_size, **settings)
    chosen, unavailable = choose_models(inputs, models)
    store = Store(out or Path("runs", slug(suite), slug(inputs.spec.name.lower())), force)
    if inputs.spec.path:
        refuse_inside(store.root, inputs.spec.path, "--out")
    store.check_page()
    metric = registry.metric(inputs.task, rank_by or store.choices().rank_by)

    with ExitStack() as stack:
        worker = stack.enter_context(Worker())  # it imports torch while the photos are read
        dataset, splits = inputs.for_training()
        for line in audit.summary(dataset, splits):
            say(line)
        for failure in unavailable:
            warn(f"{failure.model} is unavailable: {failure.cause}")
        if not dry_run:
            stack.enter_context(store.locked())
        codes = worker.call(calls.HashCode(registry.files, [model.name for model in chosen]))
        plan = Planner(inputs, dataset, splits, effort, codes, store).plan()
        executor: AbstractContextManager[Sequence[Slot]] = nullcontext(())
        estimate = Forecast(plan, {}, 1)
        if plan.jobs:
            machine = worker.call(calls.Probe("cpu" if ray else device))
            if not ray:
                _name_devices(machine, precision)
            setup = Setup(len(dataset.classes), inputs.protocol.image_size, inputs.protocol.pretrained and not ray)
            worker.call(calls.Prepare(registry.files, list(dict.fromkeys(job.model for job in plan.jobs)), setup))
            if dry_run or (is_long(plan.jobs) and not ray):
                estimate = measure(plan, worker, machine.devices)
                say(estimate.sentence)
            if ray:
                carried = {name: path.read_bytes() for name, path in registry.local_files().items()}
                executor = ray_slots(ray, plan.jobs[0].pack, carried, device, machine.threads)
            else:
                executor = local_slots(worker, machine.devices, machine.threads)
        if dry_run:
            return Run(store.root, forecast=estimate)

        recorder = Recorder(inputs, dataset, splits, store, effort.arguments)
        with executor as slots:
            tidy(plan, store)
            for path, failure in store.failures().items():
                if plan.stale or failure.model in codes:
                    path.unlink()
            recorder.start(chosen, plan.jobs)
            missing = [recorder.failure(failure) for failure in unavailable]
            failures = (missing if models else []) + _train(plan.jobs, slots, recorder, estimate.seconds)
        time_briefly(worker, store, registry, "auto" if ray else device)
        worker.stop()
        page = write_page(store, registry, figures, metric.name)
    if not page:
        return Run(store.root, failures=failures)
    _show(page)
    return Run(store.root, page.results, failures, standings=page.standings)
