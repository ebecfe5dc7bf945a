"""CSV or xlsx tables of `file,label` or with one column for each class, with optional `split` and `group`."""

from teabench.data.folder import Folder
from teabench.data.metadata import is_metadata, with_cells
from teabench.data.names import split_named, split_of_label_file
from teabench.data.notes import Note, Notes
from teabench.data.readers.listings import is_answer_form
from teabench.data.readers.sheets import SHEET_SUFFIXES, Sheet, read_sheet, with_label
from teabench.data.records import Entry
from teabench.errors import TeabenchError, some


def _sheets(folder: Folder) -> dict[str, Sheet]:
    sheets = {}
    for source in folder.having(*SHEET_SUFFIXES):
        sheet = read_sheet(folder.root / source, folder.encoding, folder.names)
        if sheet and not is_metadata(source) and not is_answer_form(source):
            sheet = with_label(sheet, source)
        if sheet and ("label" in sheet.columns or is_answer_form(source)):
            sheets[source] = sheet
    return sheets


def _placeholders(source: str, sheet: Sheet, folder: Folder) -> set[int]:
    """The rows of test photos, if they all have one label or none while the data has more to tell apart."""
    own = split_of_label_file(source)
    labels = {}
    for number, cells in sheet.rows:
        file = folder.names.find(cells["file"], source, own) or ""
        if (split_named(cells.get("split", "")) or own or folder.split_of(file)) == "test":
            labels[number] = cells.get("label")
    return set(labels) if len(labels) > 2 and len(set(labels.values())) == 1 else set()


def read(folder: Folder, notes: Notes) -> list[Entry]:
    entries: dict[str, Entry] = {}
    sheets = _sheets(folder)
    answers = {source: _placeholders(source, sheet, folder) for source, sheet in sheets.items()}
    tested = {cells.get("label") for s, sheet in sheets.items() for n, cells in sheet.rows if n in answers[s]}
    for source, sheet in sheets.items():
        # Tables that each hold the test photos of one class are real answers.
        rows = [row for row in sheet.rows if row[0] not in answers[source] or len(tested - {None}) > 1]
        if is_answer_form(source) or len(rows) < len(sheet.rows):
            notes.add(Note.PLACEHOLDER, source)
        if is_answer_form(source) or not rows:
            continue
        notes.use(source)
        split, missing = split_of_label_file(source), []
        for number, cells in rows:
            where = f"{source}, row {number}"
            file = folder.names.find(cells["file"], source, split)
            if file is None:
                missing.append(f"'{cells['file']}' (row {number})")
                continue
            if "label" not in cells:
                raise TeabenchError(f"{where}: {file} has no label. Fill it in, or remove the row.")
            entry = with_cells(Entry(file, label=cells["label"], split=split), cells, where)
            earlier = entries.setdefault(file, entry)
            if earlier.label != entry.label or (earlier.split and entry.split and earlier.split != entry.split):
                raise TeabenchError(f"{where}: an earlier row gives {file} another label or split.")
            if entry.split and not earlier.split:  # a table of all photos beside one for each split
                entries[file] = with_cells(earlier, cells | {"split": entry.split}, where)
        if missing:
            raise TeabenchError(f"{source} names photos that are not in {folder.root}: {some(missing)}.")
    return list(entries.values())
