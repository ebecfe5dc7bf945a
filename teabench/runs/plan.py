"""Deciding what to train: only what the output folder lacks for this data, these settings and this code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from teabench.data.dataset import Dataset
from teabench.data.records import Record
from teabench.data.split import Split, Splits
from teabench.errors import TeabenchError
from teabench.extensions.registry import why_unavailable
from teabench.files import digest
from teabench.interface.model import Model, Recipe
from teabench.protocol import TRAINING_VERSION
from teabench.results.result import Failure, Result, RunId
from teabench.results.store import Store
from teabench.results.verify import conditions, conditions_for, differences
from teabench.runs.inputs import Inputs
from teabench.training.job import Job


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    """What has to be trained."""
    done: list[Job]
    stale: dict[Path, tuple[Result, str]]
    """Results that cannot stay on this leaderboard, and why."""
    shelved: list[Job]
    """Runs whose results were set aside earlier and fit again."""


@dataclass(frozen=True)
class Effort:
    """How a command trains its models, beyond what the protocol fixes for every row."""

    precision: str = "auto"
    lr: float | None = None
    tune: bool = False

    def __post_init__(self) -> None:
        if self.precision not in ("auto", "fp32"):
            raise TeabenchError(f"The precision must be auto or fp32, not '{self.precision}'.")
        if self.lr is not None and not 0 < self.lr < float("inf"):
            raise TeabenchError(f"--lr must be above 0, not {self.lr:g}.")
        if self.lr and self.tune:
            raise TeabenchError("--lr fixes the learning rate and --tune searches for it. Give one of them.")

    def recipe_of(self, model: Model) -> Recipe | None:
        if model.fit:
            return None
        return model.recipe.model_copy(update={"learning_rate": self.lr}) if self.lr or self.tune else model.recipe

    @property
    def arguments(self) -> tuple[str, ...]:
        rate = ["--lr", f"{self.lr:g}"] if self.lr else ["--tune"] if self.tune else []
        return (*rate, "--precision", self.precision) if self.precision != "auto" else tuple(rate)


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


@dataclass(frozen=True)
class Planner:
    inputs: Inputs
    dataset: Dataset
    splits: Splits
    effort: Effort
    codes: Mapping[str, str]
    """The hash of each chosen model's code."""
    store: Store

    def key(self, run: RunId) -> str:
        protocol, model = self.splits.protocol, self.inputs.registry.model(run.model)
        recipe = self.effort.recipe_of(model)
        settings = [
            protocol.shared(),
            protocol.epochs_of(run.model),
            recipe and recipe.model_dump(),
            self.effort.precision,
            bool(recipe and self.effort.lr),
        ]
        data = [self.inputs.suite.name, self.splits.fingerprint]
        return digest([TRAINING_VERSION, data, settings, self.codes[run.model], run])

    def job(self, model: str, split: Split, seed: int) -> Job:
        run = RunId(model, split.fold, seed)
        assert self.dataset.pack
        return Job(
            model=model,
            fold=split.fold,
            seed=seed,
            key=self.key(run),
            code=self.codes[model],
            task=self.inputs.suite.task,
            protocol=self.splits.protocol,
            recipe=self.effort.recipe_of(self.inputs.registry.model(model)),
            rate_is_fixed=bool(self.effort.lr),
            precision=self.effort.precision,
            classes=self.dataset.classes,
            pack=self.dataset.pack,
            train=split.part("train"),
            val=split.part("val"),
            test=tuple(Record("", record.digest, record.width, record.height) for record in split.part("test")),
            folder=self.store.model_folder(run).resolve(),
            plugin_files=self.inputs.registry.files,
        )

    def plan(self) -> Plan:
        now = conditions_for(self.inputs.suite.name, self.splits.fingerprint, self.splits.protocol)
        stale, present = {}, set()
        for path, result in self.store.results().items():
            changes = differences(conditions(result), now)
            if not changes and result.model in self.codes and self.key(result.run) != result.key:
                changes = ["the model's code, recipe, epochs or precision"]
            if changes:
                stale[path] = result, ", ".join(changes)
            else:
                present.add(result.key)
        # Fold by fold, so that an interrupted command leaves a row for every model as early as possible.
        wanted = [self.job(model, split, seed) for seed, split in self.splits.runs() for model in self.codes]
        absent = [job for job in wanted if job.key not in present]
        shelved = {job.key: job for job in absent if self.store.shelf(job.key).result_path(job.run).exists()}
        jobs = [job for job in absent if job.key not in shelved]
        return Plan(jobs, [job for job in wanted if job.key in present], stale, list(shelved.values()))
