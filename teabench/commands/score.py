"""`teabench score`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack

from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.results.verify import extra_metrics
from teabench.runs.inputs import DataOptions, resolve
from teabench.tasks.answers import Answers
from teabench.tasks.registry import TASKS


def score(
    suite: str,
    truth: Path | str,
    predictions: Path | str,
    *,
    threshold: float | None = None,
    plugins: Iterable[Path | str] = (),
    **options: Unpack[DataOptions],
) -> dict[str, Any]:
    """Score any framework's predictions. A detector's precision, recall and F1 need a `threshold`.

    `truth` is a table or a COCO file, or any data that `run` reads with these `options`.
    """
    registry, truth, predictions = Registry(plugins), Path(truth).expanduser(), Path(predictions).expanduser()
    task, encoding = TASKS[registry.suite(suite).task], options.get("encoding")
    if not predictions.is_file():
        raise TeabenchError(f"{predictions} is not a file.")
    if truth.is_dir() or truth.suffix.lower() not in task.exchange.truth_suffixes:
        answers = Answers.of(resolve(registry, suite, truth, options).load(pixels=False))
    elif not truth.is_file():
        raise TeabenchError(f"{truth} is not a file.")
    elif other := next((name for name, value in options.items() if value and name != "encoding"), None):
        raise TeabenchError(f"--{other.replace('_', '-')} is for a dataset. Give the folder of {truth} as the truth.")
    else:
        answers = task.exchange.answers(truth, encoding)
    outcomes = task.exchange.outcomes(answers, predictions, encoding, threshold)
    extras = {name: extra.value for name, extra in extra_metrics(outcomes, registry.metrics.values()).items()}
    return task.scores(outcomes) | ({"extra_metrics": extras} if extras else {})
