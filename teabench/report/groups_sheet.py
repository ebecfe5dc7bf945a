"""A picture of what was grouped, so that a person can judge it."""

from itertools import islice, zip_longest

from PIL import Image, ImageOps

from teabench.data.dataset import Dataset
from teabench.data.images import Resize, decode
from teabench.display.pictures import GREEN, Painter, draw_boxes

_ACROSS, _ROWS = 8, 8
_LINE = 20
_NAME_LENGTH = 24


def _short(file: str) -> str:
    half = _NAME_LENGTH // 2
    return file if len(file) <= _NAME_LENGTH else f"{file[:half]}..{file[2 - half :]}"


def groups_sheet(dataset: Dataset, width: int) -> Image.Image | None:
    """A row for each of the most doubtful sets of every kind, under its reason. None if nothing was grouped.

    Of a set of copies, the image that is scored has a green frame. Identical files and the groups that the
    user names leave no doubt, and are not shown.
    """
    in_turn = (grouped for row in zip_longest(*dataset.copies.doubtful) for grouped in row if grouped)
    if not (rows := list(islice(in_turn, _ROWS))):
        return None
    records, side = {record.file: record for record in dataset.records}, width // _ACROSS
    painter = Painter([_short(file) for grouped in rows for file in grouped.files[:_ACROSS]])
    sheet = Image.new("RGB", (width, len(rows) * (side + 2 * _LINE)), "#202020")
    for row, (files, reason) in enumerate(rows):
        top = row * (side + 2 * _LINE)
        painter.write(sheet, f"{len(files):,} images kept together as {reason}", 2, top + 3)
        for column, file in enumerate(files[:_ACROSS]):
            tile = ImageOps.contain(decode(dataset.root / file, Resize(side, pad=True))[0], (side - 4, side - 4))
            if records[file].picture == records[file].digest:
                draw_boxes(
                    tile,
                    [(inset, inset, tile.width - 1 - inset, tile.height - 1 - inset) for inset in range(3)],
                    1,
                    GREEN,
                )
            sheet.paste(tile, (column * side + 2, top + _LINE))
            painter.write(sheet, _short(file), column * side + 2, top + _LINE + side - 3)
    return sheet
