"""`teabench data check` and `teabench data list`."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from teabench.console import warn
from teabench.data.cache import place
from teabench.data.dataset import Dataset
from teabench.data.split import Splits, asked_splits, make_splits
from teabench.display.pictures import FORMATS, encoded
from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.files import slug
from teabench.outputs import refuse_inside, require_suffix
from teabench.report.audit import contact_sheet
from teabench.report.cautions import control_sentence
from teabench.runs.inputs import DataOptions, resolve


@dataclass(frozen=True)
class Audit:
    dataset: Dataset
    """Its `records`, `notes` and `copies` are the findings."""
    splits: Splits
    sheet: Path
    border_score: float | None
    """For classes, what the photos' border pixels alone score on those splits."""

    @property
    def control(self) -> str | None:
        """The border score in words."""
        if self.border_score is None:
            return None
        tested = Counter(record.label for split in self.splits.each for record in split.part("test"))
        return control_sentence(self.border_score, max(tested.values()) / tested.total())


def check_data(
    path: Path | str | None,
    suite: str,
    *,
    folds: int | None = None,
    sheet: Path | str | None = None,
    force: bool = False,
    plugins: Iterable[Path | str] = (),
    **options: Unpack[DataOptions],
) -> Audit:
    """Audit a dataset, and draw a contact sheet at `sheet` or in the cache.

    `path` is a folder, a zip or a spec; None is the suite's demo. Raises `TeabenchError` where `run` would refuse
    the data.
    """
    inputs = resolve(Registry(plugins), suite, path, options, folds=folds)
    outputs = place.single_files(force or not sheet)
    target = Path(sheet or place.claimed("sheets") / f"{slug(inputs.spec.name.lower())}.jpg")
    if sheet and inputs.spec.path:
        refuse_inside(target, inputs.spec.path, "--sheet")
    require_suffix(target, list(FORMATS), "A contact sheet is a JPEG or PNG picture", "--sheet")
    outputs.check(target)
    dataset = inputs.load(pixels=False)
    splits = inputs.settled(make_splits(dataset.records, inputs.protocol))
    outputs.write(target, encoded(contact_sheet(dataset), target.suffix))
    return Audit(dataset, splits, target, inputs.task.control(dataset, splits))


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
        each = asked_splits(dataset.records, inputs.protocol).each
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
