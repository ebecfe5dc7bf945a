"""The commands that only look: `models`, `score`, `data check` and `data list`."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from teabench import files
from teabench.data import cache
from teabench.data.dataset import Dataset
from teabench.errors import TeabenchError
from teabench.metrics import external
from teabench.metrics.outcomes import Outcomes
from teabench.metrics.scoring import scores
from teabench.plugins.registry import Registry, why_unavailable
from teabench.report.audit import contact_sheet
from teabench.results.verify import extra_metrics
from teabench.runs.inputs import DataOptions, resolve

Files = Iterable[Path | str]


@dataclass(frozen=True)
class Audit:
    dataset: Dataset
    """Its `records`, `notes` and `copies` are the findings."""
    sheet: Path


def models(*, plugins: Files = ()) -> list[dict[str, Any]]:
    """Every registered model, its plugin, and why it is unavailable if it is."""
    registry, listed = Registry(plugins), []
    for model in sorted(registry.models.values(), key=lambda model: model.suite, reverse=True):
        reason = why_unavailable(model)
        facts = {"name": model.name, "suite": model.suite, "plugin": registry.plugin_of(model)}
        listed.append(facts | {"available": reason is None, "reason": reason, "pretraining": model.pretraining})
    return listed


def score(
    suite: str,
    truth: Path | str,
    predictions: Path | str,
    *,
    threshold: float | None = None,
    encoding: str | None = None,
    plugins: Files = (),
) -> dict[str, Any]:
    """Score any framework's predictions. A detector's precision, recall and F1 need a `threshold`."""
    registry, paths = Registry(plugins), (Path(truth), Path(predictions))
    task = registry.suite(suite).task
    if absent := [path for path in paths if not path.is_file()]:
        raise TeabenchError(f"{absent[0]} is not a file.")
    outcomes: Outcomes
    if task == "classification":
        outcomes = external.classification_outcomes(*paths, encoding)
    else:
        outcomes = external.detection_outcomes(*paths, encoding).model_copy(update={"threshold": threshold})
    extras = {name: extra.value for name, extra in extra_metrics(outcomes, registry.metrics.values()).items()}
    return scores(outcomes) | ({"extra_metrics": extras} if extras else {})


def check_data(
    path: Path | str | None,
    suite: str,
    *,
    sheet: Path | str | None = None,
    plugins: Files = (),
    **options: Unpack[DataOptions],
) -> Audit:
    """Audit a dataset and draw a contact sheet. Raises `TeabenchError` where `run` would refuse it."""
    inputs = resolve(Registry(plugins), suite, path, options)
    if sheet and inputs.spec.path:
        files.refuse_inside(Path(sheet), inputs.spec.path, "--sheet")
    dataset = inputs.load(pixels=False)
    target = Path(sheet or cache.root() / "sheets" / f"{files.slug(inputs.spec.name.lower())}.jpg")
    files.write(target, contact_sheet(dataset))
    return Audit(dataset, target)


def list_data(
    path: Path | str | None, suite: str, *, plugins: Files = (), **options: Unpack[DataOptions]
) -> list[dict[str, Any]]:
    """Each image as the harness sees it."""
    dataset, listed = resolve(Registry(plugins), suite, path, options).load(pixels=False), []
    for record in sorted(dataset.records, key=lambda record: record.file):
        line: dict[str, Any] = {
            "file": record.file,
            "split": record.split,
            "width": record.width,
            "height": record.height,
        }
        if dataset.task == "classification":
            line["label"] = record.label
        else:
            line |= {
                "boxes": [list(box[:4]) for box in record.objects],
                "labels": [b.label for b in record.objects],
            }
        listed.append(line)
    return listed
