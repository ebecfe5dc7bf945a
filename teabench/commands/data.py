"""`teabench data check` and `teabench data list`."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from teabench import files
from teabench.data.cache import place
from teabench.data.dataset import Dataset
from teabench.extensions.registry import Registry
from teabench.report.audit import contact_sheet
from teabench.runs.inputs import DataOptions, resolve


@dataclass(frozen=True)
class Audit:
    dataset: Dataset
    """Its `records`, `notes` and `copies` are the findings."""
    sheet: Path


def check_data(
    path: Path | str | None,
    suite: str,
    *,
    sheet: Path | str | None = None,
    plugins: Iterable[Path | str] = (),
    **options: Unpack[DataOptions],
) -> Audit:
    """Audit a dataset and draw a contact sheet. Raises `TeabenchError` where `run` would refuse it."""
    inputs = resolve(Registry(plugins), suite, path, options)
    if sheet and inputs.spec.path:
        files.refuse_inside(Path(sheet), inputs.spec.path, "--sheet")
    dataset = inputs.load(pixels=False)
    target = Path(sheet or place.root() / "sheets" / f"{files.slug(inputs.spec.name.lower())}.jpg")
    files.write(target, contact_sheet(dataset))
    return Audit(dataset, target)


def list_data(
    path: Path | str | None, suite: str, *, plugins: Iterable[Path | str] = (), **options: Unpack[DataOptions]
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
