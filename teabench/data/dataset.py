"""Loading a dataset: read, decode, repair and group."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from teabench.data import metadata
from teabench.data.accounts import account_for
from teabench.data.cache.pixels import Ingested, Pack, ingest
from teabench.data.classes import with_classes
from teabench.data.crops import crop
from teabench.data.folder import Folder
from teabench.data.formats import Reader, Reading, read_labels, reconcile
from teabench.data.groups import Copies, group
from teabench.data.images import Photo, Resize
from teabench.data.labelling import Labelling
from teabench.data.notes import Note, Notes
from teabench.data.records import Entry, Ids, Record
from teabench.data.repair import repair
from teabench.data.source import open_folder
from teabench.data.spec import DatasetSpec
from teabench.data.split import Splits, one_split
from teabench.data.split_lists import with_split_lists
from teabench.errors import TeabenchError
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
    ids: Mapping[str, Ids] = field(default_factory=dict)
    """By file, where the label format has any."""

    def fitted(self, resize: Resize) -> "Dataset":
        """With its pixels cached in this form."""
        if self.pack and self.pack.resize == resize:
            return self
        files = [record.file for record in self.records]
        found = ingest(self.root, files, resize, sketched=False)
        if changed := [record.file for record in self.records if found.digests.get(record.file) != record.digest]:
            raise TeabenchError(f"{self.root / changed[0]} changed while it was being read. Run the command again.")
        return replace(self, pack=found.pack)

    @cached_property
    def long_sides(self) -> tuple[int, int]:
        """Of the smallest photo and of the largest."""
        sides = [max(record.width, record.height) for record in self.records]
        return min(sides), max(sides)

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
    if previews := reading.notes.get(Note.DERIVED):  # a list's bare names mean the photos
        folder = replace(folder, derived=folder.derived.union(previews))
    entries = with_split_lists(reading.entries, folder, spec.split_lists, reading.notes)
    entries = metadata.with_sheets(entries, folder, spec.metadata, reading.notes)
    entries = metadata.with_conditions(entries, spec.conditions)
    return metadata.with_group_pattern(entries, spec.group_pattern) if spec.group_pattern else entries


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


@dataclass(frozen=True)
class Written:
    """A dataset as its files state it: decoded and repaired, but not yet renamed, grouped or cropped."""

    spec: DatasetSpec
    labelling: Labelling
    folder: Folder
    reading: Reading
    records: list[Record]
    found: Ingested
    ids: Mapping[str, Ids]
    resize: Resize | None

    @property
    def is_borrowed(self) -> bool:
        """Whether the labels are another task's."""
        return self.reading.reader.task != self.labelling.task


def read(
    spec: DatasetSpec,
    labelling: Labelling,
    readers: Iterable[Reader],
    *,
    skip_unreadable: bool = False,
    resize: Resize | None = None,
) -> Written:
    """Read a spec's photos and labels. With `resize`, their pixels are cached at that size too."""
    folder = open_folder(spec)
    readings = {reading.reader.name: reading for reading in read_labels(folder, labelling, readers, spec)}
    entries = {name: _described(reading, folder, spec) for name, reading in readings.items()}

    files = sorted({entry.file for listed in entries.values() for entry in listed})
    found = ingest(folder.root, files, None if spec.crop else resize)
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
    for reading in readings.values():  # formats that agree confirm each other
        notes.used |= reading.notes.used
    ids = {entry.file: entry.ids for listed in reversed(entries.values()) for entry in listed if entry.ids}
    return Written(spec, labelling, folder, readings[chosen], records, found, ids, resize)


def assemble(written: Written, for_training: bool = True) -> Dataset:
    """Settle the classes and the groups. Data that is only tested on needs no more than one class."""
    spec, labelling, folder, found = written.spec, written.labelling, written.folder, written.found
    notes = written.reading.notes
    records = with_classes(written.records, spec.classes, spec.rename, notes)
    if written.is_borrowed and not spec.crop:
        records = labelling.adopt(records, notes)
    classes = sorted({name for record in records for name in record.classes})
    if for_training or not classes:
        labelling.check(classes)
    account_for(folder, records, notes)
    records, copies = group(records, found.photos, notes)
    root = folder.root
    if spec.crop:
        root, records, found = crop(root, records, written.resize, notes)
    return Dataset(
        spec=spec,
        labelling=labelling,
        root=root,
        format=written.reading.reader.name,
        records=tuple(records),
        classes=tuple(classes),
        slices=_slices(records, notes),
        notes=notes,
        copies=copies,
        photos=found.photos,
        pack=found.pack,
        ids=written.ids,
    )


def load(
    spec: DatasetSpec,
    labelling: Labelling,
    readers: Iterable[Reader],
    *,
    skip_unreadable: bool = False,
    resize: Resize | None = None,
) -> Dataset:
    """`read` a dataset and `assemble` it for training."""
    return assemble(read(spec, labelling, readers, skip_unreadable=skip_unreadable, resize=resize))
