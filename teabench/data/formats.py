"""Recognising a folder's label format, and choosing when it has several."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from teabench.console import warn
from teabench.data.folder import Folder
from teabench.data.names import split_of_folder
from teabench.data.notes import Note, Notes
from teabench.data.records import Entry, Record
from teabench.errors import TeabenchError, describe, some, suggest
from teabench.schema import TaskName

_SAME_PIXELS = 1.01
"""Tools that convert between formats round to whole pixels."""
_LAYOUTS = {
    "classification": "Put the photos in one folder for each class (at least two), or add a CSV or xlsx "
    "file with the columns 'file' and 'label'. For boxes, use --suite bud.",
    "detection": "teabench reads YOLO text, VOC XML, COCO JSON and LabelMe JSON, named after the photos. "
    "For one class to a photo, use --suite cultivar.",
}


@dataclass(frozen=True)
class Reader:
    """A label format. `read` returns nothing for a folder that is not in this format."""

    name: str
    task: TaskName
    read: Callable[[Folder, Notes], Iterable[Entry]]


@dataclass(frozen=True)
class Reading:
    format: str
    entries: list[Entry]
    notes: Notes


def _read(reader: Reader, folder: Folder) -> Reading | None:
    notes = Notes()
    entries = {entry.file: entry for entry in reader.read(folder, notes)}
    if not entries:
        return None
    for file in folder.images:
        if file not in entries and reader.task == "detection":
            entries[file] = Entry(file)
        elif file not in entries:
            notes.add(Note.NO_CLASS, file)
    listed = [entries[file] for file in sorted(entries)]
    return Reading(reader.name, [replace(e, split=e.split or split_of_folder(e.file)) for e in listed], notes)


def read_labels(folder: Folder, task: TaskName, readers: Iterable[Reader], only: str | None) -> list[Reading]:
    """What each format present says."""
    usable = {reader.name: reader for reader in readers if reader.task == task}
    if only and only not in usable:
        raise TeabenchError(f"'{only}' is not a {task} format. {suggest(only, usable)}")
    readings: list[Reading] = []
    faults = []
    for name in [only] if only else usable:
        try:
            readings += filter(None, [_read(usable[name], folder)])
        except (TeabenchError, OSError) as error:
            faults.append(describe(error))
        except Exception as error:  # a plugin's bug, which must not stop the other readers
            warn(f"The reader '{name}' failed, and was left out. {describe(error)}")
    if faults:
        others = "".join(f" To use the {r.format} labels alone, add --format {r.format}." for r in readings[:1])
        raise TeabenchError(f"{faults[0]}{others}")
    if not readings:
        kind = f"{only} labels" if only else "labels"
        unused = folder.having(".csv", ".tsv", ".xlsx", ".xml", ".json")
        hint = f" None were found in {some(unused, 3)}." if unused else ""
        raise TeabenchError(f"{folder.root} has {len(folder.images)} photos but no {kind}.{hint} {_LAYOUTS[task]}")
    return readings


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
        if not a or not b or not same(a.label, b.label) or len(a.boxes) != len(b.boxes):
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
        if file := _difference(records, readings[other]):
            raise TeabenchError(
                f"This folder has both {chosen} and {other} labels, and they disagree, first on {file}. "
                f"Choose with --format {chosen} or --format {other}."
            )
        records = [
            replace(a, split=a.split or b.split, group=a.group or b.group, tags={**b.tags, **a.tags})
            for a, b in zip(records, readings[other], strict=True)
        ]
    return chosen, records
