"""What users say about images besides their labels: split, group, and conditions such as lighting."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from teabench.data.folder import Folder
from teabench.data.names import split_named, stem
from teabench.data.notes import Note, Notes
from teabench.data.readers.sheets import SHEET_SUFFIXES, read_sheet
from teabench.data.records import Entry
from teabench.errors import TeabenchError
from teabench.text import read_text

_TELLING_COLUMNS = {"group", "split", "angle", "illumination"}


def with_cells(entry: Entry, cells: Mapping[str, str], where: str) -> Entry:
    """The entry, with what one row of a table adds to it."""
    split = split_named(cells["split"]) if "split" in cells else entry.split
    if "split" in cells and split is None:
        raise TeabenchError(f"{where}: the split '{cells['split']}' is not train, val or test.")
    tags = {name: cell for name, cell in cells.items() if name not in ("file", "label", "split", "group")}
    return replace(entry, split=split, group=cells.get("group", entry.group), tags={**entry.tags, **tags})


def with_sheets(entries: list[Entry], folder: Folder, given: Path | None, notes: Notes) -> list[Entry]:
    """Apply the given per-image table, or else those at the top of the dataset folder."""
    by_file = {entry.file: entry for entry in entries}
    for path in [given] if given else [folder.root / f for f in folder.having(*SHEET_SUFFIXES) if "/" not in f]:
        sheet = read_sheet(path, folder.encoding)
        meant = given or path.stem.lower() == "metadata"
        if sheet is None and meant:
            raise TeabenchError(f"{path} needs a heading 'file' and at least one other column.")
        if sheet is None or not (meant or _TELLING_COLUMNS & set(sheet.columns)):
            continue
        seen: dict[str, dict[str, str]] = {}
        for number, cells in sheet.rows:
            file = folder.names.find(cells["file"], path.name)
            if file is None:
                notes.add(Note.ORPHAN, f"{path.name}, row {number}")
            elif seen.setdefault(file, cells) != cells:
                raise TeabenchError(f"{path}, row {number}: {file} has an earlier row that differs.")
            elif file in by_file:
                by_file[file] = with_cells(by_file[file], cells, f"{path}, row {number}")
        if sheet.rows and not seen:
            raise TeabenchError(f"{path}: none of its files, such as '{sheet.rows[0][1]['file']}', exist.")
    return list(by_file.values())


def listed_images(path: Path, folder: Folder) -> list[str]:
    """The images that a text file names, one to a line."""
    lines = [line.strip() for line in read_text(path, folder.encoding).splitlines()]
    return [file for line in lines if (file := folder.names.find(line, path.name))]


def with_splits(entries: Iterable[Entry], members: Iterable[tuple[str, str]]) -> list[Entry]:
    """Apply (split, image) pairs. An image in several splits counts for the first of train, val, test."""
    order = {"train": 0, "val": 1, "test": 2}
    splits = {file: split for split, file in sorted(members, key=lambda pair: -order[pair[0]])}
    return [replace(entry, split=splits.get(entry.file)) for entry in entries]


def with_split_lists(entries: list[Entry], folder: Folder, given: Path | None) -> list[Entry]:
    """Apply `train.txt`, `val.txt` and `test.txt` from the given folder, or else from the usual places."""
    usual = [f for f in folder.having(".txt") if "/" not in f or re.search(r"(?i)imagesets/(main/)?[^/]+$", f)]
    paths = sorted(given.glob("*.txt")) if given else [folder.root / file for file in usual]
    lists = [(split, path) for path in paths if (split := split_named(stem(path.name)))]
    members = [(split, file) for split, path in lists for file in listed_images(path, folder)]
    if given and not members:
        raise TeabenchError(f"{given} has no train.txt, val.txt or test.txt that names these photos.")
    return with_splits(entries, members) if members else entries


def with_group_pattern(entries: list[Entry], pattern: str) -> list[Entry]:
    """Group images by what a regular expression (its first parentheses, if any) finds in their names."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise TeabenchError(f"The group pattern '{pattern}' is not a regular expression: {error}.") from None
    matches = [expression.search(stem(entry.file)) for entry in entries]
    if not any(matches):
        raise TeabenchError(
            f"The group pattern '{pattern}' matches no file name. It sees names without their folder "
            f"and extension, such as '{stem(entries[0].file)}'."
        )
    return [
        replace(entry, group=match[min(1, expression.groups)]) if match and entry.group is None else entry
        for entry, match in zip(entries, matches, strict=True)
    ]
