"""Turning a finished training into its result file, predictions and pictures."""

import io
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from teabench.data.cache.pixels import Pack
from teabench.data.dataset import Dataset, is_expected
from teabench.data.notes import Note
from teabench.data.records import SPLITS, Record
from teabench.data.spec import Credit
from teabench.data.split import Split, Splits
from teabench.display.pictures import encoded
from teabench.interface.model import Model
from teabench.metrics.outcomes import Outcomes
from teabench.protocol import TRAINING_VERSION
from teabench.results.result import DatasetInfo, Failure, ModelInfo, Result
from teabench.results.store import CAPTIONS, CHECKPOINT, ERROR_LOG, WEIGHTS, Source, Store, metadata_of
from teabench.results.verify import extra_metrics
from teabench.runs.inputs import Inputs
from teabench.runs.privacy import publishable
from teabench.tasks.task import Scored
from teabench.training.job import Job, Trained, max_detections

_SAMPLES = 16


def described(outcomes: Outcomes, dataset: Dataset, numbers: list[int]) -> Outcomes:
    """The outcomes of the dataset's images of these numbers, with their groups and conditions."""
    slices = {column: tuple(dataset.records[n].tags.get(column) for n in numbers) for column in dataset.slices}
    groups = tuple(dataset.group_numbers[number] for number in numbers)
    return outcomes.model_copy(update={"images": tuple(numbers), "groups": groups, "slices": slices})


def _samples(pack: Pack, test: Sequence[Record]) -> np.ndarray:
    """Whole fitted photos for timing: of the commonest shape, and together about one batch of windows."""
    usual = [test[place] for place in pack.usual(test)]
    count = math.ceil(_SAMPLES / pack.resize.windows(usual[0].width, usual[0].height))
    return np.stack([pack.photo(record.digest) for record in usual[:count]])


