"""The shapes of COCO's annotation and result files."""

from collections import Counter
from typing import Annotated, Any, NotRequired, TypedDict

from pydantic import BeforeValidator, FiniteFloat, TypeAdapter

from teabench.errors import TeabenchError
from teabench.schema import validate


def _identifier(value: Any) -> Any:
    """Tools write the same id as 7, 7.0 and "7"."""
    return int(value) if isinstance(value, str) and value.isascii() and value.isdigit() else value


Id = Annotated[int | str, BeforeValidator(_identifier)]
Text = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int) else value)]
Bbox = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
_POLYGONS = TypeAdapter(list[list[FiniteFloat]])


class CocoImage(TypedDict):
    id: Id
    file_name: NotRequired[Text]
    width: NotRequired[float | None]
    height: NotRequired[float | None]


class CocoCategory(TypedDict):
    id: Id
    name: Text


class CocoAnnotation(TypedDict):
    image_id: Id
    category_id: Id
    bbox: Bbox
    iscrowd: NotRequired[bool | None]
    rotation: FiniteFloat
    """In degrees about the box's centre."""


def _completed(item: Any) -> Any:
    """An annotation with CVAT's `rotation` attribute at its top, and with a box if it has only polygons."""
    if not isinstance(item, dict):
        return item
    attributes, polygons = item.get("attributes"), item.get("segmentation")
    item = item | {"rotation": (attributes.get("rotation") if isinstance(attributes, dict) else None) or 0}
    if not item.get("bbox") and polygons and isinstance(polygons, list):
        values = [value for polygon in _POLYGONS.validate_python(polygons) for value in polygon]
        x, y = min(values[::2]), min(values[1::2])
        item["bbox"] = x, y, max(values[::2]) - x, max(values[1::2]) - y
    return item


class Coco(TypedDict):
    images: list[CocoImage]
    categories: list[CocoCategory]
    annotations: list[Annotated[CocoAnnotation, BeforeValidator(_completed)]]


class CocoResult(TypedDict):
    image_id: Id
    category_id: Id
    bbox: Bbox
    score: FiniteFloat
    file_name: NotRequired[Text]
    category_name: NotRequired[Text]


def is_coco(document: Any) -> bool:
    """Whether a JSON document is COCO's for objects, and not for captions or panoptic segments."""
    if not isinstance(document, dict) or not {"images", "annotations"} <= document.keys():
        return False
    match document["annotations"]:
        case [{"caption": _} | {"segments_info": _} as first, *_]:
            return "bbox" in first
    return True


def parse_coco(document: Any, source: str) -> Coco:
    coco = validate(Coco, document, source)
    images = Counter(image["id"] for image in coco["images"])
    categories = Counter(category["id"] for category in coco["categories"])
    for kind, ids in (("images", images), ("categories", categories)):
        if repeated := [key for key, count in ids.items() if count > 1]:
            raise TeabenchError(f"{source}: two {kind} have the id {repeated[0]}.")
    for number, item in enumerate(coco["annotations"]):
        if item["image_id"] not in images or item["category_id"] not in categories:
            raise TeabenchError(
                f"{source}: annotations.{number} refers to image {item['image_id']} and category "
                f"{item['category_id']}, one of which the file does not list."
            )
    return coco
