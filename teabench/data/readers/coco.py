"""COCO JSON: one file, or one for each split."""

from collections import defaultdict
from dataclasses import replace

from teabench.data.folder import Folder
from teabench.data.names import split_of_label_file
from teabench.data.notes import Note, Notes
from teabench.data.readers.coco_files import is_coco, parse_coco
from teabench.data.readers.sidecars import pair
from teabench.data.records import SPLITS, Box, Entry
from teabench.errors import TeabenchError
from teabench.text import read_json


def read(folder: Folder, notes: Notes) -> list[Entry]:
    entries: dict[str, Entry] = {}
    sources: dict[str, str] = {}
    # A JSON file named after a photo is that photo's own, in another format.
    for source in [file for file, image in pair(folder.having(".json"), folder).items() if image is None]:
        document = read_json(folder.root / source, folder.encoding)
        if not is_coco(document):
            continue
        coco, split = parse_coco(document, source), split_of_label_file(source)
        names = {category["id"]: category["name"] for category in coco["categories"]}
        boxes = defaultdict(list)
        for item in coco["annotations"]:
            x, y, width, height = item["bbox"]
            box = Box(x, y, x + width, y + height, names[item["category_id"]], bool(item.get("iscrowd")))
            boxes[item["image_id"]].append(box)
        for image in coco["images"]:
            file = folder.names.find(image.get("file_name", ""), source, split)
            if file is None:
                notes.add(Note.ORPHAN, f"{source}: {image.get('file_name', image['id'])}")
                continue
            stated = image.get("width"), image.get("height")
            size = (stated[0], stated[1]) if stated[0] and stated[1] else None
            entry = Entry(file, boxes=tuple(sorted(boxes[image["id"]])), size=size, split=split)
            earlier = entries.setdefault(file, entry)
            if earlier.boxes != entry.boxes:
                raise TeabenchError(f"{file} is listed in {sources[file]} and again, differently, in {source}.")
            first = next((name for name in SPLITS if name in (earlier.split, split)), None)
            entries[file], sources[file] = replace(entry, split=first), source
    return list(entries.values())
