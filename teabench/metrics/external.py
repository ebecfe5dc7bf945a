"""Outcomes from any framework's prediction files."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from teabench.console import warn
from teabench.data.names import Names, parts
from teabench.data.readers.coco_files import Bbox, Coco, CocoResult, parse_coco
from teabench.data.readers.sheets import read_sheet
from teabench.display.spreadsheet import unguarded
from teabench.errors import TeabenchError, some
from teabench.metrics.matching import Found, Truth, match
from teabench.metrics.outcomes import ClassificationOutcomes, DetectionOutcomes
from teabench.schema import validate
from teabench.text import read_json


def _labels(path: Path, encoding: str | None) -> dict[str, str]:
    sheet = read_sheet(path, encoding)
    if sheet is None or "label" not in sheet.columns or not sheet.rows:
        raise TeabenchError(f"{path} needs the headings 'file' and 'label', and at least one row.")
    labels: dict[str, str] = {}
    for number, cells in sheet.rows:
        if "label" not in cells:
            raise TeabenchError(f"{path}, row {number}: the label is blank.")
        file, label = "/".join(parts(unguarded(cells["file"]))), unguarded(cells["label"])
        if labels.setdefault(file, label) != label:
            raise TeabenchError(f"{path}, row {number}: an earlier row gives {file} another label.")
    return labels


def _pair(predicted: Iterable[str], true: Iterable[str], source: Path) -> dict[str, str]:
    """For each true file that has one, the name under which it was predicted."""
    ours, theirs = dict.fromkeys(true), dict.fromkeys(predicted)
    pairs = {file: file for file in ours if file in theirs}
    names = Names(name for name in theirs if name not in pairs)
    # A name may have more or fewer leading folders in one file, but never different ones.
    for file in ours:
        if file not in pairs and (name := names.find(file, source.name)):
            folders = zip(*(reversed(parts(path.casefold())[:-1]) for path in (file, name)), strict=False)
            if all(a == b for a, b in folders):
                pairs[file] = name
    if len(set(pairs.values())) < len(pairs):
        raise TeabenchError(f"{source}: one name fits several images of the truth. Write the folders too.")
    if theirs and not pairs:
        raise TeabenchError(
            f"{source} and the truth share no file: '{next(iter(theirs))}' against '{next(iter(ours))}'."
        )
    if extra := len(theirs) - len(pairs):
        warn(f"Ignored the predictions for {extra} images that are not in the truth.")
    return pairs


def classification_outcomes(truth: Path, predictions: Path, encoding: str | None) -> ClassificationOutcomes:
    true, predicted = _labels(truth, encoding), _labels(predictions, encoding)
    pairs = _pair(predicted, true, predictions)
    if absent := [file for file in true if file not in pairs]:
        raise TeabenchError(f"{predictions} has no prediction for {some(absent)}.")
    guesses = [predicted[pairs[file]] for file in true]
    if strangers := sorted(set(guesses) - set(true.values())):
        warn(f"Predicted, but never in the truth: {some(map(repr, strangers))}. Check the spelling.")
    numbers = {name: number for number, name in enumerate(sorted({*true.values(), *guesses}))}
    return ClassificationOutcomes(
        classes=tuple(numbers),
        groups=tuple(range(len(true))),
        truth=tuple(numbers[label] for label in true.values()),
        predicted=tuple(numbers[label] for label in guesses),
    )


def _corners(boxes: list[Bbox]) -> np.ndarray:
    array = np.array(boxes, float).reshape(-1, 4)
    return np.concatenate([array[:, :2], array[:, :2] + array[:, 2:]], 1)


def _by_name(results: list[CocoResult], coco: Coco, source: Path) -> list[CocoResult]:
    """Results that name their image and class, as teabench's do, take the truth's ids for those names."""
    if results and all("file_name" in item for item in (*results, *coco["images"])):
        ids = {image["file_name"]: image["id"] for image in coco["images"]}
        if len(ids) == len(coco["images"]):
            named = {name: ids[file] for file, name in _pair((r["file_name"] for r in results), ids, source).items()}
            results = [{**r, "image_id": named[r["file_name"]]} for r in results if r["file_name"] in named]
    if all("category_name" in result for result in results):
        used = {item["category_id"] for item in coco["annotations"]}
        categories = {c["name"]: c["id"] for c in sorted(coco["categories"], key=lambda c: c["id"] in used)}
        results = [{**r, "category_id": categories.get(r["category_name"], r["category_name"])} for r in results]
    return results


def detection_outcomes(truth: Path, predictions: Path, encoding: str | None) -> DetectionOutcomes:
    coco = parse_coco(read_json(truth, encoding), str(truth))
    if not coco["annotations"]:
        raise TeabenchError(f"{truth} has no annotations, so there is nothing to score.")
    results = _by_name(
        validate(list[CocoResult], read_json(predictions, encoding), str(predictions)), coco, predictions
    )
    labels = {category["id"]: number for number, category in enumerate(coco["categories"])}
    # In order of id, which is how COCO breaks ties between equal scores.
    images = sorted((image["id"] for image in coco["images"]), key=lambda key: (isinstance(key, str), key))
    for kind, known in (("image", set(images)), ("category", set(labels))):
        used = {result["image_id"] if kind == "image" else result["category_id"] for result in results}
        if unknown := sorted(map(str, used - known)):
            raise TeabenchError(f"{predictions} uses the {kind} {some(unknown)}, which {truth} does not list.")

    objects, detections = defaultdict(list), defaultdict(list)
    for item in coco["annotations"]:
        objects[item["image_id"]].append(item)
    for result in results:
        detections[result["image_id"]].append(result)
    truths = [
        Truth(
            _corners([item["bbox"] for item in objects[image]]),
            np.array([labels[item["category_id"]] for item in objects[image]], int),
            np.array([bool(item.get("iscrowd")) for item in objects[image]], bool),
        )
        for image in images
    ]
    found = [
        Found(
            _corners([result["bbox"] for result in detections[image]]),
            np.array([result["score"] for result in detections[image]], float),
            np.array([labels[result["category_id"]] for result in detections[image]], int),
        )
        for image in images
    ]
    names = [category["name"] for category in coco["categories"]]
    distinct = [n if names.count(n) == 1 else f"{n} ({key})" for n, key in zip(names, labels, strict=True)]
    return match(found, truths, distinct)
