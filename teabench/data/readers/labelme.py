"""LabelMe and X-AnyLabeling JSON."""

import math

from pydantic import BaseModel, ConfigDict, Field

from teabench.data.folder import Folder
from teabench.data.notes import Note, Notes
from teabench.data.readers.shapes import around, joined
from teabench.data.readers.sidecars import note_orphans, pair
from teabench.data.records import Box, Entry
from teabench.schema import validate
from teabench.text import read_json


class _Shape(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    label: str
    points: list[tuple[float, float]] = Field(min_length=1)
    shape_type: str | None = None
    group_id: str | None = None


class _File(BaseModel):
    shapes: list[_Shape]
    imageWidth: float | None = None
    imageHeight: float | None = None


def _box(shape: _Shape) -> Box:
    xs, ys = zip(*shape.points, strict=True)
    if shape.shape_type == "circle":  # its centre, then a point on its edge
        radius = math.dist(shape.points[0], shape.points[-1])
        xs, ys = (xs[0] - radius, xs[0] + radius), (ys[0] - radius, ys[0] + radius)
    return around(xs, ys, shape.label)


def read(folder: Folder, notes: Notes) -> list[Entry]:
    entries = []
    images = pair(folder.having(".json"), folder)
    for source, image in images.items():
        if image is None:
            continue
        document = read_json(folder.root / source, folder.encoding)
        if not isinstance(document, dict) or "shapes" not in document:
            continue
        notes.use(source)
        file, parts = validate(_File, document, source), []
        for shape in file.shapes:
            if shape.shape_type in ("point", "points", "line", "linestrip"):
                notes.add(Note.NO_AREA_SHAPE, source)
                continue
            if shape.shape_type == "polygon":
                notes.add(Note.POLYGON, source)
            elif shape.shape_type in ("rotation", "oriented_rectangle"):  # its points are the turned corners
                notes.add(Note.TURNED_BOX, source)
            parts.append((_box(shape), shape.group_id))
        size = (file.imageWidth, file.imageHeight) if file.imageWidth and file.imageHeight else None
        entries.append(Entry(image, boxes=joined(parts, source, notes), size=size))
    note_orphans(images, notes)
    return entries
