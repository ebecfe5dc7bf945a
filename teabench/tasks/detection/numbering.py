"""Which images and classes of the truth the ids in COCO results may stand for."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from teabench.data.names import stem
from teabench.data.readers.coco_files import CocoResult, Id
from teabench.errors import TeabenchError, some
from teabench.tasks.answers import Answers
from teabench.tasks.pairing import all_among, pair

LEFT_OUT = -1
"""In place of an image that the truth lacks, or of a dropped class."""
UNNAMED = "\0"
"""Begins the `file` of an image that has only an id."""


class Numbering(NamedTuple):
    how: str
    """In words, after 'with'."""
    numbers: list[int]
    """For each result, the place of its image or class in the truth."""
    stated: bool = False
    """Whether the files say so, by names or by COCO's own ids."""


def _through(table: Mapping[Any, int], keys: Sequence[Id], how: str, stated: bool = False) -> list[Numbering]:
    """The numbering by this table, if it has every key."""
    return [Numbering(how, [table[key] for key in keys], stated)] if table.keys() >= set(keys) else []


def _shifted(table: Mapping[Any, int], keys: Sequence[Id], kind: str) -> list[Numbering]:
    moved = {step: {key - step: place for key, place in table.items() if isinstance(key, int)} for step in (1, -1)}
    return [n for step, other in moved.items() for n in _through(other, keys, f"{step:+} added to each {kind}")]


def _image_ids(answers: Answers) -> dict[Any, int]:
    """Empty unless each image has an id of its own."""
    ids = [answers.ids[r.file].image if r.file in answers.ids else None for r in answers.records]
    return {key: place for place, key in enumerate(ids)} if len(set(ids) - {None}) == len(ids) else {}


def _names(results: Sequence[CocoResult], answers: Answers) -> list[str]:
    """Each result's file name, or its id as one. Ultralytics' id for `007.jpg` is 7."""
    if all("file_name" in result for result in results):
        return [result["file_name"] for result in results]
    stems = {int(name): name for record in answers.records if (name := stem(record.file)).isdecimal()}
    return [stems.get(key, str(key)) if isinstance(key := r["image_id"], int) else key for r in results]


def _has_names(answers: Answers) -> bool:
    """A lone COCO file need not name its images."""
    return not any(record.file.startswith(UNNAMED) for record in answers.records)


def covers(results: Sequence[CocoResult], source: Path, answers: Answers) -> bool:
    """Whether every result is for one of these images, by name or by id."""
    if all_among(set(_names(results, answers)), (record.file for record in answers.records), source):
        return True
    return "file_name" not in results[0] and _image_ids(answers).keys() >= {r["image_id"] for r in results}


def image_numberings(
    results: Sequence[CocoResult], answers: Answers, source: Path
) -> tuple[list[Numbering], list[Numbering]]:
    """The ways in which the results may name their images, and the mistakes that would look the same."""
    keys, ids = [result["image_id"] for result in results], _image_ids(answers)
    files, names = {record.file: place for place, record in enumerate(answers.records)}, _names(results, answers)
    named = _has_names(answers) and all("file_name" in result for result in results)
    meant = [] if named else _through(ids, keys, "the truth's image ids", stated=True)
    distinct = dict.fromkeys(names)
    if named or all_among(distinct, files, source) or (not meant and _has_names(answers) and isinstance(keys[0], str)):
        places = {name: files[file] for file, name in pair(distinct, files, source).items()}
        meant.append(Numbering("file names as image ids", [places.get(name, LEFT_OUT) for name in names], named))
    if not meant:
        unknown = sorted(map(str, set(keys) - ids.keys()))
        raise TeabenchError(
            f"{source} uses the image {some(unknown)}, which the truth does not list. Give each result the "
            "truth's image id, or a 'file_name'."
        )
    return meant, [] if named else _shifted(ids, keys, "image id")


def _class_ids(answers: Answers) -> Mapping[Any, str]:
    """Empty unless all the label files number the classes alike."""
    tables = [answers.ids[record.file].classes for record in answers.records if record.file in answers.ids]
    return tables[0] if tables and all(table == tables[0] for table in tables) else {}


def _counted(table: Mapping[Any, int], keys: Sequence[Id], shown: set[int], is_coco: bool) -> list[Numbering]:
    """Ultralytics writes YOLO's class ids, in some versions with 1 added.

    A COCO file becomes YOLO labels with its ids less 1, or with its categories counted from 0, and then
    perhaps without a first one that has no objects, as Roboflow's parent category.
    """
    found = _through(
        {key + 1: place for key, place in table.items() if isinstance(key, int)}, keys, "classes counted from 1"
    )
    if is_coco:
        order = [table[key] for key in sorted(table, key=lambda key: (isinstance(key, str), key))]
        for listed, start in product([order] if order[0] in shown else [order, order[1:]], (0, 1)):
            found += _through(dict(enumerate(listed, start)), keys, f"classes counted from {start}")
    return found


def class_numberings(
    results: Sequence[CocoResult], answers: Answers, source: Path, images: Numbering
) -> tuple[list[Numbering], list[Numbering]]:
    """The same for classes. Results that do not use the truth's image ids may count from 0 or from 1."""
    places = {name: place for place, name in enumerate(answers.classes)} | {"": LEFT_OUT}
    if all("category_name" in result for result in results):
        names = [answers.named(result["category_name"]) for result in results]
        if unknown := sorted(set(names) - places.keys()):
            raise TeabenchError(f"{source} uses the category {some(unknown)}, which the truth does not list.")
        return _through(places, names, "the class names", stated=True), []
    ids = _class_ids(answers) or ({0: answers.classes[0]} if len(answers.classes) == 1 else {})
    if not ids:
        raise TeabenchError(
            f"The truth does not number its classes, so each result in {source} needs a 'category_name'."
        )
    table = {key: places[answers.named(name)] for key, name in ids.items()}
    keys, image_ids = [result["category_id"] for result in results], _image_ids(answers)
    own_ids = [image_ids.get(result["image_id"], LEFT_OUT) for result in results] == images.numbers
    shown = {places[name] for record in answers.records for name in record.classes}
    meant = _through(table, keys, "the truth's class ids", stated=own_ids)
    if not own_ids:
        meant += _counted(table, keys, shown, is_coco=bool(image_ids))
    if not meant:
        unknown = sorted(map(str, set(keys) - table.keys()))
        raise TeabenchError(f"{source} uses the category {some(unknown)}, which the truth does not list.")
    useful = [numbering for numbering in meant if not shown.isdisjoint(numbering.numbers)]
    if not useful:
        labelled = some(f"{key} ({name})" for key, name in ids.items() if table[key] in shown)
        raise TeabenchError(
            f"{source} uses only the category {some(sorted(map(str, set(keys))))}, which has no objects in the "
            f"truth. They are in {labelled}."
        )
    return useful, _shifted(table, keys, "category id")
