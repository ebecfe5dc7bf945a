"""COCO JSON: one file, or one for each split."""

import re
from collections import defaultdict

from teabench.data.folder import Folder
from teabench.data.names import split_of_folder, split_of_label_file
from teabench.data.notes import Note, Notes
from teabench.data.readers.coco_files import Coco, Id, is_coco, parse_coco
from teabench.data.readers.listings import is_answer_form, merged
from teabench.data.readers.shapes import turned
from teabench.data.readers.sidecars import pair
from teabench.data.records import Box, Entry, Ids
from teabench.text import read_json

_OTHER_KIND = re.compile(r"(person_keypoints|stuff)(?=_[^/]*$)")
"""Files that repeat or add to `instances_NAME.json` for another task."""


def boxes_by_image(coco: Coco, source: str, notes: Notes) -> dict[Id, list[Box]]:
    """The upright boxes of each image that has any, in the file's order."""
    names = {category["id"]: category["name"] for category in coco["categories"]}
    boxes = defaultdict(list)
    for item in coco["annotations"]:
        x, y, width, height = item["bbox"]
        box = Box(x, y, x + width, y + height, names[item["category_id"]], bool(item.get("iscrowd")))
        boxes[item["image_id"]].append(turned(box, item["rotation"], source, notes))
    return boxes


def _entries(coco: Coco, source: str, folder: Folder, notes: Notes) -> list[Entry]:
    boxes, split, entries = boxes_by_image(coco, source, notes), split_of_label_file(source), []
    names = {category["id"]: category["name"] for category in coco["categories"]}
    for image in coco["images"]:
        file = folder.names.find(image.get("file_name", ""), source, split)
        if file is None:
            notes.add(Note.ORPHAN, f"{source}: {image.get('file_name', image['id'])}")
            continue
        width, height = image.get("width"), image.get("height")
        size = (width, height) if width and height else None
        own = tuple(boxes.get(image["id"], ()))
        entries.append(Entry(file, boxes=own, size=size, split=split, ids=Ids(image["id"], names)))
    return entries


def read(folder: Folder, notes: Notes) -> list[Entry]:
    # A JSON file named after a photo is that photo's own, in another format.
    sources = [file for file, image in pair(folder.having(".json"), folder).items() if image is None]
    listed = []
    for source in sources:
        if _OTHER_KIND.search(source) and _OTHER_KIND.sub("instances", source) in sources:
            continue
        document = read_json(folder.root / source, folder.encoding)
        if not is_coco(document):
            continue
        coco = parse_coco(document, source)
        entries = _entries(coco, source, folder, notes)
        tests = all((entry.split or split_of_folder(entry.file)) == "test" for entry in entries)
        if is_answer_form(source) or (tests and not coco["annotations"]):
            notes.add(Note.PLACEHOLDER, source)
        else:
            listed += [(source, entry) for entry in entries]
    return merged(listed, notes)
