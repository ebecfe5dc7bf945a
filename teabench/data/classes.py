"""A dataset's class names: checked against its spec, then renamed, merged or dropped."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from teabench.data.names import class_name
from teabench.data.notes import Note, Notes
from teabench.data.records import Record
from teabench.errors import TeabenchError, some, suggest

_OTHERS = "*"
_BACKGROUND, _IGNORE = "_background_", "__ignore__"
"""LabelMe's reserved labels, which its conversions to other formats keep."""


def parse_renaming(given: str | Mapping[object, object]) -> dict[str, str]:
    """New names by old ones, from a mapping or from text such as `a=x,b=x,c=`. Raises `ValueError`."""
    if isinstance(given, str):
        items = [item.rpartition("=") for item in re.split("[,\uff0c]", given) if item.strip()]
        pairs = [(old, new) for old, _, new in items]
    else:
        pairs = [(str(old), "" if new is None else str(new)) for old, new in given.items()]
    renaming: dict[str, str] = {}
    for old, new in pairs:
        if not class_name(old):
            raise ValueError(f"write classes as OLD=NEW, such as a=x,b=x,c= (which drops c), not as '{new}'")
        if renaming.setdefault(class_name(old), class_name(new)) != class_name(new):
            raise ValueError(f"the class '{class_name(old)}' is given two new names")
    return renaming


def final_name(written: str, expected: Sequence[str] | None, renaming: Mapping[str, str] | None) -> str:
    """What `with_classes` makes of a name in a label file. It is empty for a dropped class."""
    name, renaming = class_name(written), renaming or {}
    if expected and name not in expected:
        name = {str(number): class_name(own) for number, own in enumerate(expected)}.get(name, name)
    return renaming.get(name, renaming.get(_OTHERS, name))


def _found(records: Sequence[Record]) -> set[str]:
    return {name for record in records for name in record.classes}


def _renamed(records: Sequence[Record], names: Mapping[str, str], notes: Notes) -> list[Record]:
    """Classes that `names` lacks stay as they are. A photo stays when its boxes go, but not when its class does."""
    kept = []
    for record in records:
        label = record.label and names.get(record.label, record.label)
        boxes = [box._replace(label=names.get(box.label, box.label)) for box in record.boxes]
        for box in boxes:
            if not box.label and not box.crowd:
                notes.add(Note.BOX_DROPPED, record.file)
        if label == "":
            notes.add(Note.CLASS_DROPPED, record.file)
        else:
            kept.append(replace(record, label=label, boxes=tuple(sorted({box for box in boxes if box.label}))))
    return kept


def _without_reserved(records: list[Record], notes: Notes) -> list[Record]:
    """`_background_` is no object, and `__ignore__` is a crowd region of every class."""
    labels = {box.label for record in records for box in record.boxes}
    if not labels & {_BACKGROUND, _IGNORE}:
        return records
    classes = _found(records) - {_BACKGROUND, _IGNORE}
    changed = []
    for record in _renamed(records, {_BACKGROUND: ""}, notes):
        boxes = {box for box in record.boxes if box.label != _IGNORE}
        for region in set(record.boxes) - boxes:
            boxes |= {region._replace(label=name, crowd=True) for name in classes}
            notes.add(Note.CROWD, record.file)
        changed.append(replace(record, boxes=tuple(sorted(boxes))))
    return changed


def _as_expected(records: list[Record], expected: Sequence[str], notes: Notes) -> list[Record]:
    found, names = _found(records), {str(number): class_name(name) for number, name in enumerate(expected)}
    if found == set(names.values()):
        return records
    if found <= set(names) and records[0].label is None:  # boxes that have only numbers
        return _renamed(records, names, notes)
    raise TeabenchError(
        f"The spec expects the classes {', '.join(expected)}, but the data has "
        f"{some(sorted(found), 20)}. Rename them, or run without the spec."
    )


def _refuse_case_twins(records: Sequence[Record]) -> None:
    spellings = defaultdict(list)
    for name in sorted(_found(records)):
        spellings[name.casefold()].append(name)
    if clash := next((names for names in spellings.values() if len(names) > 1), None):
        example = next(record.file for record in records if clash[-1] in record.classes)
        raise TeabenchError(
            f"The classes {some(map(repr, clash))} differ only in letter case ('{clash[-1]}' is on {example}). "
            f'Merge them with --classes "{clash[-1]}={clash[0]}", or give two classes different names.'
        )


def own_names(records: list[Record], expected: Sequence[str] | None) -> set[str]:
    """The names that a renaming of these records can refer to."""
    records = _without_reserved(records, Notes())
    if expected is not None:
        records = _as_expected(records, expected, Notes())
    return _found(records) | {box.label for record in records for box in record.boxes}


def with_classes(
    records: list[Record], expected: Sequence[str] | None, renaming: Mapping[str, str] | None, notes: Notes
) -> list[Record]:
    """The records with their final classes. Raises `TeabenchError` for a name that the data does not have."""
    records = _without_reserved(records, notes)
    if expected is not None:
        records = _as_expected(records, expected, notes)
    if renaming:
        found = _found(records) | {box.label for record in records for box in record.boxes}
        if unknown := sorted(renaming.keys() - found - {_OTHERS}):
            raise TeabenchError(f"--classes: the data has no class '{unknown[0]}'. {suggest(unknown[0], found)}")
        records = _renamed(records, {name: final_name(name, None, renaming) for name in found}, notes)
    _refuse_case_twins(records)
    return records
