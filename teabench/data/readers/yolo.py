"""YOLO text labels, with `data.yaml`, `classes.txt` or neither."""

from pydantic import BaseModel

from teabench.data.folder import Folder
from teabench.data.metadata import listed_images, with_splits
from teabench.data.names import parts, split_named, stem
from teabench.data.notes import Note, Notes
from teabench.data.readers.sidecars import around, pair
from teabench.data.records import Box, Entry
from teabench.errors import TeabenchError
from teabench.schema import validate
from teabench.text import read_text, read_yaml

_LARGEST_FRACTION = 2
"""A box may overhang its image, but larger numbers are pixels."""
Classes = tuple[str, dict[int, str]]
"""The file that names the classes, and the names by id."""


class _Config(BaseModel):
    names: list[str] | dict[int, str]
    train: str | list[str] | None = None
    val: str | list[str] | None = None
    valid: str | list[str] | None = None
    test: str | list[str] | None = None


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


def _class_lists(folder: Folder) -> dict[str, Classes]:
    """The lists of class names, by the folder that holds each."""
    lists = {}
    for source in folder.having("classes.txt", ".names"):
        lines = read_text(folder.root / source, folder.encoding).splitlines()
        names = dict(enumerate(line.strip() for line in lines if line.strip()))
        lists[source.rpartition("/")[0]] = source, names
    return lists


def _classes_for(source: str, lists: dict[str, Classes]) -> Classes | None:
    above = [place for place in lists if not place or source.startswith(place + "/")]
    if above:
        return lists[max(above, key=len)]
    if len({tuple(names.values()) for _, names in lists.values()}) > 1:
        raise TeabenchError(f"{source} has no classes.txt beside it, and those elsewhere differ.")
    return next(iter(lists.values()), None)


def _box(line: str, where: str, classes: Classes | None, notes: Notes) -> Box:
    try:
        number, *values = map(float, line.split())
    except ValueError:
        number, values = -1.0, []
    if not number.is_integer() or number < 0 or len(values) < 4 or len(values) % 2:
        raise TeabenchError(f"{where}: expected 'class x y width height' or a polygon, but found '{line[:60]}'.")
    if not all(abs(value) <= _LARGEST_FRACTION for value in values):
        raise TeabenchError(f"{where}: YOLO coordinates are fractions of the image, but found '{line[:60]}'.")
    if classes and int(number) not in classes[1]:
        known = f"{classes[0]} names {len(classes[1])}, counted from 0"
        raise TeabenchError(f"{where}: class id {int(number)} is out of range; {known}.")
    label = classes[1][int(number)] if classes else str(int(number))
    if len(values) > 4:
        notes.add(Note.POLYGON, where)
        return around(values[::2], values[1::2], label)
    x, y, width, height = values
    return Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2, label)


def _members(written: str, folder: Folder) -> list[str]:
    """The images at a path in `data.yaml`. Its start is often that of another machine, so ends are matched."""
    wanted = parts(written.casefold())
    for start in range(len(wanted)):
        tail = "/" + "/".join(wanted[start:])
        if lists := [file for file in folder.having(".txt") if f"/{file}".casefold().endswith(tail)]:
            return listed_images(folder.root / lists[0], folder)
        if images := [image for image in folder.images if f"{tail}/" in f"/{image}".casefold()]:
            return images
        if split_named(wanted[start]):  # without it, the rest would match the other splits' folders
            break
    return []


def read(folder: Folder, notes: Notes) -> list[Entry]:
    images = pair((f for f in folder.having(".txt") if stem(f).lower() != "classes"), folder)
    if not any(images.values()):
        return []
    config, classes = _config(folder), None
    lists = {} if config else _class_lists(folder)
    if config:
        names = config[1].names
        classes = config[0], names if isinstance(names, dict) else dict(enumerate(names))
    label_folders = {source.rpartition("/")[0] for source, image in images.items() if image}
    entries = {image: Entry(image) for image in folder.images}
    for source, image in images.items():
        if image is None:
            if source.rpartition("/")[0] in label_folders:
                notes.add(Note.ORPHAN, source)
            continue
        known = classes or _classes_for(source, lists)
        lines = enumerate(read_text(folder.root / source, folder.encoding).splitlines(), 1)
        boxes = tuple(_box(line, f"{source}, line {n}", known, notes) for n, line in lines if line.strip())
        entries[image] = Entry(image, boxes=boxes, relative=True)
    members = [
        (split, image)
        for key, paths in (config[1] if config else ())
        if paths and (split := split_named(key))
        for written in ([paths] if isinstance(paths, str) else paths)
        for image in _members(written, folder)
    ]
    return with_splits(entries.values(), members)
