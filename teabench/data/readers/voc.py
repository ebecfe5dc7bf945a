"""Pascal VOC XML, as labelImg writes it."""

from typing import Any

from teabench.data.folder import Folder
from teabench.data.notes import Note, Notes
from teabench.data.readers.sidecars import pair
from teabench.data.records import Box, Entry
from teabench.errors import TeabenchError
from teabench.text import read_xml


def _box(element: Any, source: str) -> Box:
    corners = []
    for tag in ("xmin", "ymin", "xmax", "ymax"):
        text = element.findtext(f"{{*}}bndbox/{{*}}{tag}")
        try:
            corners.append(float(text))
        except (TypeError, ValueError):
            fault = "is missing" if text is None else f"is '{text}', not a number"
            raise TeabenchError(f"{source}, line {element.sourceline}: the object's <{tag}> {fault}.") from None
    x1, y1, x2, y2 = corners
    return Box(x1, y1, x2, y2, element.findtext("{*}name", ""))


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
        boxes = tuple(_box(element, source) for element in root.iterfind("{*}object"))
        entries.append(Entry(image, boxes=boxes, size=_size(root)))
    return entries
