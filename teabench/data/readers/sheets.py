"""Tables with a row for each image, as spreadsheets save them: CSV with any usual separator, or xlsx."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from teabench.data.names import tidy
from teabench.errors import TeabenchError
from teabench.text import read_text

SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
_HEADINGS = {
    "file": ("file", "filename", "filepath", "path", "imagepath", "imagefile", "imagename", "image", "photo"),
    "label": ("label", "class", "classname", "cultivar", "category"),
    "group": ("group",),
    "split": ("split", "subset"),
    "angle": ("angle", "shootingangle"),
    "illumination": ("illumination", "lighting"),
}
_TITLE_ROWS = 30
Grid = list[list[str]]


@dataclass(frozen=True)
class Sheet:
    columns: tuple[str, ...]
    """Known headings under their standard name (`file`, `label`, ...), others as written."""
    rows: list[tuple[int, dict[str, str]]]
    """Each row's number, and its cells that are not blank."""


def _grids(path: Path, encoding: str | None) -> Iterator[Grid]:
    """The ways to read the file as cells: each worksheet, or each separator."""
    try:
        if path.suffix.lower() == ".xlsx":
            import openpyxl

            book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
            for page in book.worksheets:
                page.reset_dimensions()  # some programs state the wrong ones
                yield [["" if cell is None else str(cell) for cell in row] for row in page.values]
        else:
            text = read_text(path, encoding)
            for separator in ",;\t|":
                yield list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
    except (csv.Error, zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise TeabenchError(f"{path} cannot be read as a table: {error}.") from None


def _columns(header: list[str]) -> list[str]:
    columns = [tidy(cell) for cell in header]
    keys = [re.sub(r"[\W_]", "", column.lower()) for column in columns]
    for standard, spellings in _HEADINGS.items():
        if spelling := next((s for s in spellings if s in keys), None):
            columns = [standard if key == spelling else c for c, key in zip(columns, keys, strict=True)]
    return columns


def read_sheet(path: Path, encoding: str | None) -> Sheet | None:
    """The table under the first row that has a `file` heading, or None if no row does."""
    for grid in _grids(path, encoding):
        for top, header in enumerate(grid[:_TITLE_ROWS]):
            columns = _columns(header)
            named = [column for column in columns if column]
            if "file" not in columns or len(named) < 2:
                continue
            if len(set(named)) < len(named):
                raise TeabenchError(f"{path}, row {top + 1}: two columns have the same heading.")
            rows = []
            for number, row in enumerate(grid[top + 1 :], top + 2):
                if any(map(tidy, row[len(columns) :])):
                    raise TeabenchError(
                        f"{path}, row {number}: more cells than headings. Quote text that holds a separator."
                    )
                cells = {column: tidy(cell) for column, cell in zip(columns, row, strict=False)}
                cells = {column: cell for column, cell in cells.items() if column and cell}
                if cells and row != header:
                    if "file" not in cells:
                        raise TeabenchError(f"{path}, row {number}: the 'file' cell is blank.")
                    rows.append((number, cells))
            return Sheet(tuple(named), rows)
    return None
