"""Loading a dataset: read, decode, repair and group."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from teabench.data import metadata
from teabench.data.cache.pixels import Pack, ingest
from teabench.data.folder import Folder
from teabench.data.formats import Reader, Reading, read_labels, reconcile
from teabench.data.groups import Copies, group, with_tile_groups
from teabench.data.images import Photo, Resize
from teabench.data.labelling import Labelling
from teabench.data.notes import Note, Notes
from teabench.data.records import Entry, Record
from teabench.data.repair import repair
from teabench.data.source import open_folder
from teabench.data.spec import DatasetSpec
from teabench.data.split import Splits, one_split
from teabench.errors import TeabenchError, some
from teabench.files import digest

MAX_SLICE_VALUES = 12


@dataclass(frozen=True)
class Dataset:
    spec: DatasetSpec
    labelling: Labelling
    root: Path
    format: str
    records: tuple[Record, ...]
    """In order of content, so that nothing downstream depends on file names."""
    classes: tuple[str, ...]
    slices: tuple[str, ...]
    """The per-image columns by which scores are broken down."""
    notes: Notes
    copies: Copies
    photos: Mapping[str, Photo]
    """By digest."""
    pack: Pack | None

    @cached_property
    def fingerprint(self) -> str:
        """Covers image content and labels; never paths, times or the split."""
        return digest([record.content for record in self.records])

    @cached_property
    def group_numbers(self) -> tuple[int, ...]:
        """For each record, the number of its group."""
        numbers: dict[str | None, int] = {}
        return tuple(numbers.setdefault(record.group, len(numbers)) for record in self.records)


def is_expected(dataset: Dataset, splits: Splits) -> bool:
    """Whether the data has its spec's fingerprint, if that states one. Format 1 took it over one split."""
    if dataset.spec.fingerprint in (None, dataset.fingerprint):
        return True
    try:
        return dataset.spec.fingerprint == one_split(dataset.records, splits.protocol).fingerprint
    except TeabenchError:
        return False


def _described(reading: Reading, folder: Folder, spec: DatasetSpec) -> list[Entry]:
    entries = reading.entries
    if spec.split_lists or not any(entry.split for entry in entries):
        entries = metadata.with_split_lists(entries, folder, spec.split_lists)
    entries = metadata.with_sheets(entries, folder, spec.metadata, reading.notes)
    return metadata.with_group_pattern(entries, spec.group_pattern) if spec.group_pattern else entries


def _named(records: list[Record], spec: DatasetSpec) -> list[Record]:
    """Check the class names, and give the spec's names to boxes that have only numbers."""
    found = {name for record in records for name in record.classes}
    spellings = defaultdict(list)
    for name in sorted(found):
        spellings[name.casefold()].append(name)
    if clash := next((names for names in spellings.values() if len(names) > 1), None):
        example = next(record.file for record in records if clash[-1] in record.classes)
        raise TeabenchError(
            f"The classes {some(map(repr, clash))} differ only in letter case ('{clash[-1]}' is on "
            f"{example}). Spell one class one way, or give two classes different names."
        )
    if spec.classes is None or found == set(spec.classes):
        return records
    names = {str(number): name for number, name in enumerate(spec.classes)}
    if found <= set(names) and records[0].label is None:
        return [
            replace(r, boxes=tuple(sorted(b._replace(label=names.get(b.label, b.label)) for b in r.boxes)))
            for r in records
        ]
    raise TeabenchError(
        f"The spec '{spec.name}' expects the classes {', '.join(spec.classes)}, but the data has "
        f"{some(sorted(found), 20)}. Rename them, or run without the spec."
    )


def _slices(records: list[Record], notes: Notes) -> tuple[str, ...]:
    values = defaultdict(set)
    for record in records:
        for column, value in record.tags.items():
            values[column].add(value)
    # A column of names, times or places would also make the result files unsafe to publish.
    limit = min(MAX_SLICE_VALUES, len(records) // 2)
    for column in sorted(values):
        if len(values[column]) > limit:
            notes.add(Note.FREE_COLUMN, column)
    return tuple(column for column in sorted(values) if len(values[column]) <= limit)


def load(
    spec: DatasetSpec,
    labelling: Labelling,
    readers: Iterable[Reader],
    *,
    skip_unreadable: bool = False,
    resize: Resize | None = None,
) -> Dataset:
    """Read a spec's photos and labels. With `resize`, their pixels are cached at that size too."""
    folder = open_folder(spec)
    readings = {reading.format: reading for reading in read_labels(folder, labelling.task, readers, spec.format)}
    entries = {name: _described(reading, folder, spec) for name, reading in readings.items()}

    files = sorted({entry.file for listed in entries.values() for entry in listed})
    found = ingest(folder.root, files, resize)
    if found.unreadable and not (skip_unreadable and found.digests):
        listing = "".join(f"\n  {file}: {reason}" for file, reason in found.unreadable.items())
        raise TeabenchError(
            f"Unreadable images in {folder.root}:{listing}\nReplace them, or go on with --skip-unreadable."
        )

    def repaired(name: str) -> list[Record]:
        readable = [(e, found.digests[e.file]) for e in entries[name] if e.file in found.digests]
        return [repair(e, content, found.photos[content], readings[name].notes) for e, content in readable]

    chosen, records = reconcile({name: repaired(name) for name in readings})
    notes = readings[chosen].notes
    for file in found.unreadable:
        notes.add(Note.UNREADABLE, file)
    records, copies = group(with_tile_groups(_named(records, spec), notes), found.photos)
    classes = sorted({name for record in records for name in record.classes})
    labelling.check(classes)
    return Dataset(
        spec=spec,
        labelling=labelling,
        root=folder.root,
        format=chosen,
        records=tuple(records),
        classes=tuple(classes),
        slices=_slices(records, notes),
        notes=notes,
        copies=copies,
        photos=found.photos,
        pack=found.pack,
    )
