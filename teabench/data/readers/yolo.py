"""YOLO text labels, with `data.yaml`, `classes.txt` or neither."""

import re

from pydantic import BaseModel

from teabench.data.folder import Folder
from teabench.data.names import parent, parts, split_named, stem, suffix
from teabench.data.notes import Notes
from teabench.data.readers.sidecars import note_orphans, pair
from teabench.data.readers.yolo_rows import Row, box_of, have_keypoints, parse_row
from teabench.data.records import Entry, Ids
from teabench.data.split_lists import listed_images, splits_by_photo
from teabench.errors import TeabenchError
from teabench.schema import validate
from teabench.text import read_text, read_yaml

_CLASS_LIST = re.compile(r"(?i)(.*classes|class|labels?|names|categories)([-_ ]?(names?|list))?")
Classes = tuple[str, dict[int, str]]
"""The file that names the classes, and the names by id."""


class _Config(BaseModel):
    names: list[str] | dict[int, str]
    train: str | list[str] | None = None
    val: str | list[str] | None = None
    valid: str | list[str] | None = None
    test: str | list[str] | None = None
    kpt_shape: tuple[int, int] | None = None
    task: str | None = None


def _config(folder: Folder) -> tuple[str, _Config] | None:
    found = {}
    for source in folder.having(".yaml", ".yml"):
        document, lines = read_yaml(folder.root / source, folder.encoding)
        if isinstance(document, dict) and "names" in document:
            found[source] = validate(_Config, document, source, lines.get)
    if "data.yaml" in found:
        return "data.yaml", found["data.yaml"]
    if len({config.model_dump_json() for config in found.values()}) > 1:
        raise TeabenchError(f"{' and '.join(found)} differ. Keep one, or name the right one data.yaml.")
    return next(iter(found.items()), None)


def _is_class_list(file: str, folder: Folder) -> bool:
    if suffix(file) != ".txt" or stem(file).lower() == "classes":
        return True
    return bool(_CLASS_LIST.fullmatch(stem(file))) and not folder.names.knows(stem(file))


def _class_lists(sources: list[str], folder: Folder) -> dict[str, Classes]:
    """The lists of class names, by the folder that holds each. `classes.txt` comes before others beside it."""
    lists = {}
    for source in sorted(sources, key=lambda source: stem(source).lower() == "classes"):
        lines = [line.strip() for line in read_text(folder.root / source, folder.encoding).splitlines()]
        lists[parent(source)] = source, dict(enumerate(filter(None, lines)))
    return lists


def _classes_for(source: str, lists: dict[str, Classes]) -> Classes | None:
    above = [place for place in lists if not place or source.startswith(place + "/")]
    if above:
        return lists[max(above, key=len)]
    if len({tuple(names.values()) for _, names in lists.values()}) > 1:
        raise TeabenchError(f"{source} has no classes.txt beside it, and those elsewhere differ.")
    return next(iter(lists.values()), None)


def _label(row: Row, classes: Classes | None) -> str:
    if classes is None:
        return str(row.number)
    source, names = classes
    if row.number not in names:
        raise TeabenchError(
            f"{row.where}: class id {row.number} is out of range; {source} names {len(names)}, counted from 0."
        )
    return names[row.number]


def _have_keypoints(rows: list[Row], config: _Config | None) -> bool:
    if config and config.kpt_shape:
        count, dimensions = config.kpt_shape
        if odd := next((row for row in rows if len(row.values) not in (4, 4 + count * dimensions)), None):
            raise TeabenchError(f"{odd.where}: kpt_shape asks for a box and {count} keypoints of {dimensions} numbers.")
        return True
    if config and config.task in ("pose", "segment", "obb"):
        return config.task == "pose"
    return have_keypoints(rows)


def _rows(source: str, folder: Folder) -> list[Row]:
    lines = enumerate(read_text(folder.root / source, folder.encoding).splitlines(), 1)
    return [parse_row(line, f"{source}, line {number}") for number, line in lines if line.strip()]


def _members(written: str, split: str, folder: Folder, notes: Notes) -> list[str]:
    """The images at a path in `data.yaml`. Its start is often that of another machine, so ends are matched."""
    wanted = parts(written.casefold())
    for start in range(len(wanted)):
        tail = "/" + "/".join(wanted[start:])
        if lists := [file for file in folder.having(".txt") if f"/{file}".casefold().endswith(tail)]:
            return listed_images(folder.root / lists[0], split, folder, notes)
        if images := [image for image in folder.images if f"{tail}/" in f"/{image}".casefold()]:
            return images
        if split_named(wanted[start]):  # without it, the rest would match the other splits' folders
            break
    return []


def _splits(config: _Config, folder: Folder, notes: Notes) -> dict[str, str]:
    stated = [("train", config.train), ("val", config.val), ("val", config.valid), ("test", config.test)]
    members = [
        (split, image)
        for split, paths in stated
        for written in ([paths] if isinstance(paths, str) else paths or ())
        for image in _members(written, split, folder, notes)
    ]
    return splits_by_photo(members, notes)


def read(folder: Folder, notes: Notes) -> list[Entry]:
    texts = folder.having(".txt", ".names", ".labels")
    class_lists = [file for file in texts if _is_class_list(file, folder)]
    images = pair(sorted(set(texts) - set(class_lists)), folder)
    if not any(images.values()):
        return []
    config, splits = None, {}
    if found := _config(folder):
        config_file, config = found
        names = config.names if isinstance(config.names, dict) else dict(enumerate(config.names))
        lists, splits = {"": (config_file, names)}, _splits(config, folder, notes)
    else:
        lists = _class_lists(class_lists, folder)
    sources = {image: source for source, image in images.items() if image}
    rows = {source: _rows(source, folder) for source in sources.values()}
    keypoints = _have_keypoints([row for own in rows.values() for row in own], config)
    unnamed = {row.number: str(row.number) for own in rows.values() for row in own}
    entries = [Entry(image, split=splits.get(image)) for image in folder.images if image not in sources]
    for image, source in sources.items():
        notes.use(source)
        if classes := _classes_for(source, lists):
            notes.use(classes[0])
        ids = Ids(None, classes[1] if classes else unnamed)
        boxes = tuple(box_of(row, _label(row, classes), keypoints, notes) for row in rows[source])
        entries.append(Entry(image, boxes=boxes, relative=True, split=splits.get(image), ids=ids))
    note_orphans(images, notes)
    return entries
