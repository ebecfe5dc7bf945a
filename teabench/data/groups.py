"""Which images must stay together: copies, tiles, frames of one scene, and groups that the user names."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

from teabench.data.cache.searches import find_copies
from teabench.data.copies.links import Link, Sets
from teabench.data.images import Photo
from teabench.data.notes import Note, Notes
from teabench.data.records import Record
from teabench.data.tiles import before_roboflow, tile_sets


class Grouped(NamedTuple):
    """Files that were put together, for a person to judge."""

    files: list[str]
    reason: str
    scored: str | None = None
    """For a set of copies, the file that stands for it."""


@dataclass(frozen=True)
class Copies:
    """Sets of files, for the audit."""

    identical: list[list[str]]
    near: list[list[str]]
    """Copies of one picture that are not all identical."""
    augmented: list[list[str]]
    """Files to which Roboflow gave one name."""
    conflicting: list[list[str]]
    """Copies that carry different labels."""
    doubtful: list[list[Grouped]]
    """For each way of grouping that could be wrong, its sets, the most doubtful first."""


def _sharing(keys: Iterable[object]) -> list[list[int]]:
    """The sets of positions that share a key other than None."""
    positions = defaultdict(list)
    for position, key in enumerate(keys):
        if key is not None:
            positions[key].append(position)
    return [members for members in positions.values() if len(members) > 1]


def _conflict(copies: list[Record]) -> bool:
    if len({record.digest for record in copies}) == 1:
        return len({record.content for record in copies}) > 1
    return len({frozenset(record.classes) for record in copies}) > 1  # a crop may well have fewer boxes


def _by_content(records: Sequence[Record], sets: list[list[int]], links: Sequence[Link]) -> list[list[Grouped]]:
    """The sets of copies and the scenes. Each starts with the two images that agree least."""
    set_of = {member: number for number, members in enumerate(sets) for member in members}
    weakest: dict[int, Link] = {}
    for link in sorted(links, key=lambda link: link.agreement):
        weakest.setdefault(set_of[link.first], link)
    copies, scenes = [], []
    for number, link in weakest.items():
        members = sets[number]
        best = [member for member in members if records[member].picture == records[member].digest][:1]
        files = [records[member].file for member in dict.fromkeys([link.first, link.second, *best, *members])]
        evidence = f"the first two agree to {link.agreement:.0%} over {link.shared:.0%} of the view"
        if len({records[member].picture or records[member].digest for member in members}) == 1:
            copies.append(Grouped(files, f"copies, scored once: {evidence}", records[best[0]].file))
        else:
            scenes.append(Grouped(files, f"views of one scene: {evidence}"))
    return [copies, scenes]


def _by_name(records: Sequence[Record], sets: list[list[int]], reason: str) -> list[Grouped]:
    """The largest first."""
    largest = sorted(sets, key=len, reverse=True)
    return [Grouped(sorted(records[member].file for member in members), reason) for members in largest]


def group(records: Iterable[Record], photos: Mapping[str, Photo], notes: Notes) -> tuple[list[Record], Copies]:
    """The records in order of content, each with its group and, if it is a copy, its picture.

    Both are named by a digest: a group by its first record's, and a picture by that of its best image.
    `photos` are by digest, and must have been read into the cache.
    """
    ordered = sorted(records, key=lambda record: (record.content, record.split or ""))
    position_of = {record.digest: position for position, record in enumerate(ordered)}
    digests, positions = list(position_of), list(position_of.values())
    found = find_copies({digest: photos[digest] for digest in digests})
    links = [link._replace(first=positions[link.first], second=positions[link.second]) for link in found.links]
    picture_of = {digest: digests[best] for digest, best in zip(digests, found.pictures, strict=True)}

    identical = _sharing(record.digest for record in ordered)
    pictures = _sharing(picture_of[record.digest] for record in ordered)
    linked = _sharing(Sets(len(ordered), [*identical, *(link[:2] for link in links)]).of_each())
    # Cameras reuse file names, so one name in two classes is two photos.
    augmented = _sharing((name, r.label) if (name := before_roboflow(r.file)) else None for r in ordered)
    tiles = tile_sets(ordered)
    named = _sharing(record.group for record in ordered)

    otherwise = Sets(len(ordered), [*augmented, *tiles, *named, *pictures])
    scenes = [members for members in linked if len(set(map(otherwise.of, members))) > 1]
    firsts = Sets(len(ordered), [*linked, *augmented, *tiles, *named]).of_each()
    copied = set(chain.from_iterable(pictures))
    grouped = [
        replace(r, group=ordered[first].digest, picture=picture_of[r.digest] if position in copied else None)
        for position, (r, first) in enumerate(zip(ordered, firsts, strict=True))
    ]

    def files(sets: Iterable[list[int]]) -> list[list[str]]:
        return sorted(sorted(ordered[position].file for position in members) for members in sets)

    def differing(sets: Iterable[list[int]]) -> list[list[int]]:
        return [members for members in sets if len({ordered[member].digest for member in members}) > 1]

    for note, sets in ((Note.TILES, tiles), (Note.SCENES, scenes)):
        for file in chain.from_iterable(files(sets)):
            notes.add(note, file)
    return grouped, Copies(
        identical=files(identical),
        near=files(differing(pictures)),
        augmented=files(augmented),
        conflicting=files(members for members in pictures if _conflict([ordered[i] for i in members])),
        doubtful=[
            *_by_content(grouped, linked, links),
            _by_name(ordered, tiles, "tiles or numbered copies of one photo, by their names"),
            _by_name(ordered, augmented, "Roboflow's copies of one photo, by their names"),
        ],
    )
