"""Turning what a label file says into a valid record of the upright photo."""

import math

from teabench.data.images import Photo
from teabench.data.names import class_name
from teabench.data.notes import Note, Notes
from teabench.data.records import Box, Entry, Record
from teabench.errors import TeabenchError

_DECIMALS = 2
"""Finer than any labelling tool, and coarse enough that every format gives the same numbers."""


def _upright(x: float, y: float, photo: Photo) -> tuple[float, float]:
    """Where a point of the stored image lies after a quarter turn (EXIF orientations 5 to 8)."""
    return (
        photo.width - y if photo.orientation in (6, 7) else y,
        photo.height - x if photo.orientation in (7, 8) else x,
    )


def _boxes(entry: Entry, photo: Photo, notes: Notes) -> tuple[Box, ...]:
    width, height = photo.width, photo.height
    misstated = entry.size not in (None, (width, height))
    sideways = misstated and photo.orientation >= 5 and entry.size == (height, width)
    if misstated:
        notes.add(Note.BOXES_TURNED if sideways else Note.SIZE, entry.file)
    boxes = set()
    for x1, y1, x2, y2, label, crowd in entry.boxes or ():
        if not math.isfinite(x1 + y1 + x2 + y2) or not class_name(label):
            raise TeabenchError(f"A box of {entry.file} has no class, or a coordinate that is not a number.")
        if entry.relative:
            x1, y1, x2, y2 = x1 * width, y1 * height, x2 * width, y2 * height
        if x1 > x2 or y1 > y2:
            notes.add(Note.SWAPPED, entry.file)
        if sideways:
            (x1, y1), (x2, y2) = _upright(x1, y1, photo), _upright(x2, y2, photo)
        corners = (min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2))
        x1, y1, x2, y2 = (round(float(value), _DECIMALS) for value in corners)
        box = Box(max(0.0, x1), max(0.0, y1), min(float(width), x2), min(float(height), y2), class_name(label), crowd)
        if x1 == x2 or y1 == y2:
            notes.add(Note.ZERO_AREA, entry.file)
        elif box.x1 >= box.x2 or box.y1 >= box.y2:
            notes.add(Note.OUTSIDE, entry.file)
        elif box in boxes:
            notes.add(Note.REPEATED, entry.file)
        else:
            boxes.add(box)
            if box[:4] != (x1, y1, x2, y2):
                notes.add(Note.CLIPPED, entry.file)
            if crowd:
                notes.add(Note.CROWD, entry.file)
    return tuple(sorted(boxes))


def repair(entry: Entry, digest: str, photo: Photo, notes: Notes) -> Record:
    if photo.orientation != 1:
        notes.add(Note.TURNED, entry.file)
    label = None if entry.label is None else class_name(entry.label)
    boxes = _boxes(entry, photo, notes)
    return Record(entry.file, digest, photo.width, photo.height, label, boxes, entry.split, entry.group, entry.tags)
