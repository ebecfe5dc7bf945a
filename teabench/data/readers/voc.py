"""Pascal VOC XML, as labelImg, roLabelImg and CVAT write it."""

import math
from typing import Any

from teabench.data.folder import Folder
from teabench.data.notes import Note, Notes
from teabench.data.readers.shapes import turned
from teabench.data.readers.sidecars import pair
from teabench.data.records import Box, Entry
from teabench.errors import TeabenchError
from teabench.text import read_xml

_CVAT_ROTATION = "attributes/attribute[name='rotation']"


def _numbers(element: Any, shape: str, tags: tuple[str, ...], source: str) -> list[float]:
    numbers = []
    for tag in tags:
        text = element.findtext(f"{{*}}{shape}/{{*}}{tag}")
        try:
            numbers.append(float(text))
        except (TypeError, ValueError):
            fault = "is missing" if text is None else f"is '{text}', not a number"
            raise TeabenchError(f"{source}, line {element.sourceline}: the object's <{tag}> {fault}.") from None
    return numbers


def _box(element: Any, source: str, notes: Notes) -> Box:
    label = element.findtext("{*}name", "")
    if element.find("{*}robndbox") is not None:  # roLabelImg, in radians
        x, y, width, height, angle = _numbers(element, "robndbox", ("cx", "cy", "w", "h", "angle"), source)
        box = Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2, label)
        return turned(box, math.degrees(angle), source, notes)
    x1, y1, x2, y2 = _numbers(element, "bndbox", ("xmin", "ymin", "xmax", "ymax"), source)
    degrees = 0.0
    if element.find(f"{{*}}{_CVAT_ROTATION}") is not None:
        (degrees,) = _numbers(element, _CVAT_ROTATION, ("value",), source)
    return turned(Box(x1, y1, x2, y2, label), degrees, source, notes)


def _size(root: Any) -> tuple[float, float] | None:
    try:
        return float(root.findtext("{*}size/{*}width")), float(root.findtext("{*}size/{*}height"))
    except (TypeError, ValueError):
        return None


def read(folder: Folder, notes: Notes) -> list[Entry]:
    images = pair(folder.having(".xml"), folder)
    taken, entries = set(images.values()), []
    for source, image in images.items():
        root = read_xml(folder.root / source, folder.encoding)
        if root.tag.rpartition("}")[2] != "annotation":
            continue
        if image is None:  # <filename> is often stale, so it is only the second resort
            image = folder.names.find(root.findtext("{*}filename", ""), source)
            if image is None or image in taken:
                notes.add(Note.ORPHAN, source)
                continue
            taken.add(image)
        notes.use(source)
        boxes = tuple(_box(element, source, notes) for element in root.iterfind("{*}object"))
        entries.append(Entry(image, boxes=boxes, size=_size(root)))
    return entries
