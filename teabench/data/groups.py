"""Which images must stay together: copies, augmented copies, and groups that the user names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from teabench.data.copies import near_copies
from teabench.data.images import Photo
from teabench.data.names import stem
from teabench.data.notes import Note, Notes
from teabench.data.records import Record

_ROBOFLOW = re.compile(r"([^/]+)\.rf\.[0-9A-Za-z]+\.\w+$")
_TILE = re.compile(r"(.*\d.*)_\d{1,2}")
_MIN_SCENES = 10


@dataclass(frozen=True)
class Copies:
    """Sets of files, for the audit."""

    identical: list[list[str]]
    near: list[list[str]]
    augmented: list[list[str]]
    conflicting: list[list[str]]
    """Copies that carry different labels."""


def _sharing(keys: Iterable[object]) -> list[list[int]]:
    """The sets of positions that share a key other than None."""
    positions = defaultdict(list)
    for position, key in enumerate(keys):
        if key is not None:
            positions[key].append(position)
    return [members for members in positions.values() if len(members) > 1]


def _roots(count: int, links: Iterable[Sequence[int]]) -> list[int]:
    """For each position, the first position of all that it is linked to, however indirectly."""
    parent = list(range(count))

    def root(position: int) -> int:
        while parent[position] != position:
            parent[position] = position = parent[parent[position]]
        return position

    for members in links:
        tops = {root(member) for member in members}
        first = min(tops)
        for top in tops:
            parent[top] = first
    return [root(position) for position in range(count)]


def with_tile_groups(records: list[Record], notes: Notes) -> list[Record]:
    """Where the user gave neither groups nor a split, group names such as `DSC_1352_0` and `DSC_1352_1`.

    Plain numbering such as `plot1_7` looks the same, so this applies only if every class keeps many groups.
    """
    if any(record.group or record.split in ("val", "test") for record in records):
        return records
    keys = [(r.label, m[1]) if (m := _TILE.fullmatch(stem(r.file))) else None for r in records]
    scenes = Counter(label for label, _ in {key or (r.label, r.file) for r, key in zip(records, keys, strict=True)})
    if min(scenes.values()) < _MIN_SCENES:
        return records
    grouped = list(records)
    for position in chain.from_iterable(_sharing(keys)):
        grouped[position] = replace(records[position], group=str(keys[position]))
        notes.add(Note.TILES, records[position].file)
    return grouped


def _conflict(copies: list[Record]) -> bool:
    if len({record.digest for record in copies}) == 1:
        return len({record.content for record in copies}) > 1
    return len({(r.label, *sorted(box.label for box in r.boxes)) for r in copies}) > 1


def group(records: Iterable[Record], photos: Mapping[str, Photo]) -> tuple[list[Record], Copies]:
    """The records in order of content, each with a group that is named after content alone."""
    ordered = sorted(records, key=lambda record: (record.content, record.split or ""))
    identical = _sharing(record.digest for record in ordered)
    distinct = list({record.digest: position for position, record in enumerate(ordered)}.values())
    pairs = near_copies([photos[ordered[position].digest].thumbnail for position in distinct])
    near = [(distinct[a], distinct[b]) for a, b in pairs]
    # Cameras reuse file names, so one name in two classes is two photos.
    augmented = _sharing((m[1], r.label) if (m := _ROBOFLOW.search(r.file)) else None for r in ordered)
    named = _sharing(record.group for record in ordered)

    def files(sets: Iterable[list[int]]) -> list[list[str]]:
        return sorted(sorted(ordered[position].file for position in members) for members in sets)

    pictures = _sharing(_roots(len(ordered), [*identical, *near]))
    copies = Copies(
        identical=files(identical),
        near=files(members for members in pictures if len({ordered[i].digest for i in members}) > 1),
        augmented=files(augmented),
        conflicting=files(members for members in pictures if _conflict([ordered[i] for i in members])),
    )
    roots = _roots(len(ordered), [*pictures, *augmented, *named])
    return [replace(r, group=ordered[root].digest) for r, root in zip(ordered, roots, strict=True)], copies
