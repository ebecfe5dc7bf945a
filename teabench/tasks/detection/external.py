"""Outcomes from any framework's COCO results."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from teabench.console import say
from teabench.data.names import class_name
from teabench.data.notes import Notes
from teabench.data.readers.coco import boxes_by_image
from teabench.data.readers.coco_files import CocoResult, parse_coco
from teabench.data.records import Ids, Record
from teabench.errors import TeabenchError
from teabench.schema import validate
from teabench.tasks.answers import Answers
from teabench.tasks.detection.matching import Found, Truth, match_in_full, overlaps
from teabench.tasks.detection.numbering import LEFT_OUT, UNNAMED, Numbering, class_numberings, covers, image_numberings
from teabench.tasks.detection.outcomes import DetectionOutcomes
from teabench.text import read_json

_CLEARLY = 4
"""One reading of a file is clearly the right one if it finds over this many times as many objects as another."""
_LARGEST_FRACTION = 1.5


def read_answers(path: Path, encoding: str | None) -> Answers:
    """The truth in a COCO file, whose photos need not be there. As in COCO's own scoring, no box is repaired."""
    coco = parse_coco(read_json(path, encoding), str(path))
    if not coco["annotations"]:
        raise TeabenchError(f"{path} has no annotations, so there is nothing to score.")
    # Of categories with one name, such as Roboflow's parent and its child, one with objects keeps it.
    used, names = {item["category_id"] for item in coco["annotations"]}, set[str]()
    for category in sorted(coco["categories"], key=lambda category: category["id"] not in used):
        name = class_name(category["name"])
        category["name"] = f"{name} ({category['id']})" if name in names else name
        names.add(name)
    classes = {category["id"]: category["name"] for category in coco["categories"]}
    boxes, records, ids = boxes_by_image(coco, str(path), Notes()), [], {}
    files = Counter(image.get("file_name") for image in coco["images"])
    # In order of id, which is how COCO breaks ties between equal scores.
    for image in sorted(coco["images"], key=lambda image: (isinstance(image["id"], str), image["id"])):
        file = image.get("file_name")
        file = file if file and files[file] == 1 else f"{UNNAMED}{image['id']}"
        records.append(Record(file, "", 0, 0, boxes=tuple(boxes.get(image["id"], ()))))
        ids[file] = Ids(image["id"], classes)
    return Answers(records, list(classes.values()), ids)


def _with_named_classes(answers: Answers) -> Answers:
    """A class that the label files name has false alarms even if it has no objects."""
    written = {name for ids in answers.ids.values() for name in ids.classes.values()}
    more = set(map(answers.named, written)) - {"", *answers.classes}
    return replace(answers, classes=[*answers.classes, *sorted(more)])


def _truths(answers: Answers) -> list[Truth]:
    places, truths = {name: place for place, name in enumerate(answers.classes)}, []
    for record in answers.records:
        boxes = [box for box in record.boxes if box.label in places]
        corners = np.array([box[:4] for box in boxes], float).reshape(-1, 4)
        labels = np.array([places[box.label] for box in boxes], int)
        truths.append(Truth(corners, labels, np.array([box.crowd for box in boxes], bool)))
    return truths


class _Results:
    """A file's detections, which can be laid beside the truth under any numbering of images and classes."""

    def __init__(self, results: Sequence[CocoResult], truths: Sequence[Truth]) -> None:
        self.truths = truths
        self.written = np.array([result["bbox"] for result in results], float).reshape(-1, 4)
        self.scores = np.array([result["score"] for result in results], float)
        self.corners = np.hstack([self.written[:, :2], self.written[:, :2] + self.written[:, 2:]])

    def found(self, images: Numbering, classes: Numbering, corners: np.ndarray | None = None) -> list[Found]:
        corners, labels = self.corners if corners is None else corners, np.array(classes.numbers, int)
        rows = defaultdict(list)
        for row, (image, label) in enumerate(zip(images.numbers, classes.numbers, strict=True)):
            if label != LEFT_OUT:
                rows[image].append(row)
        return [Found(corners[rows[n]], self.scores[rows[n]], labels[rows[n]]) for n in range(len(self.truths))]

    def hits(self, images: Numbering, classes: Numbering, corners: np.ndarray | None = None) -> int:
        """How many objects are found by an image's best detections, of which as many count as it has objects."""
        total = 0
        for found, truth in zip(self.found(images, classes, corners), self.truths, strict=True):
            best = np.argsort(-found.scores, kind="stable")[: len(truth.labels)]
            right = (overlaps(found.boxes[best], truth.boxes) >= 0.5) & (found.labels[best, None] == truth.labels)
            total += int(right.any(0).sum())
        return total

    def other_forms(self) -> Iterator[tuple[str, np.ndarray]]:
        yield "boxes read as two corners", self.written
        yield "boxes read as centre and size", self.corners - np.tile(self.written[:, 2:], 2) / 2


