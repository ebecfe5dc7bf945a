"""`teabench data export`."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from teabench.data.portable import portable_names, write_photo
from teabench.data.records import SPLITS, Record
from teabench.data.split import asked_splits
from teabench.errors import TeabenchError, suggest
from teabench.extensions.registry import Registry
from teabench.outputs import FolderFiles, refuse_inside
from teabench.runs.inputs import DataOptions, resolve


def export_data(
    path: Path | str | None,
    suite: str,
    to: Path | str,
    *,
    layout: str | None = None,
    folds: int | None = None,
    force: bool = False,
    plugins: Iterable[Path | str] = (),
    **options: Unpack[DataOptions],
) -> Path:
    """Write teabench's split in the folder `to` or, with `folds`, each fold in `to/foldN`. Returns `to`.

    `layout` is `--as`: `folders` for classes, and `yolo` (the default) or `coco` for boxes. Photos are upright,
    labels are repaired, and leaked images and spare copies are left out. An earlier export there is replaced whole.
    """
    inputs, root = resolve(Registry(plugins), suite, path, options, folds=folds), Path(to)
    layouts = inputs.task.exchange.layouts
    if (layout := layout or next(iter(layouts))) not in layouts:
        raise TeabenchError(f"The suite '{suite}' cannot be exported as '{layout}'. {suggest(layout, layouts)}")
    if inputs.spec.path:
        refuse_inside(root, inputs.spec.path, "--to")
    dataset = inputs.load(pixels=False)
    renamed = [replace(r, file=name) for r, name in zip(dataset.records, portable_names(dataset), strict=True)]
    originals = {new.file: old for new, old in zip(renamed, dataset.records, strict=True)}

    wanted: dict[Path, Record | str] = {}
    for split in asked_splits(dataset.records, inputs.protocol).each:
        folder = root if split.fold is None else root / f"fold{split.fold}"
        parts = {part: [renamed[number] for number in split.numbers(part)] for part in SPLITS}
        wanted |= {folder / name: content for name, content in layouts[layout](parts, dataset.classes).items()}

    outputs = FolderFiles(root, ".generated", force)
    outputs.claim(*wanted)
    outputs.remove(*(old for old in outputs.under(root) if old not in wanted))  # or two splits would mix
    for target, content in wanted.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)  # it may be a link, and a photo must not be written through that
        if isinstance(content, str):
            target.write_text(content, encoding="utf-8", newline="\n")
        else:
            write_photo(dataset, originals[content.file], target)
    return root
