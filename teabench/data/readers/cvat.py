"""CVAT's own XML for images."""

from typing import Any

from teabench.data.folder import Folder
from teabench.data.names import split_named, split_of_label_file
from teabench.data.notes import Note, Notes
from teabench.data.readers.listings import merged
from teabench.data.readers.shapes import around, joined, turned
from teabench.data.records import Box, Entry
from teabench.errors import TeabenchError
from teabench.text import read_xml


def _box(shape: Any, source: str, notes: Notes) -> Box | None:
    """Raises `ValueError` for a number that is missing or malformed."""

    def numbers(*names: str) -> list[float]:
        return [float(shape.get(name, "")) for name in names]

    label, rotation = shape.get("label", ""), float(shape.get("rotation", 0))
    if shape.tag == "box":
        x1, y1, x2, y2 = numbers("xtl", "ytl", "xbr", "ybr")
        return turned(Box(x1, y1, x2, y2, label), rotation, source, notes)
    if shape.tag == "ellipse":
        x, y, a, b = numbers("cx", "cy", "rx", "ry")
        return turned(Box(x - a, y - b, x + a, y + b, label), rotation, source, notes, ellipse=True)
    if shape.tag == "mask":
        x, y, width, height = numbers("left", "top", "width", "height")
        return Box(x, y, x + width, y + height, label)
    if shape.tag == "polygon":
        xs, ys = zip(*(map(float, point.split(",")) for point in shape.get("points", "").split(";")), strict=True)
        notes.add(Note.POLYGON, source)
        return around(xs, ys, label)
    if shape.tag != "tag":
        notes.add(Note.NO_AREA_SHAPE, source)
    return None


def _entry(image: Any, file: str, split: str | None, source: str, notes: Notes) -> Entry:
    parts, element = [], image
    try:
        size = float(image.get("width") or 0), float(image.get("height") or 0)
        for element in image.iterfind("*"):
            if box := _box(element, source, notes):
                group = element.get("group_id", "0")
                parts.append((box, None if group == "0" else group))
    except ValueError:
        raise TeabenchError(
            f"{source}, line {element.sourceline}: a number of <{element.tag}> is missing or malformed."
        ) from None
    return Entry(file, boxes=joined(parts, source, notes), size=size if all(size) else None, split=split)


def read(folder: Folder, notes: Notes) -> list[Entry]:
    listed = []
    for source in folder.having(".xml"):
        if folder.names.knows(source.rpartition(".")[0]):  # a photo's own file, in another format
            continue
        root = read_xml(folder.root / source, folder.encoding)
        if root.tag != "annotations":
            continue
        if root.find("track") is not None:
            raise TeabenchError(f"{source} holds a video's tracks. Export the task as 'CVAT for images'.")
        for image in root.iterfind("image"):
            split = split_named(image.get("subset", "")) or split_of_label_file(source)
            if file := folder.names.find(image.get("name", ""), source, split):
                listed.append((source, _entry(image, file, split, source, notes)))
            else:
                notes.add(Note.ORPHAN, f"{source}: {image.get('name')}")
    return merged(listed, notes)
