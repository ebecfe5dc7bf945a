"""Splits that come as lists of photos: `train.txt`, `val.txt` and `test.txt`, or tables with such names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from teabench.data.folder import Folder
from teabench.data.names import parent, split_named, splits_among, stem
from teabench.data.notes import Note, Notes
from teabench.data.readers.sheets import SHEET_SUFFIXES, first_column, read_sheet
from teabench.data.records import SPLITS, Entry
from teabench.errors import TeabenchError
from teabench.text import read_text

_SUFFIXES = (".txt", *SHEET_SUFFIXES)
_CLASS_NUMBER = re.compile(r"[\s,]+-?\d+$")
_USUAL_PLACE = re.compile(r"(?i)|(.*/)?imagesets(/main)?")
Members = list[tuple[str, str]]
"""Pairs of a split and a photo."""


def _lines(path: Path, folder: Folder) -> list[str]:
    if not path.name.lower().endswith(SHEET_SUFFIXES):
        return [line.strip() for line in read_text(path, folder.encoding).splitlines() if line.strip()]
    if sheet := read_sheet(path, folder.encoding, folder.names):
        return [cells["file"] for _, cells in sheet.rows]
    cells = first_column(path, folder.encoding)
    return cells if cells and folder.names.knows(cells[0]) else cells[1:]  # under a heading


def listed_images(path: Path, split: str, folder: Folder, notes: Notes) -> list[str]:
    """The photos that a list names, one to a line and perhaps before a class number.

    A list that names any is noted as used, and its other lines as lacking their photo.
    """
    source, files, missing = folder.name_of(path), [], []
    for line in _lines(path, folder):
        name = line if folder.names.knows(line) else _CLASS_NUMBER.sub("", line)
        if file := folder.names.find(name, source, split):
            files.append(file)
        else:
            missing.append(f"{source}: {line}")
    if files:
        notes.use(source)
        for where in missing:
            notes.add(Note.ORPHAN, where)
    return files


def splits_by_photo(members: Members, notes: Notes) -> dict[str, str]:
    """Each photo's split. One that is in several counts for the first of train, val and test."""
    named = defaultdict(set)
    for split, file in members:
        named[file].add(split)
    for file, splits in named.items():
        if len(splits) > 1:
            notes.add(Note.SEVERAL_SPLITS, file)
    return {file: min(splits, key=SPLITS.index) for file, splits in named.items()}


def _sets(files: Iterable[str]) -> dict[str, dict[str, str]]:
    """For each folder that has lists, the split of each. Plain names such as `train` put `bud_train` aside."""
    by_place = defaultdict(list)
    for file in files:
        by_place[parent(file)].append(file)
    sets = {}
    for place, inside in by_place.items():
        splits = splits_among(map(stem, inside))
        splits = {name: split for name, split in splits.items() if split_named(name)} or splits
        if splits:
            sets[place] = {file: splits[stem(file)] for file in inside if stem(file) in splits}
    return sets


def _members(lists: Mapping[str, str], root: Path, folder: Folder, notes: Notes) -> Members:
    return [(split, file) for name, split in lists.items() for file in listed_images(root / name, split, folder, notes)]


def _fits(members: Members, entries: Sequence[Entry]) -> bool:
    """Whether lists at most divide the training part of the split that the entries already have."""
    own = {entry.file: entry.split for entry in entries}
    return all(own.get(file) in (None, "train", split) for split, file in members)


def _found(entries: Sequence[Entry], folder: Folder, notes: Notes) -> Members:
    """What the lists in the dataset say. Those at its top or in `ImageSets/Main` come before any others."""
    settled = notes.settled()
    sets = _sets(
        file for file in folder.having(*_SUFFIXES) if file not in settled and not folder.names.knows(stem(file))
    )
    said = {place: found for place, lists in sets.items() if (found := _members(lists, folder.root, folder, Notes()))}
    fitting = [place for place in said if _fits(said[place], entries)]
    chosen = [place for place in fitting if _USUAL_PLACE.fullmatch(place)] or fitting
    earlier: dict[str, tuple[str, str]] = {}
    for place in chosen:
        for file, split in splits_by_photo(said[place], Notes()).items():
            other, other_split = earlier.setdefault(file, (place, split))
            if other_split != split:
                raise TeabenchError(
                    f"The split lists in {folder.root / other} and in {folder.root / place} disagree, first on "
                    f"{file}. Choose with --split-lists FOLDER."
                )
    for place in said:
        for file in () if place in chosen else sets[place]:
            notes.add(Note.OTHER_SPLIT, file)
    return [member for place in chosen for member in _members(sets[place], folder.root, folder, notes)]


def with_split_lists(entries: list[Entry], folder: Folder, given: Path | None, notes: Notes) -> list[Entry]:
    """Apply the lists in the given folder in place of any other split, or else those found in the dataset."""
    if given is None:
        splits = splits_by_photo(_found(entries, folder, notes), notes)
        return [replace(entry, split=splits[entry.file]) if entry.file in splits else entry for entry in entries]
    lists = _sets(path.name for path in sorted(given.glob("*")) if path.name.lower().endswith(_SUFFIXES))
    splits = splits_by_photo(_members(lists.get("", {}), given, folder, notes), notes)
    if not splits:
        raise TeabenchError(f"{given} has no train.txt, val.txt or test.txt that names these photos.")
    return [replace(entry, split=splits.get(entry.file)) for entry in entries]
