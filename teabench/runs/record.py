"""Turning a finished training into its result file, predictions and pictures."""

import io
import json
import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from teabench import files
from teabench.data.dataset import Dataset
from teabench.data.notes import Note
from teabench.data.records import Record
from teabench.data.spec import Credit
from teabench.metrics.outcomes import Outcomes
from teabench.metrics.scoring import outcomes_of, scores
from teabench.report.gallery import CAPTIONS
from teabench.results import exchange
from teabench.results.result import DatasetInfo, Failure, ModelInfo, Result
from teabench.results.store import CHECKPOINT, Store
from teabench.results.verify import extra_metrics
from teabench.runs.illustrate import illustrations
from teabench.runs.inputs import Inputs
from teabench.training.job import Job, Trained

_SAMPLES = 16
_ABSOLUTE_PATH = re.compile(r"(?<![\w:/.])(?:[A-Za-z]:)?(?:[\\/]+[^\\/:'\"\n]+)+[\\/]+")


def without_paths(text: str) -> str:
    """A cause that is safe to publish: folders, which may hold a user's name, are cut from its paths."""
    return _ABSOLUTE_PATH.sub("", text)[:600]


@dataclass
class Recorder:
    inputs: Inputs
    dataset: Dataset
    store: Store

    @cached_property
    def test(self) -> tuple[Record, ...]:
        return self.dataset.part("test")

    def _context(self, outcomes: Outcomes) -> dict[str, Any]:
        """The parts of a result that can change without any training: groups, slices, credit, plugins' metrics."""
        data, numbers = self.dataset, dict[str | None, int]()
        groups = tuple(numbers.setdefault(record.group, len(numbers)) for record in self.test)
        slices = {column: tuple(record.tags.get(column) for record in self.test) for column in data.slices}
        outcomes = outcomes.model_copy(update={"groups": groups, "slices": slices})
        info = DatasetInfo(
            **data.spec.model_dump(include=set(Credit.model_fields)),
            fingerprint=data.fingerprint,
            expected_fingerprint=data.spec.fingerprint,
            images={"train": len(data.part("train")), "val": len(data.part("val")), "test": len(self.test)},
            own_split=data.own_split,
            leaked=len(data.notes.get(Note.LEAKED, ())),
            unreadable=len(data.notes.get(Note.UNREADABLE, ())),
            arguments=self.inputs.arguments,
        )
        extras = extra_metrics(outcomes, self.inputs.registry.metrics.values())
        return {"outcomes": outcomes, "dataset": info, "extra_metrics": extras}

    def refresh(self) -> None:
        """Bring the stored results and the files beside them up to date with this command."""
        for path, result in self.store.results().items():
            context = self._context(result.outcomes)
            context["extra_metrics"] = result.extra_metrics | context["extra_metrics"]
            if (fresh := result.model_copy(update=context)) != result:
                self.store.save(fresh, path)
            (self.store.model_folder(result.model, result.seed) / CHECKPOINT).unlink(missing_ok=True)
            self._save_samples(result)
        truth = self.store.root / "models" / f"test-truth{exchange.SUFFIX[self.dataset.task]}"
        files.write(truth, exchange.truth_text(self.test, self.dataset.classes))

    def _save_samples(self, result: Result) -> None:
        if self.dataset.pack and not (path := self.store.samples_path(result)).exists():
            stream = io.BytesIO()
            np.save(stream, self.dataset.pack.read([record.digest for record in self.test[:_SAMPLES]]))
            files.write(path, stream.getvalue())

    def _save_pictures(self, job: Job, trained: Trained) -> None:
        folder = job.folder / "pictures"
        shutil.rmtree(folder, ignore_errors=True)
        if job.seed == 0 and (pictures := illustrations(self.dataset, job, trained)):
            for number, (_, picture) in enumerate(pictures):
                files.write(folder / f"{number}.jpg", picture)
            files.write(folder / CAPTIONS, json.dumps([caption for caption, _ in pictures]))

    def success(self, job: Job, trained: Trained) -> Result:
        registry = self.inputs.registry
        model = registry.model(job.model)
        outcomes = outcomes_of(trained.predictions, self.test, job.classes)
        if job.task == "detection":
            outcomes = outcomes.model_copy(update={"threshold": trained.threshold})
        about = ModelInfo(
            title=model.title or model.name,
            plugin=registry.plugin_of(model),
            code=job.code,
            pretraining=model.pretraining if job.protocol.pretrained else None,
            citation=model.citation,
            extends=model.extends,
            modules=model.modules,
            role=model.role,
        )
        result = Result(
            schema_version=1,
            suite=self.inputs.suite.name,
            model=job.model,
            seed=job.seed,
            key=job.key,
            parameters=trained.parameters,
            gflops=trained.gflops,
            metrics=scores(outcomes),
            about=about,
            protocol=job.protocol,
            recipe=model.recipe,
            max_detections=job.max_detections,
            hardware=trained.hardware,
            versions=trained.versions,
            training=trained.training,
            **self._context(outcomes),
        )
        by_file = dict(zip((record.file for record in self.test), trained.predictions, strict=True))
        rows = exchange.prediction_rows(by_file, job.classes, trained.threshold)
        files.write(job.folder / f"predictions{exchange.SUFFIX[job.task]}", exchange.prediction_text(rows))
        self._save_samples(result)
        self._save_pictures(job, trained)
        self.store.save(result)
        for leftover in (CHECKPOINT, "error.log", "model.onnx"):
            (job.folder / leftover).unlink(missing_ok=True)
        return result

    def failure(self, failure: Failure) -> Failure:
        safe = failure.model_copy(update={"cause": without_paths(failure.cause)})
        self.store.save_failure(safe)
        return safe
