"""Drawing labels, detections and heat maps on photos."""

import io
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from teabench.metrics.matching import Found, Truth, assign

GREEN, RED, YELLOW = "#00ff40", "#ff2020", "#ffe000"


def jpeg(picture: Image.Image) -> bytes:
    stream = io.BytesIO()
    picture.save(stream, "JPEG", quality=82, subsampling=0)
    return stream.getvalue()


def draw_boxes(picture: Image.Image, boxes: Iterable[Sequence[float]], scale: float, colour: str) -> None:
    draw = ImageDraw.Draw(picture)
    for box in boxes:
        draw.rectangle([scale * value for value in box], outline=colour, width=1 + (picture.width >= 320))


def draw_outcomes(picture: Image.Image, found: Found, truth: Truth, scale: float, threshold: float) -> None:
    """Hits in green, false alarms in red and missed objects in yellow."""
    kept = Found(*(array[found.scores >= threshold] for array in found))
    taken, ignored = (array[:, 0] for array in assign(kept, truth))
    missed = ~np.isin(np.arange(len(truth.boxes)), taken) & ~truth.crowd
    draw_boxes(picture, truth.boxes[missed], scale, YELLOW)
    draw_boxes(picture, kept.boxes[(taken < 0) & ~ignored], scale, RED)
    draw_boxes(picture, kept.boxes[taken >= 0], scale, GREEN)


def with_heat(picture: Image.Image, heat: np.ndarray) -> Image.Image:
    """A map of values from 0 to 1 laid over the picture, from blue through green to red."""
    level = np.asarray(Image.fromarray(heat).resize(picture.size, Image.Resampling.BICUBIC)).clip(0, 1)
    colours = (1.5 - np.abs(4 * level[..., None] - np.array([3, 2, 1]))).clip(0, 1)
    return Image.blend(picture, Image.fromarray((255 * colours).astype(np.uint8)), 0.4)


class Painter:
    """Writes class names, in a font that has their characters."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = classes
        self.font = ImageFont.load_default(13)
        if not "".join(classes).isascii():
            from teabench.display.fonts import fonts_for

            self.font = ImageFont.truetype(fonts_for("".join(classes))[0][-1], 13)

    def write(self, picture: Image.Image, text: str, x: float = 2, y: float = 2) -> None:
        draw = ImageDraw.Draw(picture)
        draw.text((x, max(0, y)), text, "white", self.font, stroke_width=2, stroke_fill="black")

    def prediction(self, picture: Image.Image, found: Found | np.ndarray, scale: float, threshold: float) -> None:
        if not isinstance(found, Found):
            self.write(picture, f"{self.classes[int(found.argmax())]} {found.max():.2f}")
            return
        for box, score, label in zip(*found, strict=True):
            if score >= threshold:
                draw_boxes(picture, [box], scale, GREEN)
                name = f"{self.classes[label]} " if len(self.classes) > 1 else ""
                self.write(picture, f"{name}{score:.2f}", scale * box[0], scale * box[1] - 16)
