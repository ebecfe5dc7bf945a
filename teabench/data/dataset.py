"""Loading a dataset: read, decode, repair, group and split."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from teabench.data import metadata
from teabench.data.cache.pixels import Pack, ingest
from teabench.data.folder import Folder
from teabench.data.formats import Reader, Reading, read_labels, reconcile
from teabench.data.groups import Copies, group, with_tile_groups
from teabench.data.images import Resize
from teabench.data.notes import Note, Notes
from teabench.data.records import SPLITS, Entry, Record
from teabench.data.repair import repair
from teabench.data.source import open_folder
from teabench.data.spec import DatasetSpec
from teabench.data.split import split
from teabench.errors import TeabenchError, some
from teabench.files import digest
from teabench.protocol import Protocol
from teabench.schema import TaskName

MAX_SLICE_VALUES = 12


@dataclass(frozen=True)
class Dataset:
    spec: DatasetSpec
    task: TaskName
    root: Path
    format: str
    records: tuple[Record, ...]
    """In order of content, so that nothing downstream depends on file names."""
    classes: tuple[str, ...]
    slices: tuple[str, ...]
    """The per-image columns by which scores are broken down."""
    own_split: bool
    notes: Notes
    copies: Copies
    pack: Pack | None

    def part(self, name: str) -> tuple[Record, ...]:
        return tuple(record for record in self.records if record.split == name)

    @cached_property
    def fingerprint(self) -> str:
        """Covers image content, labels and split; never paths or times."""
        return digest([[record.content for record in self.part(name)] for name in SPLITS])


def resize_for(task: TaskName, image_size: int) -> Resize:
    return Resize(image_size, pad=task == "detection")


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
    task: TaskName,
    protocol: Protocol,
    readers: Iterable[Reader],
    *,
    skip_unreadable: bool = False,
    pixels: bool = True,
) -> Dataset:
    folder = open_folder(spec)
    readings = {reading.format: reading for reading in read_labels(folder, task, readers, spec.format)}
    entries = {name: _described(reading, folder, spec) for name, reading in readings.items()}

    files = sorted({entry.file for listed in entries.values() for entry in listed})
    found = ingest(folder.root, files, resize_for(task, protocol.image_size) if pixels else None)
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
    records, own = split(records, protocol, notes)
    classes = sorted({name for record in records if record.split in SPLITS for name in record.classes})
    if task == "classification" and len(classes) < 2:
        raise TeabenchError(f"Every photo has the class '{classes[0]}'. A classifier needs at least two.")
    slices = _slices(records, notes) if task == "detection" else ()
    return Dataset(
        spec,
        task,
        folder.root,
        chosen,
        tuple(records),
        tuple(classes),
        slices,
        own,
        notes,
        copies,
        found.pack,
    )
