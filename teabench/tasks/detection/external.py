"""Outcomes from any framework's COCO results."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from teabench.data.readers.coco_files import Bbox, Coco, CocoResult, parse_coco
from teabench.errors import TeabenchError, some
from teabench.schema import validate
from teabench.tasks.detection.matching import Found, Truth, match_in_full
from teabench.tasks.detection.outcomes import DetectionOutcomes
from teabench.tasks.pairing import pair
from teabench.text import read_json


def _corners(boxes: list[Bbox]) -> np.ndarray:
    array = np.array(boxes, float).reshape(-1, 4)
    return np.concatenate([array[:, :2], array[:, :2] + array[:, 2:]], 1)


def _by_name(results: list[CocoResult], coco: Coco, source: Path) -> list[CocoResult]:
    """Results that name their image and class, as teabench's do, take the truth's ids for those names."""
    if results and all("file_name" in item for item in (*results, *coco["images"])):
        ids = {image["file_name"]: image["id"] for image in coco["images"]}
        if len(ids) == len(coco["images"]):
            named = {name: ids[file] for file, name in pair((r["file_name"] for r in results), ids, source).items()}
            results = [{**r, "image_id": named[r["file_name"]]} for r in results if r["file_name"] in named]
    if all("category_name" in result for result in results):
        used = {item["category_id"] for item in coco["annotations"]}
        categories = {c["name"]: c["id"] for c in sorted(coco["categories"], key=lambda c: c["id"] in used)}
        results = [{**r, "category_id": categories.get(r["category_name"], r["category_name"])} for r in results]
    return results


def detection_outcomes(
    truth: Path, predictions: Path, encoding: str | None, threshold: float | None
) -> DetectionOutcomes:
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
    return match_in_full(found, truths, distinct, threshold)
