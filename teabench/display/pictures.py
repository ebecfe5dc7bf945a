"""Drawing labels, detections and heat maps on photos."""

import io
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

GREEN, RED, YELLOW = "#00ff40", "#ff2020", "#ffe000"


FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG"}


def encoded(picture: Image.Image, suffix: str = ".jpg") -> bytes:
    """The content of a file with one of the suffixes of `FORMATS`."""
    stream = io.BytesIO()
    picture.save(stream, FORMATS[suffix.lower()], quality=82, subsampling=0)
    return stream.getvalue()


def draw_boxes(picture: Image.Image, boxes: Iterable[Sequence[float]], scale: float, colour: str) -> None:
    draw = ImageDraw.Draw(picture)
    for box in boxes:
        draw.rectangle([scale * value for value in box], outline=colour, width=1 + (picture.width >= 320))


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
