"""Scoring trained runs again, on another test set or in another runtime."""

from collections.abc import Sequence
from dataclasses import dataclass

from teabench.console import say, warn
from teabench.data.dataset import Dataset
from teabench.data.notes import Note
from teabench.data.outside import Outside, as_test_set, inherited_options
from teabench.data.records import Record
from teabench.data.spec import DatasetSpec
from teabench.display.table import plural
from teabench.errors import TeabenchError, some
from teabench.files import digest
from teabench.inference.runtimes import TORCH
from teabench.inference.scale import scale_remark, with_tiles
from teabench.report.audit import finding_lines
from teabench.results.result import Evaluation, OtherData, Result
from teabench.results.store import Store
from teabench.runs.exports import Exporter
from teabench.runs.origin import Origin
from teabench.runs.record import described
from teabench.tasks.task import Prediction, Scored
from teabench.workers import calls

_EXAMPLES = 3


@dataclass(frozen=True)
class OtherTest:
    outside: Outside
    facts: OtherData


def other_test(origin: Origin, spec: DatasetSpec, skip_unreadable: bool, name: str, tile_size: int | None) -> OtherTest:
    """Read another dataset as a test set for the origin's models, and say what became of its photos."""
    training, written = origin.written, origin.read(spec, skip_unreadable, tile_size)
    if options := inherited_options(written, training):
        written = origin.read(spec.model_copy(update=options), skip_unreadable, tile_size)
    outside = as_test_set(written, training, origin.result.outcomes.classes)
    tested = outside.split.part("test")
    say(f"{name}: testing on {len(tested):,} of {plural(len(outside.dataset.records), 'image')}.")
    for line in finding_lines(outside.dataset, outside.notes, _EXAMPLES):
        say(line)
    sides = [max(record.width, record.height) for record in tested]
    if tile_size is None and (remark := scale_remark(origin.result, sides)):
        warn(remark)
    if options:
        say(f"  Read as the training data was: {', '.join('--' + key.replace('_', '-') for key in options)}.")
    if outside.renamed:
        say(f"  Classes: {some((f'{own} is {new}' for own, new in outside.renamed.items()), 20)}.")
    if outside.unknown_classes:
        warn(f"  Left out, as the models do not know them: {some(outside.unknown_classes, 20)}. --classes renames.")
    facts = OtherData(
        name=name,
        fingerprint=digest([[record.content for record in tested], tile_size]),
        tile_size=tile_size,
        synthetic=spec.synthetic,
        leaked=len(outside.notes.get(Note.IN_TRAINING, ())),
        unknown_classes=outside.unknown_classes,
    )
    return OtherTest(outside, facts)


def free_name(store: Store, facts: OtherData, force: bool) -> None:
    """One name stands for one test set. Scores on another of this name are an error or, if forced, removed."""

    def is_rival(evaluation: Evaluation) -> bool:
        data = evaluation.data
        return data is not None and data.name == facts.name and data.fingerprint != facts.fingerprint

    for path, result in store.results().items():
        if any(map(is_rival, result.evaluations)):
            if not force:
                raise TeabenchError(
                    f"{store.root} has scores on other photos, labels or windows under the name '{facts.name}'. "
                    "Choose another --name, or add --force to replace them all."
                )
            kept = tuple(evaluation for evaluation in result.evaluations if not is_rival(evaluation))
            store.save(result.model_copy(update={"evaluations": kept}), path)


@dataclass(frozen=True)
class Evaluator:
    exporter: Exporter
    device: str
    other: OtherTest | None
    """None for each run's own test images."""

    def _predict(self, result: Result, dataset: Dataset, records: Sequence[Record]) -> list[Prediction]:
        exporter, unlabelled = self.exporter, [Record("", r.digest, r.width, r.height) for r in records]
        assert dataset.pack
        weights = exporter.weights(with_tiles(result, self.other.facts.tile_size if self.other else None))
        call = calls.Predict(weights, exporter.runtime, self.device, dataset.pack, unlabelled)
        return exporter.worker.call(call)

    def __call__(self, result: Result) -> Evaluation:
        """Raises `WorkError` if the model cannot be exported or run."""
        origin, runtime, task = self.exporter.origin, self.exporter.runtime, result.task
        dataset = self.other.outside.dataset if self.other else origin.dataset
        split = self.other.outside.split if self.other else origin.split_of(result)
        file_bytes = None if runtime == TORCH else self.exporter.keep(result).stat().st_size
        records, threshold = split.part("test"), result.metrics.get("threshold")
        predictions = self._predict(result, dataset, records)
        outcomes = task.outcomes(Scored(records, predictions, result.outcomes.classes, threshold))
        if self.other:
            outcomes = described(outcomes, dataset, split.numbers("test"))
        else:
            outcomes = outcomes.model_copy(update=result.outcomes.model_dump(include={"images", "groups", "slices"}))
        return Evaluation.model_validate(
            {
                "data": self.other.facts if self.other else None,
                "runtime": runtime,
                "file_bytes": file_bytes,
                "metrics": task.scores(outcomes),
                "outcomes": outcomes,
            }
        )