@dataclass
class Recorder:
    inputs: Inputs
    dataset: Dataset
    splits: Splits
    store: Store
    arguments: tuple[str, ...] = ()
    """Those of the command that change how its models are trained."""

    @cached_property
    def _shared_facts(self) -> dict[str, Any]:
        data, splits = self.dataset, self.splits
        return data.spec.model_dump(include=set(Credit.model_fields)) | {
            "fingerprint": data.fingerprint,
            "expected_fingerprint": None if is_expected(data, splits) else data.spec.fingerprint,
            "split_fingerprint": splits.fingerprint,
            "long_sides": data.long_sides,
            "own_split": splits.own,
            "leaked": len(splits.notes.get(Note.LEAKED, ())),
            "spare_copies": len(splits.notes.get(Note.SCORED_ONCE, ())),
            "unreadable": len(data.notes.get(Note.UNREADABLE, ())),
            "background": len(data.notes.get(Note.NO_LABEL_FILE, ())),
            "border_score": self.inputs.task.control(data, splits),
            "arguments": self.inputs.arguments,
        }

    def context(self, outcomes: Outcomes, split: Split) -> dict[str, Any]:
        """The parts of a result that can change without any training: groups, slices, credit, plugins' metrics."""
        outcomes, classes = described(outcomes, self.dataset, split.numbers("test")), set(self.dataset.classes)
        info = DatasetInfo(
            **self._shared_facts,
            images={part: split.parts.count(part) for part in SPLITS},
            untrained=tuple(sorted(classes - split.classes("train"))),
            unvalidated=tuple(sorted(classes - split.classes("val"))),
        )
        extras = extra_metrics(outcomes, self.inputs.registry.metrics.values())
        return {"outcomes": outcomes, "dataset": info, "extra_metrics": extras}

    def _about(self, model: Model, code: str) -> ModelInfo:
        return ModelInfo(
            title=model.title or model.name,
            plugin=self.inputs.registry.plugin_of(model),
            code=code,
            training_version=TRAINING_VERSION,
            arguments=self.arguments,
            pretraining=model.pretraining if self.splits.protocol.pretrained else None,
            citation=model.citation,
            study=model.study,
            extends=model.extends,
            modules=model.modules,
            role=model.role,
        )

    def start(self, chosen: list[Model], jobs: list[Job]) -> None:
        """Reserve the jobs' files, and bring the stored results and the files beside them up to date."""
        store, exchange, models = self.store, self.inputs.task.exchange, {model.name: model for model in chosen}
        names = (WEIGHTS, CHECKPOINT, ERROR_LOG, f"predictions{exchange.suffix}")
        store.private.claim(*(store.model_folder(job.run) / name for job in jobs for name in names))
        store.save_source(Source(spec=self.dataset.spec.absolute(), skip_unreadable=self.inputs.skip_unreadable))
        for split in self.splits.each:
            truth = exchange.truth(split.part("test"), self.dataset.classes)
            store.private.write(store.truth_path(split.fold, exchange.suffix), truth)
        for path, result in store.results().items():
            changes = self.context(result.outcomes, self.splits.of(result.fold))
            changes["extra_metrics"] = result.extra_metrics | changes["extra_metrics"]
            if model := models.get(result.model):
                changes["about"] = self._about(model, result.about.code)
            if (fresh := result.model_copy(update=changes)) != result:
                store.save(fresh, path)
            checkpoint = store.model_folder(result.run) / CHECKPOINT
            if metadata_of(checkpoint).get("key") == result.key:
                store.private.remove(checkpoint)
            self._save_samples(fresh)

    def _save_samples(self, result: Result) -> None:
        if self.dataset.pack and not (path := self.store.samples_path(result)).exists():
            stream = io.BytesIO()
            np.save(stream, _samples(self.dataset.pack, self.splits.each[0].part("test")))
            self.store.private.write(path, stream.getvalue())

    def _save_pictures(self, job: Job, scored: Scored, trained: Trained) -> None:
        def picture_of(record: Record, side: int) -> Image.Image:
            width, height = job.pack.resize.content(record.width, record.height)
            scale = side / max(record.width, record.height)
            size = max(1, round(scale * record.width)), max(1, round(scale * record.height))
            pixels = job.pack.photo(record.digest)[:height, :width]
            return Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC)

        private, listing = self.store.private, self.store.model_folder(job.run) / CAPTIONS
        if pictures := self.inputs.task.views.illustrations(scored, picture_of, trained.heatmaps, self.dataset.slices):
            for number, (_, picture) in enumerate(pictures):
                private.write(listing.with_name(f"{number}.jpg"), encoded(picture))
            private.write(listing, json.dumps([caption for caption, _ in pictures]))

    def success(self, job: Job, trained: Trained) -> Result:
        task, split, private = self.inputs.task, self.splits.of(job.fold), self.store.private
        scored = Scored(split.part("test"), trained.predictions, job.classes, trained.threshold)
        outcomes, tuning = task.outcomes(scored), trained.training.tuning
        result = Result(
            schema_version=2,
            suite=self.inputs.suite.name,
            model=job.model,
            fold=job.fold,
            seed=job.seed,
            key=job.key,
            parameters=trained.parameters,
            gflops=trained.gflops,
            metrics=task.scores(outcomes),
            about=self._about(self.inputs.registry.model(job.model), job.code),
            protocol=job.protocol,
            recipe=job.recipe.model_copy(update={"learning_rate": tuning.learning_rate})
            if job.recipe and tuning
            else None,
            max_detections=max_detections(job.train + job.val),
            training=trained.training,
            **self.context(outcomes, split),
        )
        by_file = dict(zip((record.file for record in scored.records), trained.predictions, strict=True))
        predictions, folder = self.store.predictions_path(result), self.store.model_folder(job.run)
        private.write(predictions, task.exchange.text(task.exchange.rows(by_file, job.classes, trained.threshold)))
        kept = {predictions, folder / WEIGHTS, folder / CHECKPOINT}
        private.remove(*(path for path in private.under(folder) if path not in kept))  # of an earlier attempt
        self._save_samples(result)
        if job.is_illustrated:
            self._save_pictures(job, scored, trained)
        self.store.save(result)
        private.remove(folder / CHECKPOINT, folder / ERROR_LOG)
        return result

    def failure(self, failure: Failure, trace: str = "") -> Failure:
        safe = failure.model_copy(update={"cause": publishable(failure.cause)})
        self.store.save_failure(safe)
        if trace:
            self.store.private.write(self.store.model_folder(failure.run) / ERROR_LOG, trace)
        return safe
