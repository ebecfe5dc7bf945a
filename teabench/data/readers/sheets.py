"""Tables with a row for each image, as spreadsheets save them: CSV with any usual separator, or xlsx."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from teabench.data.names import Names, tidy
from teabench.errors import TeabenchError, some
from teabench.text import read_text

SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
_HEADINGS = {
    "file": "file filename filepath path imagepath imagefile imagename image photo imagefilename img imgname imgpath "
    "fname photoname 文件名 文件 图片名 图片名称 图像名称 图片路径 图片 图像 路径",
    "label": "label class classname cultivar category labels labelname classlabel categoryname 标签 类别",
    "group": "group",
    "split": "split subset partition 划分",
    "angle": "angle shootingangle",
    "illumination": "illumination lighting",
}
"""The spellings of each standard heading, in lower case and without punctuation. The first one present counts."""
_MAYBE_FILE = "imageid imgid photoid fileid idcode id name 编号 名称"
_MAYBE_LABEL = (
    "truth groundtruth truelabel trueclass true actual ytrue gt target variety species disease diagnosis classes "
    "classid labelid categoryid y 品种 分类 病害"
)
"""Headings that mean this only where no plainer one is there."""
_NO_CLASS = "Unlabeled"
"""Roboflow's column for photos without a class."""
_TITLE_ROWS = 30
Grid = list[list[str]]


@dataclass(frozen=True)
class Sheet:
    columns: tuple[str, ...]
    """Known headings under their standard name (`file`, `label`, ...), others as written."""
    rows: list[tuple[int, dict[str, str]]]
    """Each row's number, and its cells that are not blank."""

    def renamed(self, old: str, new: str) -> "Sheet":
        """The table with one column under another heading, in place of any column that had it."""
        names = {column: column for column in self.columns if column != new} | {old: new}
        rows = [(number, {names[c]: cell for c, cell in cells.items() if c in names}) for number, cells in self.rows]
        return Sheet(tuple(names.values()), rows)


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
    except (
        csv.Error,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        RuntimeError,
        ValueError,
        SyntaxError,
    ) as error:
        raise TeabenchError(f"{path} cannot be read as a table: {error}.") from None


def heading_among(columns: Sequence[str], spellings: str) -> str | None:
    """The column with the first of these space-separated spellings, whatever its case and punctuation."""
    by_key = {_key(column): column for column in columns}
    return next((by_key[spelling] for spelling in spellings.split() if spelling in by_key), None)


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _columns(header: list[str], below: Grid, photos: Names | None) -> list[str]:
    columns = [tidy(cell) for cell in header]
    for standard, spellings in _HEADINGS.items():
        if found := heading_among(columns, spellings):
            columns = [standard if _key(column) == _key(found) else column for column in columns]
    if "file" not in columns and (found := heading_among(columns, _MAYBE_FILE)):
        place = columns.index(found)
        cells = [row[place] for row in below if len(row) > place and row[place]]
        if photos is None or 2 * sum(map(photos.knows, cells)) > len(cells):
            columns[place] = "file"
    return columns


def first_column(path: Path, encoding: str | None) -> list[str]:
    """The filled first cells of a table that may have no headings."""
    return [tidy(row[0]) for row in next(_grids(path, encoding), []) if row and tidy(row[0])]


def read_sheet(path: Path, encoding: str | None, photos: Names | None = None) -> Sheet | None:
    """The table under the first row that has a `file` heading, or None if no row does.

    Given the `photos`, a heading such as `id` stands for `file` only if most of its cells name one.
    """
    for grid in _grids(path, encoding):
        for top, header in enumerate(grid[:_TITLE_ROWS]):
            columns = _columns(header, grid[top + 1 :], photos)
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


def with_label(sheet: Sheet, source: str) -> Sheet:
    """The table with a `label` column, if it has one under a rarer heading or has a 0 or 1 column for each class."""
    if "label" in sheet.columns:
        return sheet
    marks = {"0", "1", "0.0", "1.0"}
    others = [column for column in sheet.columns if column not in _HEADINGS]
    classes = [column for column in others if all(cells.get(column, "0") in marks for _, cells in sheet.rows)]
    marked = [[name for name in classes if float(cells.get(name, 0))] for _, cells in sheet.rows]
    if len(classes) < 2 or 2 * sum(len(names) == 1 for names in marked) <= len(marked):
        found = heading_among(sheet.columns, _MAYBE_LABEL)
        return sheet.renamed(found, "label") if found else sheet
    rows = []
    for (number, cells), names in zip(sheet.rows, marked, strict=True):
        if len(names) > 1:
            raise TeabenchError(f"{source}, row {number}: a photo can have one class, but this has {some(names)}.")
        if names and names != [_NO_CLASS]:
            rows.append((number, {c: cell for c, cell in cells.items() if c not in classes} | {"label": names[0]}))
    return Sheet((*(column for column in sheet.columns if column not in classes), "label"), rows)
