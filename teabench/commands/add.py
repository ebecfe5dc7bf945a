"""`teabench add`."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from teabench.data.dataset import Dataset
from teabench.data.portable import portable_names
from teabench.data.records import Ids
from teabench.data.split import Split
from teabench.display.table import plural
from teabench.errors import TeabenchError, some
from teabench.extensions.registry import Registry
from teabench.files import digest
from teabench.metrics.outcomes import Outcomes
from teabench.report.board import write_page
from teabench.results.result import ModelInfo, Result, RunId
from teabench.results.store import Store
from teabench.runs.inputs import Inputs
from teabench.runs.origin import Origin
from teabench.runs.record import Recorder
from teabench.tasks.answers import Answers
from teabench.tasks.task import Task


def _outcomes(task: Task, dataset: Dataset, split: Split, path: Path, threshold: float | None) -> Outcomes:
    """Predictions may name the photos as `teabench data export` does, or as the dataset does."""
    faults, categories = [], dict(enumerate(dataset.classes, 1))
    for names in (portable_names(dataset), [record.file for record in dataset.records]):
        records = [replace(dataset.records[n], file=names[n], split=None) for n in split.numbers("test")]
        ids = {record.file: Ids(number, categories) for number, record in enumerate(records, 1)}
        try:
            outcomes = task.exchange.outcomes(Answers(records, dataset.classes, ids), path, None, threshold)
            if unknown := sorted(set(outcomes.classes) - set(dataset.classes)):
                raise TeabenchError(f"{path} predicts {some(map(repr, unknown))}, which the data does not have.")
            if absent := task.exchange.unpredicted(outcomes):
                raise TeabenchError(
                    f"{path} has nothing for {some(records[place].file for place in absent)}. Predict on every test "
                    "image, and keep the weak detections too."
                )
            return outcomes
        except TeabenchError as error:
            faults.append(error)
    where = "" if split.fold is None else f"For fold {split.fold}: "
    raise TeabenchError(f"{where}{faults[0]}")


def add(
    out: Path | str,
    name: str,
    predictions: Sequence[Path | str] | Path | str,
    *,
    threshold: float | None = None,
    pretraining: str | None = None,
    trained_on: Path | str | None = None,
    force: bool = False,
    plugins: Iterable[Path | str] = (),
) -> Path:
    """Score another framework's predictions as the row `name`, marked as trained elsewhere. Returns the page's path.

    `predictions` has one file for each run: with folds, in order of fold, and again for each further seed. Each must
    cover that run's test images. A detector's precision, recall and F1 need a `threshold` that was chosen on
    validation images. A row that was added under this name is replaced; one that teabench trained is not.
    The leaderboard's data is read again, from `trained_on` if it has moved.
    """
    store, registry = Store.existing(out, force), Registry(plugins)
    paths = [Path(predictions)] if isinstance(predictions, str | Path) else list(map(Path, predictions))
    if absent := [path for path in paths if not path.is_file()]:
        raise TeabenchError(f"{absent[0]} is not a file.")
    if not name.strip():
        raise TeabenchError("Give the row a --name.")
    with store.locked():
        earlier = {path: result for path, result in store.results().items() if result.model == name}
        if any(result.training or not (force or store.made_here(result)) for result in earlier.values()):
            raise TeabenchError(f"{store.root} has a row '{name}' that was not added there. Choose another --name.")
        first = next(iter(store.results().values()))
        origin = Origin(store, first, registry, trained_on, pixels=False)
        dataset, splits, source = origin.dataset, origin.splits, origin.source
        suite = registry.suite(first.suite)
        inputs = Inputs(registry, suite, source.spec, first.protocol, source.skip_unreadable, first.dataset.arguments)
        if not paths or len(paths) % len(splits.each):
            raise TeabenchError(
                f"This leaderboard has {plural(len(splits.each), 'fold')}, so give a file for each, in order, and not "
                f"{len(paths)}. `teabench data export --folds {len(splits.each)}` writes the folds."
            )
        contents = [path.read_bytes() for path in paths]
        code = digest([hashlib.sha256(content).hexdigest() for content in contents])
        about = ModelInfo(
            title=name, plugin="trained elsewhere", code=code, training_version=0, pretraining=pretraining
        )
        recorder, results = Recorder(inputs, dataset, splits, store), []
        for seed, path in enumerate(paths):
            split = splits.each[seed % len(splits.each)]
            outcomes, run = _outcomes(inputs.task, dataset, split, path, threshold), RunId(name, split.fold, seed)
            result = Result(
                schema_version=2,
                suite=inputs.suite.name,
                **run._asdict(),
                key=digest([splits.fingerprint, code, threshold, run]),
                parameters=None,
                gflops=None,
                metrics=inputs.task.scores(outcomes),
                about=about,
                protocol=splits.protocol,
                recipe=None,
                max_detections=0,
                training=None,
                **recorder.context(outcomes, split),
            )
            results.append(result)
        store.private.claim(*map(store.predictions_path, results))
        for path, result in earlier.items():
            store.private.remove(store.predictions_path(result))
            path.unlink()
        for result, content in zip(results, contents, strict=True):
            store.private.write(store.predictions_path(result), content)
            store.save(result)
        write_page(store, registry)
    return store.root / "README.md"
