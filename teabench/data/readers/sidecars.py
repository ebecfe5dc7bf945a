"""What the formats with one label file for each image have in common."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from teabench.data.folder import Folder, may_hold_labels
from teabench.data.names import parent, split_named, split_of_folder, split_of_label_file, stem, tidy
from teabench.data.notes import Note, Notes
from teabench.errors import TeabenchError, some

_GENERIC = re.compile(r"(jpeg)?images?|imgs?|photos?|labels?|annotations?|xmls?|jsons?|txts?")


def _key(file: str) -> tuple[str, ...]:
    *folders, name = tidy(file).casefold().split("/")
    return (*(split_named(f) or f for f in folders if not _GENERIC.fullmatch(f)), stem(name))


def pair(label_files: Iterable[str], folder: Folder) -> dict[str, str | None]:
    """The image of each label file: the one with its name, in the folder that mirrors its own."""
    by_key, by_stem = defaultdict(list), defaultdict(list)
    for image in folder.images:
        key = _key(image)
        by_key[key].append(image)
        by_stem[key[-1]].append(image)
    keys = {file: _key(file) for file in label_files}
    mirrored = {image for key in keys.values() for image in by_key.get(key, ())}
    images: dict[str, str | None] = {}
    owners: dict[str, str] = {}
    for file, key in keys.items():
        found = by_key.get(key) or [
            image
            for image in by_stem.get(key[-1], ())
            if image not in mirrored and len({split_of_folder(file), split_of_folder(image)} - {None}) < 2
        ]
        if len(found) > 1:  # names that differ only in letter case
            found = [image for image in found if stem(image) == stem(file)] or found
        if len(found) > 1:
            raise TeabenchError(f"{file} could be the labels of any of {some(found)}. Rename all but one.")
        if found and owners.setdefault(found[0], file) != file:
            raise TeabenchError(f"{found[0]} has two label files, {owners[found[0]]} and {file}. Remove one.")
        images[file] = found[0] if found else None
    return images


def note_orphans(images: Mapping[str, str | None], notes: Notes) -> None:
    """Note the files that have no photo, although they lie among label files that were used."""
    places = {parent(source) for source in images if source in notes.used}
    for source, image in images.items():
        other_kind = split_of_label_file(stem(source)) or not may_hold_labels(source)  # a split list, or prose
        if image is None and parent(source) in places and source not in notes.used and not other_kind:
            notes.add(Note.ORPHAN, source)
