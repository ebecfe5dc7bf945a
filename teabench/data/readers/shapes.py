"""The upright box around each shape that labelling tools draw."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from teabench.data.notes import Note, Notes
from teabench.data.records import Box


def around(xs: Sequence[float], ys: Sequence[float], label: str) -> Box:
    if any(map(math.isnan, (*xs, *ys))):  # min and max would pass over it, and the repair must see it
        return Box(math.nan, math.nan, math.nan, math.nan, label)
    return Box(min(xs), min(ys), max(xs), max(ys), label)


def turned(box: Box, degrees: float, where: str, notes: Notes, *, ellipse: bool = False) -> Box:
    """The box around a rectangle, or around the ellipse inside it, that is turned about its centre."""
    if degrees == 0:
        return box
    notes.add(Note.TURNED_BOX, where)
    angle = math.radians(degrees % 360)
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    a, b = abs(box.x2 - box.x1) / 2, abs(box.y2 - box.y1) / 2
    if ellipse:
        across, down = math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos)
    else:
        across, down = a * cos + b * sin, a * sin + b * cos
    x, y = (box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2
    return box._replace(x1=x - across, y1=y - down, x2=x + across, y2=y + down)


def joined(parts: Iterable[tuple[Box, Hashable | None]], where: str, notes: Notes) -> tuple[Box, ...]:
    """One box for each object, from boxes and their group ids. Parts of one object share a label and an id."""
    boxes, objects = [], defaultdict(list)
    for box, group in parts:
        if group is None:
            boxes.append(box)
        else:
            objects[box.label, group].append(box)
    for (label, _), members in objects.items():
        if len(members) > 1:
            notes.add(Note.JOINED, where)
        xs = [x for box in members for x in (box.x1, box.x2)]
        ys = [y for box in members for y in (box.y1, box.y2)]
        boxes.append(around(xs, ys, label))
    return tuple(boxes)
