"""Deciding what to train: only what the output folder lacks for this data, these settings and this code."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from teabench.console import say, warn
from teabench.data.dataset import Dataset
from teabench.errors import TeabenchError
from teabench.extensions.registry import why_unavailable
from teabench.files import digest
from teabench.interface.model import Model
from teabench.results.result import Failure, Result
from teabench.results.store import Store
from teabench.results.verify import conditions, conditions_for, differences
from teabench.runs.inputs import Inputs
from teabench.training.job import Job

TRAINING_VERSION = 1
"""Raise it when a change to the harness changes what a run learns, so that old results are not reused."""
_ILLUSTRATED_CLASSES = 20


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    """What has to be trained."""
    done: list[Job]
    stale: dict[Path, tuple[Result, str]]
    """Results that cannot stay on this leaderboard, and why."""
    shelved: list[Job]
    """Runs whose results were set aside earlier and fit again."""


def choose_models(inputs: Inputs, names: Sequence[str] | str | None) -> tuple[list[Model], list[Failure]]:
    """The models that can run, and those that are unavailable on this machine."""
    registry, suite = inputs.registry, inputs.suite
    fitting = [m for m in registry.models.values() if registry.suite(m.suite).task == suite.task]
    if names is None:
        models = [model for model in fitting if model.suite == suite.name] or fitting
    else:
        listed = names.split(",") if isinstance(names, str) else names
        models = [registry.model(name) for name in dict.fromkeys(map(str.strip, listed)) if name]
    for model in models:
        if registry.suite(model.suite).task != suite.task:
            raise TeabenchError(f"'{model.name}' is a model for --suite {model.suite}, not {suite.name}.")
    missing = [Failure(model=m.name, cause=reason) for m in models if (reason := why_unavailable(m))]
    usable = [model for model in models if model.name not in {failure.model for failure in missing}]
    if not usable:
        reasons = "".join(f" {failure.model} is unavailable: {failure.cause}" for failure in missing)
        raise TeabenchError(f"There is no model to run.{reasons}")
    return usable, missing


def _key(inputs: Inputs, dataset: Dataset, model: Model, seed: int, precision: str) -> str:
    protocol, code = inputs.protocol, inputs.registry.code_of(model)
    settings = [protocol.shared(), protocol.epochs_of(model.name), model.recipe.model_dump(), precision]
    return digest([TRAINING_VERSION, inputs.suite.name, dataset.fingerprint, settings, model.name, code, seed])


def make_job(inputs: Inputs, dataset: Dataset, model: Model, seed: int, precision: str, store: Store) -> Job:
    test = dataset.part("test")
    firsts = {record.label: number for number, record in reversed(list(enumerate(test)))}
    illustrate = [firsts[name] for name in dataset.classes if name in firsts and seed == 0]
    assert dataset.pack
    return Job(
        model=model.name,
        seed=seed,
        key=_key(inputs, dataset, model, seed, precision),
        code=inputs.registry.code_of(model),
        task=dataset.task,
        protocol=inputs.protocol,
        precision=precision,
        classes=dataset.classes,
        pack=dataset.pack,
        train=dataset.part("train"),
        val=dataset.part("val"),
        test=tuple(replace(record, file="", label=None, boxes=()) for record in test),
        illustrate=tuple(illustrate[:_ILLUSTRATED_CLASSES]),
        folder=store.model_folder(model.name, seed).resolve(),
        plugin_files=inputs.registry.files,
    )


def _shelf(store: Store, key: str) -> Store:
    return Store(store.root / "superseded" / key)


def make_plan(inputs: Inputs, dataset: Dataset, models: Sequence[Model], precision: str, store: Store) -> Plan:
    now = conditions_for(inputs.suite.name, dataset.fingerprint, inputs.protocol)
    by_name, stale, present = {model.name: model for model in models}, {}, set()
    for path, result in store.results().items():
        changes = differences(conditions(result), now)
        model = by_name.get(result.model)
        if not changes and model and _key(inputs, dataset, model, result.seed, precision) != result.key:
            changes = ["the model's code, epochs or precision"]
        if changes:
            stale[path] = result, ", ".join(changes)
        else:
            present.add(result.key)
    # Seed by seed, so that an interrupted command leaves a row for every model as early as possible.
    wanted = [
        make_job(inputs, dataset, m, seed, precision, store) for seed in range(inputs.protocol.seeds) for m in models
    ]
    absent = [job for job in wanted if job.key not in present]
    shelved = [job for job in absent if _shelf(store, job.key).result_path(job.model, job.seed).exists()]
    jobs = [job for job in absent if all(job is not other for other in shelved)]
    return Plan(jobs, [job for job in wanted if job.key in present], stale, shelved)


def _move(source: Store, path: Path, target: Store, model: str, seed: int) -> None:
    """Move a run. Its result file goes last, so that a move that was cut short is made again."""
    folder, destination = source.model_folder(model, seed), target.model_folder(model, seed)
    if folder.exists():
        shutil.rmtree(destination, ignore_errors=True)
        destination.parent.mkdir(parents=True, exist_ok=True)
        folder.rename(destination)
    target.result_path(model, seed).parent.mkdir(parents=True, exist_ok=True)
    path.replace(target.result_path(model, seed))


def tidy(plan: Plan, store: Store) -> None:
    """Set stale results aside, where the command that made them will find them, and fetch back those that fit."""
    for path, (result, _) in plan.stale.items():
        _move(store, path, _shelf(store, result.key), result.model, result.seed)
    if plan.stale:
        reasons = "; ".join(dict.fromkeys(reason for _, reason in plan.stale.values()))
        warn(
            f"Moved {len(plan.stale)} earlier results to {store.root / 'superseded'}, because of a change in "
            f"{reasons}. The command that made them brings them back."
        )
    for job in plan.shelved:
        shelf = _shelf(store, job.key)
        _move(shelf, shelf.result_path(job.model, job.seed), store, job.model, job.seed)
        shutil.rmtree(shelf.root)
    if reused := len(plan.done) + len(plan.shelved):
        say(f"{reused} of {reused + len(plan.jobs)} runs are done already.")
