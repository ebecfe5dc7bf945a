"""Drawing labels, detections and heat maps on photos."""

import io
import math
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

GREEN, RED, YELLOW = "#00ff40", "#ff2020", "#ffe000"
_CLASS_COLOURS = (GREEN, "#ff50ff", "#00e0ff", YELLOW, "#ff8c30", "#ffffff", "#a0a0ff", "#ff7070")
_LEAST_TEXT = 13
FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG"}


def encoded(picture: Image.Image, suffix: str = ".jpg") -> bytes:
    """The content of a file with one of the suffixes of `FORMATS`."""
    stream = io.BytesIO()
    picture.save(stream, FORMATS[suffix.lower()], quality=82, subsampling=0)
    return stream.getvalue()


def draw_boxes(picture: Image.Image, boxes: Iterable[Sequence[float]], scale: float, colour: str) -> None:
    draw, width = ImageDraw.Draw(picture), math.ceil(max(picture.size) / 320)
    for box in boxes:
        draw.rectangle([scale * value for value in box], outline=colour, width=width)


def with_heat(picture: Image.Image, heat: np.ndarray) -> Image.Image:
    """A map of values from 0 to 1 laid over the picture, from blue through green to red."""
    level = np.asarray(Image.fromarray(heat).resize(picture.size, Image.Resampling.BICUBIC)).clip(0, 1)
    colours = (1.5 - np.abs(4 * level[..., None] - np.array([3, 2, 1]))).clip(0, 1)
    return Image.blend(picture, Image.fromarray((255 * colours).astype(np.uint8)), 0.4)


class Painter:
    """Writes class names, in a font that has their characters."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = classes
        self._font_file = None
        if not "".join(classes).isascii():
            from teabench.display.fonts import fonts_for

            self._font_file = fonts_for("".join(classes))[0][-1]

    def write(
        self,
        picture: Image.Image,
        text: str,
        x: float = 2,
        y: float = 2,
        size: int = _LEAST_TEXT,
        colour: str = "white",
    ) -> None:
        """The text moves as far as it must to stay on the picture."""
        font = ImageFont.truetype(self._font_file, size) if self._font_file else ImageFont.load_default(size)
        draw = ImageDraw.Draw(picture)
        place = max(0, min(x, picture.width - draw.textbbox((0, 0), text, font)[2])), max(0, y)
        draw.text(place, text, colour, font, stroke_width=max(2, size // 8), stroke_fill="black")

    def caption(self, picture: Image.Image, text: str) -> None:
        """Text about the whole picture, in a size that grows with it."""
        size = max(_LEAST_TEXT, max(picture.size) // 20)
        self.write(picture, text, size / 3, size / 6, size)

    def box(self, picture: Image.Image, box: Sequence[float], scale: float, label: int, text: str) -> None:
        """A box in the colour of the class numbered `label`, with the text above it. Both grow with the picture."""
        colour, size = _CLASS_COLOURS[label % len(_CLASS_COLOURS)], max(_LEAST_TEXT, max(picture.size) // 56)
        draw_boxes(picture, [box], scale, colour)
        self.write(picture, text, scale * box[0], scale * box[1] - 1.25 * size, size, colour)
