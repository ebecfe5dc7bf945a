"""`teabench score`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.results.verify import extra_metrics
from teabench.tasks.registry import TASKS


def score(
    suite: str,
    truth: Path | str,
    predictions: Path | str,
    *,
    threshold: float | None = None,
    encoding: str | None = None,
    plugins: Iterable[Path | str] = (),
) -> dict[str, Any]:
    """Score any framework's predictions. A detector's precision, recall and F1 need a `threshold`."""
    registry, paths = Registry(plugins), (Path(truth), Path(predictions))
    task = TASKS[registry.suite(suite).task]
    if absent := [path for path in paths if not path.is_file()]:
        raise TeabenchError(f"{absent[0]} is not a file.")
    outcomes = task.exchange.outcomes(*paths, encoding, threshold)
    extras = {name: extra.value for name, extra in extra_metrics(outcomes, registry.metrics.values()).items()}
    return task.scores(outcomes) | ({"extra_metrics": extras} if extras else {})
