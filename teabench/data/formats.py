"""Recognising a folder's label format, and choosing when it has several."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from teabench.console import warn
from teabench.data.folder import Folder, may_hold_labels
from teabench.data.labelling import Labelling
from teabench.data.notes import Note, Notes
from teabench.data.records import Entry, Record
from teabench.data.spec import DatasetSpec
from teabench.data.unlabelled import with_background
from teabench.errors import TeabenchError, describe, some, suggest
from teabench.schema import TaskName

_SAME_PIXELS = 1.01
"""Tools that convert between formats round to whole pixels."""


@dataclass(frozen=True)
class Reader:
    """A label format.

    `read` returns an `Entry` for each labelled photo, or nothing for a folder that is not in this format.
    It calls `notes.use(file)` for each file that it takes labels from.
    """

    name: str
    task: TaskName
    read: Callable[[Folder, Notes], Iterable[Entry]]
    lists_photos: bool = False
    """Whether the format names its background photos too, so that any other photo is not part of the data."""


@dataclass(frozen=True)
class Reading:
    reader: Reader
    entries: list[Entry]
    notes: Notes


def _read(reader: Reader, folder: Folder, labelling: Labelling, spec: DatasetSpec) -> Reading | None:
    """An entry for each photo that is to be used, and a note for each other one."""
    notes = Notes()
    found = {entry.file: entry for entry in reader.read(folder, notes)}
    if not found:
        return None
    entries = []
    for file in sorted({*folder.images, *found}):
        entry = found.get(file, Entry(file))
        if reader.lists_photos and file not in found:
            notes.add(Note.NOT_LISTED, file)
        elif entry.label is None and entry.boxes is None and not labelling.has_background:
            notes.add(Note.NO_CLASS, file)
        else:
            entries.append(replace(entry, split=entry.split or folder.split_of(file)))
    if labelling.has_background:
        entries = with_background(entries, spec.unlabelled, notes)
    return Reading(reader, entries, notes)


def _readings(readers: Iterable[Reader], folder: Folder, labelling: Labelling, spec: DatasetSpec) -> list[Reading]:
    readings: list[Reading] = []
    faults = []
    for reader in readers:
        try:
            readings += filter(None, [_read(reader, folder, labelling, spec)])
        except (TeabenchError, OSError) as error:
            faults.append(describe(error))
        except Exception as error:  # a plugin's bug, which must not stop the other readers
            warn(f"The reader '{reader.name}' failed, and was left out. {describe(error)}")
    if faults and readings:
        other = readings[0].reader.name
        raise TeabenchError(f"{faults[0]} To use the {other} labels alone, add --format {other}.")
    if faults:
        raise TeabenchError(faults[0])
    return readings


def read_labels(folder: Folder, labelling: Labelling, readers: Iterable[Reader], spec: DatasetSpec) -> list[Reading]:
    """What each format present says: the task's own formats, or else those that it borrows."""
    if spec.crop and not labelling.borrows:
        raise TeabenchError("--crop makes one image of each box, for a classifier. Use it with --suite cultivar.")
    if spec.unlabelled == "background" and not labelling.has_background:
        raise TeabenchError("--unlabelled background is for detectors. Here, photos without a label are left out.")
    tasks = [labelling.borrows] if spec.crop else [labelling.task, labelling.borrows]
    usable = {reader.name: reader for reader in readers if reader.task in tasks}
    if spec.format and spec.format not in usable:
        raise TeabenchError(f"'{spec.format}' is not a {tasks[0]} format. {suggest(spec.format, usable)}")
    chosen = [usable[spec.format]] if spec.format else list(usable.values())
    for task in tasks:
        if readings := _readings([reader for reader in chosen if reader.task == task], folder, labelling, spec):
            return readings
    kind = f"{spec.format} labels" if spec.format else "boxes" if spec.crop else "labels"
    unused = list(filter(may_hold_labels, folder.files))
    hint = f" None were found in {some(unused, 3)}." if unused else ""
    advice = "--crop needs boxes, in any format that --suite bud reads." if spec.crop else labelling.layouts
    raise TeabenchError(f"{folder.root} has {len(folder.images)} photos but no {kind}.{hint} {advice}")


def _numbered(records: Iterable[Record]) -> bool:
    return all(name.isdigit() for record in records for name in record.classes)


def _difference(named: Sequence[Record], other: Sequence[Record]) -> str | None:
    """The first file on which two readings disagree. Class numbers may stand for the names."""
    ours, theirs = {r.file: r for r in named}, {r.file: r for r in other}
    renames, translation = _numbered(other), dict[str | None, str | None]()

    def same(name: str | None, other_name: str | None) -> bool:
        return name == (translation.setdefault(other_name, name) if renames else other_name)

    for file in sorted(ours | theirs):
        a, b = ours.get(file), theirs.get(file)
        if not a or not b:  # one format may leave out a photo that the other takes for background
            if (ours.get(file) or theirs[file]).classes:
                return file
            continue
        if not same(a.label, b.label) or len(a.boxes) != len(b.boxes):
            return file
        if a.split and b.split and a.split != b.split:
            return file
        free = list(b.boxes)
        for box in a.boxes:
            near = (o for o in free if all(abs(p - q) <= _SAME_PIXELS for p, q in zip(box[:4], o[:4], strict=True)))
            twin = next((o for o in near if same(box.label, o.label)), None)
            if twin is None:
                return file
            free.remove(twin)
    return None


def reconcile(readings: Mapping[str, list[Record]]) -> tuple[str, list[Record]]:
    """The format to use and its records, provided that all formats agree."""
    chosen, *others = sorted(readings, key=lambda name: _numbered(readings[name]))
    records = readings[chosen]
    for other in others:
        theirs = {record.file: record for record in readings[other]}
        if file := _difference(records, readings[other]):
            labels = [next((r.label for r in readings[name] if r.file == file), None) for name in (chosen, other)]
            which = f" ('{labels[0]}' against '{labels[1]}')" if all(labels) else ""
            raise TeabenchError(
                f"This folder has both {chosen} and {other} labels, and they disagree, first on {file}{which}. "
                f"Choose with --format {chosen} or --format {other}."
            )
        twins = [(record, theirs.get(record.file, record)) for record in records]
        records = [
            replace(a, split=a.split or b.split, group=a.group or b.group, tags={**b.tags, **a.tags}) for a, b in twins
        ]
    return chosen, records
