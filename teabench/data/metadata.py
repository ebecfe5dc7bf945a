"""What users say about images besides their labels: split, group, and conditions such as lighting."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from teabench.data.folder import Folder
from teabench.data.names import split_named, stem
from teabench.data.notes import Note, Notes
from teabench.data.readers.sheets import SHEET_SUFFIXES, read_sheet
from teabench.data.records import Entry
from teabench.errors import TeabenchError

_TELLING_COLUMNS = {"group", "split", "angle", "illumination"}


def is_metadata(file: str) -> bool:
    return stem(file).lower() == "metadata"


def with_cells(entry: Entry, cells: Mapping[str, str], where: str) -> Entry:
    """The entry, with what one row of a table adds to it."""
    split = split_named(cells["split"]) if "split" in cells else entry.split
    if "split" in cells and split is None:
        raise TeabenchError(f"{where}: the split '{cells['split']}' is not train, val or test.")
    tags = {name: cell for name, cell in cells.items() if name not in ("file", "label", "split", "group")}
    return replace(entry, split=split, group=cells.get("group", entry.group), tags={**entry.tags, **tags})


def with_sheets(entries: list[Entry], folder: Folder, given: Path | None, notes: Notes) -> list[Entry]:
    """Apply the given per-image table, or else those in the dataset folder that no reader has taken."""
    by_file, settled = {entry.file: entry for entry in entries}, notes.settled()
    found = [file for file in folder.having(*SHEET_SUFFIXES) if file not in settled]
    for path in [given] if given else [folder.root / file for file in found]:
        source = folder.name_of(path)
        try:
            sheet = read_sheet(path, folder.encoding, folder.names)
        except TeabenchError:
            if given or "/" not in source or is_metadata(source):
                raise
            continue  # folders of other measurements come with datasets; the audit counts the file
        meant = given or source.lower() == f"metadata{path.suffix.lower()}"
        if sheet is None and meant:
            raise TeabenchError(f"{path} needs a heading 'file' and at least one other column.")
        if sheet is None or not (meant or is_metadata(source) or _TELLING_COLUMNS & set(sheet.columns)):
            continue
        files = [folder.names.find(cells["file"], source) for _, cells in sheet.rows]
        if sheet.rows and not any(files):
            if given or "/" not in source:
                raise TeabenchError(f"{path}: none of its files, such as '{sheet.rows[0][1]['file']}', exist.")
            continue
        notes.use(source)
        seen: dict[str, dict[str, str]] = {}
        for file, (number, cells) in zip(files, sheet.rows, strict=True):
            if file is None:
                notes.add(Note.ORPHAN, f"{source}, row {number}")
            elif seen.setdefault(file, cells) != cells:
                raise TeabenchError(f"{path}, row {number}: {file} has an earlier row that differs.")
            elif file in by_file:
                by_file[file] = with_cells(by_file[file], cells, f"{path}, row {number}")
    return list(by_file.values())


def _found_in_names(entries: list[Entry], pattern: str, kind: str) -> list[tuple[Entry, str | None]]:
    """Each entry with what a regular expression (its first parentheses, if any) finds in its name."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise TeabenchError(f"The {kind} pattern '{pattern}' is not a regular expression: {error}.") from None
    matches = [expression.search(stem(entry.file)) for entry in entries]
    if not any(matches):
        raise TeabenchError(
            f"The {kind} pattern '{pattern}' matches no file name. It sees names without their folder "
            f"and extension, such as '{stem(entries[0].file)}'."
        )
    return [(entry, match and match[min(1, expression.groups)]) for entry, match in zip(entries, matches, strict=True)]


def with_group_pattern(entries: list[Entry], pattern: str) -> list[Entry]:
    """Group the images that have no group by what the pattern finds in their names."""
    found = _found_in_names(entries, pattern, "group")
    return [replace(entry, group=group) if entry.group is None else entry for entry, group in found]


def with_conditions(entries: list[Entry], patterns: Mapping[str, str]) -> list[Entry]:
    """Give images the conditions that each pattern finds in their names, unless a table has stated them."""
    for condition, pattern in patterns.items():
        found = _found_in_names(entries, pattern, f"'{condition}'")
        entries = [replace(entry, tags={condition: value, **entry.tags}) if value else entry for entry, value in found]
    return entries
