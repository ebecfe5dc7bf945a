"""`teabench data check` and `teabench data list`."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from teabench import files
from teabench.console import warn
from teabench.data.cache import place
from teabench.data.dataset import Dataset
from teabench.data.split import Splits, make_splits, one_split
from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.report.audit import contact_sheet
from teabench.runs.inputs import DataOptions, resolve


@dataclass(frozen=True)
class Audit:
    dataset: Dataset
    """Its `records`, `notes` and `copies` are the findings."""
    splits: Splits
    sheet: Path


def check_data(
    path: Path | str | None,
    suite: str,
    *,
    folds: int | None = None,
    sheet: Path | str | None = None,
    plugins: Iterable[Path | str] = (),
    **options: Unpack[DataOptions],
) -> Audit:
    """Audit a dataset and draw a contact sheet. Raises `TeabenchError` where `run` would refuse it."""
    inputs = resolve(Registry(plugins), suite, path, options, folds=folds)
    if sheet and inputs.spec.path:
        files.refuse_inside(Path(sheet), inputs.spec.path, "--sheet")
    dataset = inputs.load(pixels=False)
    splits = make_splits(dataset.records, inputs.protocol)
    target = Path(sheet or place.root() / "sheets" / f"{files.slug(inputs.spec.name.lower())}.jpg")
    files.write(target, contact_sheet(dataset))
    return Audit(dataset, splits, target)


def list_data(
    path: Path | str | None,
    suite: str,
    *,
    folds: int | None = None,
    plugins: Iterable[Path | str] = (),
    **options: Unpack[DataOptions],
) -> list[dict[str, Any]]:
    """Each image as the harness sees it: its `file`, `split`, `group`, upright size and labels.

    With folds, `fold` is the one that tests the image (None for a spare copy), and `split` is its part in
    fold 0. Data that cannot be split is listed all the same, with a warning and a `split` of None.
    """
    inputs = resolve(Registry(plugins), suite, path, options, folds=folds)
    dataset = inputs.load(pixels=False)
    try:
        each = (make_splits if inputs.protocol.folds else one_split)(dataset.records, inputs.protocol).each
    except TeabenchError as error:
        warn(f"This data cannot be split. {error}")
        each = ()
    tested_in = {number: split.fold for split in each for number in split.numbers("test")}
    lines = []
    for number, record in enumerate(dataset.records):
        line: dict[str, Any] = {"file": record.file, "split": each[0].parts[number] if each else None}
        if inputs.protocol.folds:
            line["fold"] = tested_in.get(number)
        line |= {"group": dataset.group_numbers[number], "width": record.width, "height": record.height}
        lines.append(line | dataset.labelling.listed(record))
    return sorted(lines, key=lambda line: line["file"])