def _choose(results: _Results, ways: list[tuple[Numbering, Numbering]], source: Path) -> tuple[Numbering, Numbering]:
    """Of the numberings that the ids allow, the one that the boxes clearly show, or else the stated one."""
    distinct = {(tuple(images.numbers), tuple(classes.numbers)): (images, classes) for images, classes in ways[::-1]}
    chosen = ways[0]
    if len(distinct) > 1:
        ranked = sorted(((results.hits(*way), way) for way in distinct.values()), key=lambda pair: -pair[0])
        if ranked[0][0] > _CLEARLY * ranked[1][0]:
            chosen = ranked[0][1]
        elif not all(numbering.stated for numbering in chosen):
            raise TeabenchError(
                f"The ids in {source} fit the truth in several ways. Give each result a 'file_name' and a "
                "'category_name'."
            )
    if not all(numbering.stated for numbering in chosen):
        say(f"Reading {source.name} with {chosen[0].how} and {chosen[1].how}.")
    return chosen


def _refuse_misfits(
    results: _Results,
    chosen: tuple[Numbering, Numbering],
    mistakes: tuple[list[Numbering], list[Numbering]],
    source: Path,
) -> None:
    """Refuse a file that finds little as it is written, and much with one usual mistake undone."""
    images, classes = chosen
    largest = max(truth.boxes.max(initial=0) for truth in results.truths)
    if np.abs(results.written).max() <= _LARGEST_FRACTION < largest:
        raise TeabenchError(f"The boxes in {source} are fractions. COCO results are x, y, width and height in pixels.")
    objects, found = sum(len(truth.labels) for truth in results.truths), results.hits(images, classes)
    if _CLEARLY * found >= objects:
        return
    rivals = {other.how: results.hits(other, classes) for other in mistakes[0]}
    rivals |= {other.how: results.hits(images, other) for other in mistakes[1]}
    rivals |= {how: results.hits(images, classes, corners) for how, corners in results.other_forms()}
    how = max(rivals, key=rivals.__getitem__)
    if rivals[how] > _CLEARLY * found and rivals[how] >= max(2, objects / _CLEARLY):
        raise TeabenchError(
            f"{source} finds {found:,} of the {objects:,} objects, but {rivals[how]:,} with {how}. COCO results "
            "have the truth's ids, and boxes of left, top, width and height."
        )


def detection_outcomes(
    answers: Answers, predictions: Path, encoding: str | None, threshold: float | None
) -> DetectionOutcomes:
    """Score COCO results, which may name images and classes by id, by name, or as Ultralytics does.

    Raises `TeabenchError` for ids, boxes or a threshold that cannot be what was meant.
    """
    if threshold is not None and not 0 <= threshold <= 1:
        raise TeabenchError(f"The threshold is a score between 0 and 1, not {threshold:g}.")
    listed = validate(list[CocoResult], read_json(predictions, encoding), str(predictions))
    answers = _with_named_classes(answers)
    if listed:
        answers = answers.meant(partial(covers, listed, predictions), predictions)
    results = _Results(listed, _truths(answers))
    if threshold is not None and results.scores.max(initial=0) > 1:
        raise TeabenchError(
            f"{predictions} has scores above 1, so a threshold does not apply. Write them as fractions."
        )
    chosen = Numbering("", []), Numbering("", [])
    if listed:
        images, image_mistakes = image_numberings(listed, answers, predictions)
        ways, class_mistakes = list[tuple[Numbering, Numbering]](), list[Numbering]()
        for numbering in images:
            classes, class_mistakes = class_numberings(listed, answers, predictions, numbering)
            ways += product([numbering], classes)
        chosen = _choose(results, ways, predictions)
        _refuse_misfits(results, chosen, (image_mistakes, class_mistakes), predictions)
    return match_in_full(results.found(*chosen), results.truths, answers.classes, threshold)
