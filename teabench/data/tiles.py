"""Telling from file names which images were cut, or copied, from one photo.

A name such as `DSC_1352_0_1` is a photo's name and a tail of numbers. Photos are numbered too, so no one
name can tell. Tails count tiles when several photos share the same few tails.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from teabench.data.names import stem
from teabench.data.records import Record

_ROBOFLOW = re.compile(r"(.+?)(?:[_-](?:jpe?g|png|bmp|tiff?|webp|heic)\.rf\.[0-9a-z]+|\.rf\.[0-9a-z]+)+", re.IGNORECASE)
_WORDS = "tile|patch|crop|slice|part|aug|augmented|copy|row|col|[rcxywh]"
_LAST_NUMBER = re.compile(rf"[_-]+(?:(?:{_WORDS})[_-]?)?(\d{{1,6}})$", re.IGNORECASE)
_DATE = r"(?<!\d)(?:19|20)\d\d[_-]?(?:0[1-9]|1[0-2])[_-]?[0-3]\d"
_MOMENT = re.compile(rf"{_DATE}(?:[_ T-]+[0-2]\d(?:[_.-]?[0-5]\d){{1,2}})?(?!\d)")
_LONGEST_TAIL = 4
_MOST_TILES = 100
"""A longer series is one of photos, unless there are many such series."""
_MANY_PHOTOS = 10
_LEAST_SIDE = 32


class _Tile(NamedTuple):
    position: int
    photo: str
    tail: tuple[int, ...]


def before_roboflow(file: str) -> str | None:
    """The name that a file had before Roboflow added `_jpg.rf.HASH`, if it did."""
    match = _ROBOFLOW.fullmatch(stem(file))
    return match[1] if match else None


def _cuts(position: int, name: str) -> list[_Tile]:
    """The name with a tail of one number, of two, and so on. A date or a time is never part of a tail."""
    fixed = max((moment.end() for moment in _MOMENT.finditer(name)), default=1)
    cuts, tail = [], []
    while len(tail) < _LONGEST_TAIL and (last := _LAST_NUMBER.search(name, fixed)):
        name = name[: last.start()]
        tail.append(int(last[1]))
        cuts.append(_Tile(position, name, tuple(reversed(tail))))
    return cuts


def _is_window(tail: tuple[int, ...]) -> bool:
    """Whether the numbers are the corners of a window, in pixels."""
    return len(tail) == 4 and min(tail[2] - tail[0], tail[3] - tail[1]) >= _LEAST_SIDE


def _families(tiles: Sequence[_Tile]) -> list[list[_Tile]]:
    """The tiles of photos whose names differ only in their digits, and as one more family, all the others."""
    shapes = {tile.photo: re.sub(r"\d+", "0", tile.photo) for tile in tiles}
    photos = Counter(shapes.values())
    families = defaultdict(list)
    for tile in tiles:
        families[shapes[tile.photo] if photos[shapes[tile.photo]] > 1 else None].append(tile)
    return list(families.values())


def _are_tiles(family: Sequence[_Tile], records: Sequence[Record]) -> bool:
    if all(_is_window(tile.tail) for tile in family):
        return True
    places = {(tile.photo, tile.tail) for tile in family}
    per_photo, per_tail = Counter(photo for photo, _ in places), Counter(tail for _, tail in places)
    alike = len({re.sub(r"\d+", "0", photo) for photo in per_photo}) == 1
    many = len(per_photo) >= _MANY_PHOTOS
    if not (alike or many) or 2 * sum(count for count in per_tail.values() if count > 1) < len(places):
        return False
    longest = max(per_photo.values())
    if len(family[0].tail) == 1:  # `IMG7_1352` may be the only one of its series that was kept
        longest = max(tail[0] for tail in per_tail)
    if longest > _MOST_TILES and not (alike and many and longest < 10 * _MOST_TILES):
        return False
    # Series that each have a class to themselves are named after their classes.
    labelled = {(records[tile.position].label, tile.photo) for tile in family}
    return None in dict(labelled) or len(dict(labelled)) < len(per_photo)


def _apart(members: list[int], names: Sequence[Hashable], places: Sequence[Hashable]) -> list[list[int]]:
    """Cameras reuse names. So where one name is in two places, each place has a photo of its own."""
    if len({(names[member], places[member]) for member in members}) == len({names[member] for member in members}):
        return [members]
    by_place = defaultdict(list)
    for member in members:
        by_place[places[member]].append(member)
    return list(by_place.values())


def tile_sets(records: Sequence[Record]) -> list[list[int]]:
    """The positions of the records that come from one photo, for each photo. Those with a group are left alone."""
    names = [before_roboflow(record.file) or stem(record.file) for record in records]
    cuts = {position: _cuts(position, names[position]) for position, r in enumerate(records) if not r.group}
    photos = defaultdict(list)
    for length in range(_LONGEST_TAIL, 0, -1):
        tiles = [own[length - 1] for own in cuts.values() if len(own) >= length]
        # In `leaf_7` and `leaf_7_0`, the 7 is the photo's.
        tiles = [tile for tile in tiles if re.search(r"\d", tile.photo) or length > 2]
        for family in _families(tiles):
            if _are_tiles(family, records):
                for tile in family:
                    photos[tile.photo].append(tile.position)
                    del cuts[tile.position]
    for position in cuts:
        if names[position] in photos:  # the photo itself
            photos[names[position]].append(position)

    labels = [record.label for record in records]
    folders, _, files = zip(*(record.file.rpartition("/") for record in records), strict=True)
    sets = [part for members in photos.values() for part in _apart(members, names, labels)]
    sets = [part for members in sets for part in _apart(members, files, folders)]
    return [members for members in sets if len(members) > 1]
