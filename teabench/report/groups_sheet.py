"""A picture of what was grouped, so that a person can judge it."""

from itertools import islice, zip_longest

from PIL import Image, ImageDraw

from teabench.data.dataset import Dataset
from teabench.data.images import Resize, decode
from teabench.data.source import open_folder
from teabench.data.tiles import before_roboflow
from teabench.display.pictures import GREEN, Painter

_ACROSS, _ROWS = 8, 8
_LINE = 20
_NAME_LENGTH = 23


def _short(file: str) -> str:
    """The end of the path, without Roboflow's hash."""
    name = before_roboflow(file) or file
    return name if len(name) <= _NAME_LENGTH else f"..{name[2 - _NAME_LENGTH :]}"


def groups_sheet(dataset: Dataset, width: int) -> Image.Image | None:
    """A row for each of the most doubtful sets of every kind, under its reason. None if nothing was grouped.

    Of a set of copies, the image that is scored has a green frame. Identical files and the groups that the
    user names leave no doubt, and are not shown.
    """
    in_turn = (grouped for row in zip_longest(*dataset.copies.doubtful) for grouped in row if grouped)
    if not (rows := list(islice(in_turn, _ROWS))):
        return None
    root, side = open_folder(dataset.spec).root, width // _ACROSS  # the dataset's own root may hold crops
    resize = Resize(side - 4, pad=True)
    painter = Painter([_short(file) for grouped in rows for file in grouped.files[:_ACROSS]])
    sheet = Image.new("RGB", (width, len(rows) * (side + 2 * _LINE)), "#202020")
    for row, (files, reason, scored) in enumerate(rows):
        top = row * (side + 2 * _LINE)
        painter.write(sheet, f"{len(files):,} images kept together as {reason}", 2, top + 3)
        for column, file in enumerate(files[:_ACROSS]):
            picture, size, _ = decode(root / file, resize)
            tile = picture.resize(resize.content(*size))
            if file == scored:
                ImageDraw.Draw(tile).rectangle((0, 0, tile.width - 1, tile.height - 1), outline=GREEN, width=4)
            sheet.paste(tile, (column * side + 2, top + _LINE))
            painter.write(sheet, _short(file), column * side + 2, top + _LINE + side - 3)
    return sheet
