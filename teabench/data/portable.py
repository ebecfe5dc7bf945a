"""A dataset's photos under names, and in formats, that any framework reads as teabench does."""

import shutil
from pathlib import Path

from teabench.data.dataset import Dataset
from teabench.data.images import Resize, decode
from teabench.data.names import stem, suffix
from teabench.data.records import Record

_COMMON = (".jpg", ".jpeg", ".png")


def _is_portable(dataset: Dataset, record: Record) -> bool:
    """Many loaders know only JPEG and PNG, and ignore the EXIF orientation."""
    return suffix(record.file) in _COMMON and dataset.photos[record.digest].orientation == 1


def portable_names(dataset: Dataset) -> list[str]:
    """A bare name for each record. If any two would have the same stem, all get their number in the dataset."""
    stems = [stem(record.file) for record in dataset.records]
    if len({name.casefold() for name in stems}) < len(stems):
        stems = [f"{name}-n{number}" for number, name in enumerate(stems)]
    suffixes = [suffix(record.file) if _is_portable(dataset, record) else ".png" for record in dataset.records]
    return [name + ending for name, ending in zip(stems, suffixes, strict=True)]


def write_photo(dataset: Dataset, record: Record, path: Path) -> None:
    """Copy a photo's file, or else save its upright pixels as PNG."""
    if _is_portable(dataset, record):
        shutil.copyfile(dataset.root / record.file, path)
    else:
        whole = Resize(max(record.width, record.height), pad=True)
        decode(dataset.root / record.file, whole)[0].save(path, "PNG", compress_level=1)
