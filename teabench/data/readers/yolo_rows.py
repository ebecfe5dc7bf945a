"""The rows of YOLO's text files: a class and then a box, a box with keypoints, or the corners of a polygon."""

from collections.abc import Sequence
from typing import NamedTuple

from teabench.data.notes import Note, Notes
from teabench.data.readers.shapes import around
from teabench.data.records import Box
from teabench.errors import TeabenchError

_LARGEST_FRACTION = 2
"""A box may overhang its image, but larger numbers are pixels."""
_SLACK = 0.01
_MOST = 0.9
_NO_CHANCE = 5
"""This many different polygons seldom all look like boxes with keypoints."""


class Row(NamedTuple):
    number: int
    values: tuple[float, ...]
    where: str
    text: str


def _malformed(where: str, text: str) -> TeabenchError:
    return TeabenchError(f"{where}: expected 'class x y width height' or a polygon, but found '{text[:60]}'.")


def parse_row(text: str, where: str) -> Row:
    try:
        number, *values = map(float, text.split())
    except ValueError:
        raise _malformed(where, text) from None
    if not number.is_integer() or number < 0 or len(values) < 4:
        raise _malformed(where, text)
    return Row(int(number), tuple(values), where, text)


def _has_visibilities(values: Sequence[float]) -> bool:
    return len(values) % 3 == 1 and set(values[6::3]) <= {0, 1, 2}


def _could_be_keypoints(values: Sequence[float]) -> bool:
    """Whether the first four numbers are a box inside the image, with the points on or near it."""
    x, y, width, height, *points = values
    if len(values) == 8 and all(abs(values[i] + values[i + 4] - values[i + 2] - values[i + 6]) < 1e-4 for i in (0, 1)):
        return False  # the corners of a turned box
    inside = max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) <= 0.5 + _SLACK
    visible = [point for point in zip(points[::2], points[1::2], strict=False) if any(point)]
    return inside and all(abs(px - x) <= width and abs(py - y) <= height for px, py in visible)


def _is_tighter_as_box(values: Sequence[float]) -> bool:
    """A size mistaken for a corner lies far from the object, and a corner mistaken for a size is too large."""
    polygon = around(values[::2], values[1::2], "")
    return values[2] * values[3] < (polygon.x2 - polygon.x1) * (polygon.y2 - polygon.y1)


def have_keypoints(rows: Sequence[Row]) -> bool:
    """Whether a dataset's long rows are boxes with keypoints and not polygons, where no file says which."""
    long = {row.values for row in rows if len(row.values) > 4}
    if long and all(map(_has_visibilities, long)):
        return True
    lengths = {len(values) for values in long}
    if len(lengths) != 1 or min(lengths) % 2 or sum(map(_could_be_keypoints, long)) < _MOST * len(long):
        return False
    if 4 * sum(map(_is_tighter_as_box, long)) >= len(long):  # large boxes fail this, but polygons hardly ever pass
        return True
    if len(long) >= _NO_CHANCE:
        raise TeabenchError(
            f"{next(row.where for row in rows if row.values in long)}: such rows could be polygons, or boxes with "
            f"keypoints. In data.yaml, write 'task: segment' or 'kpt_shape: [{min(lengths) // 2 - 2}, 2]'."
        )
    return False


def box_of(row: Row, label: str, keypoints: bool, notes: Notes) -> Box:
    """The row's box, in fractions of the image."""
    values = row.values[:4] if keypoints else row.values
    if len(values) % 2:
        raise _malformed(row.where, row.text)
    if not all(abs(value) <= _LARGEST_FRACTION for value in values):
        raise TeabenchError(f"{row.where}: YOLO coordinates are fractions of the image, but found '{row.text[:60]}'.")
    if len(row.values) > 4:
        notes.add(Note.KEYPOINTS if keypoints else Note.POLYGON, row.where)
    if len(values) > 4:
        return around(values[::2], values[1::2], label)
    x, y, width, height = values
    return Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2, label)
