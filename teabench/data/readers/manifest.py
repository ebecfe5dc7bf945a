"""CSV or xlsx tables of `file,label`, with optional `split` and `group` columns."""

from teabench.data.folder import Folder
from teabench.data.metadata import with_cells
from teabench.data.names import split_of_label_file
from teabench.data.notes import Notes
from teabench.data.readers.sheets import SHEET_SUFFIXES, read_sheet
from teabench.data.records import Entry
from teabench.errors import TeabenchError, some


def read(folder: Folder, notes: Notes) -> list[Entry]:
    entries: dict[str, Entry] = {}
    for source in folder.having(*SHEET_SUFFIXES):
        sheet = read_sheet(folder.root / source, folder.encoding)
        if sheet is None or "label" not in sheet.columns:
            continue
        split, missing = split_of_label_file(source), []
        for number, cells in sheet.rows:
            where = f"{source}, row {number}"
            file = folder.names.find(cells["file"], source, split)
            if file is None:
                missing.append(f"'{cells['file']}' (row {number})")
                continue
            if "label" not in cells:
                raise TeabenchError(f"{where}: {file} has no label. Fill it in, or remove the row.")
            entry = with_cells(Entry(file, label=cells["label"], split=split), cells, where)
            earlier = entries.setdefault(file, entry)
            if (earlier.label, earlier.split) != (entry.label, entry.split):
                raise TeabenchError(f"{where}: an earlier row gives {file} another label or split.")
        if missing:
            raise TeabenchError(f"{source} names photos that are not in {folder.root}: {some(missing)}.")
    return list(entries.values())
