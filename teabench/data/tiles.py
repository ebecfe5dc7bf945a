"""Telling from file names which images were cut, or copied, from one photo.

A name such as `DSC_1352_0_1` is a photo's name and a tail of numbers. Photos are numbered too, so no one
name can tell. Tails count tiles when several photos share the same few tails.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from teabench.data.names import stem
from teabench.data.records import Record

_ROBOFLOW = re.compile(r"(.+?)(?:[_-](?:jpe?g|png|bmp|tiff?|webp|heic)\.rf\.[0-9a-z]+|\.rf\.[0-9a-z]+)+", re.IGNORECASE)
_WORDS = "tile|patch|crop|slice|part|aug|augmented|copy|row|col|[rcxywh]"
_LAST_NUMBER = re.compile(rf"[_-]+(?:(?:{_WORDS})[_-]?)?(\d{{1,6}})$", re.IGNORECASE)
_DATE = r"(?<!\d)(?:19|20)\d\d[_-]?(?:0[1-9]|1[0-2])[_-]?[0-3]\d"
_MOMENT = re.compile(rf"{_DATE}(?:[_ T-]+[0-2]\d(?:[_.-]?[0-5]\d){{1,2}})?(?!\d)")
_LONGEST_TAIL = 4
_MOST_FROM_ONE, _MOST_FROM_ZERO, _MOST_OF_MANY = 36, 100, 999
"""A longer series is one of photos. People count from 1 and programs from 0, and many series can spare a doubt."""
_MANY_PHOTOS = 10
_LEAST_SIDE = 32


class _Tile(NamedTuple):
    position: int
    label: str | None
    photo: str
    tail: tuple[int, ...]


def before_roboflow(file: str) -> str | None:
    """The name that a file had before Roboflow added `_jpg.rf.HASH`, if it did."""
    match = _ROBOFLOW.fullmatch(stem(file))
    return match[1] if match else None


def _cuts(position: int, label: str | None, name: str) -> list[_Tile]:
    """The name with a tail of one number, of two, and so on. A date or a time is never part of a tail."""
    fixed = max((moment.end() for moment in _MOMENT.finditer(name)), default=1)
    cuts = []
    tail: list[int] = []
    while len(tail) < _LONGEST_TAIL and (last := _LAST_NUMBER.search(name, fixed)):
        name = name[: last.start()]
        tail.append(int(last[1]))
        cuts.append(_Tile(position, label, name, tuple(reversed(tail))))
    return cuts


def _is_window(tail: tuple[int, ...]) -> bool:
    """Whether the numbers are the corners of a window, in pixels."""
    return len(tail) == 4 and min(tail[2] - tail[0], tail[3] - tail[1]) >= _LEAST_SIDE


def _shape(photo: str) -> str:
    return re.sub(r"\d+", "0", photo)


def _by(tiles: Iterable[_Tile], key: Callable[[_Tile], Hashable]) -> list[list[_Tile]]:
    found = defaultdict(list)
    for tile in tiles:
        found[key(tile)].append(tile)
    return list(found.values())


def _follow_classes(family: Sequence[_Tile]) -> bool:
    """Whether each name has a class to itself, as a cultivar's name does."""
    labels, photos = {tile.label for tile in family}, {tile.photo for tile in family}
    return None not in labels and len(labels) == len(photos) == len({(tile.label, tile.photo) for tile in family})


def _are_tiles(family: Sequence[_Tile]) -> bool:
    """Whether the photos' names are alike or many, and their tails recur, are few, and do not follow the classes."""
    if all(_is_window(tile.tail) for tile in family):
        return True
    places = {(tile.photo, tile.tail) for tile in family}
    per_photo, per_tail = Counter(photo for photo, _ in places), Counter(tail for _, tail in places)
    alike, many = len(set(map(_shape, per_photo))) == 1, len(per_photo) >= _MANY_PHOTOS
    recurring = sum(count for count in per_tail.values() if count > 1)
    if not (alike or many) or 2 * recurring < len(places):
        return False
    # A single number tells how long its series is, even where some of the files are gone.
    longest = max(per_tail)[0] if len(family[0].tail) == 1 else max(per_photo.values())
    most = _MOST_FROM_ZERO if min(per_tail)[0] == 0 else _MOST_FROM_ONE
    return longest <= (_MOST_OF_MANY if alike and many else most) and not _follow_classes(family)


def _real(cuts: Sequence[_Tile]) -> list[_Tile]:
    """Those of the cuts, all with tails of one length, that are tiles."""
    tiles, others = [], []
    for family in _by(cuts, lambda tile: _shape(tile.photo)):
        if _are_tiles(family):
            tiles += family
        elif len({tile.photo for tile in family}) < _MANY_PHOTOS:
            others += family
    # Photos with odd names, such as hashes, count if they are many or have the tails that the tiles have.
    others = [tile for tile in others if not (tile.label and tile.label.casefold() == tile.photo.casefold())]
    if others and _are_tiles(others):
        return tiles + others
    tails = {tile.tail for tile in tiles}
    for photo in _by(others, lambda tile: tile.photo):
        if all(tile.tail in tails for tile in photo):
            tiles += photo
    return tiles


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
    cuts = {position: _cuts(position, r.label, names[position]) for position, r in enumerate(records) if not r.group}
    photos = defaultdict(list)
    for length in range(_LONGEST_TAIL, 0, -1):
        tiles = [own[length - 1] for own in cuts.values() if len(own) >= length]
        # In `leaf_7` and `leaf_7_0`, the 7 is the photo's.
        tiles = [tile for tile in tiles if re.search(r"\d", tile.photo) or length > 2]
        for tile in _real(tiles):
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
