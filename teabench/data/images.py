"""The one image decoder: any photo becomes upright 8-bit RGB."""

import math
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from teabench.errors import TeabenchError

MAX_PIXELS = 300_000_000
GREY = 114
"""The colour of padding."""
FAR = 1.5
"""A photo is far from a model's training photos if its long side is beyond theirs by this factor."""
OVERLAP = 0.2
"""The least share of a window that its neighbour sees too."""
THUMBNAIL = 24
_THUMBNAIL_SOURCE = 224
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "HEIF")
_ORIENTATION = ExifTags.Base.Orientation
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # `decode` refuses those


@dataclass(frozen=True, slots=True)
class Photo:
    """What a full decode found out. The size is that of the upright photo."""

    width: int
    height: int
    orientation: int
    thumbnail: bytes


@dataclass(frozen=True)
class Resize:
    """How a photo is fitted to a square input: stretched, or scaled and padded on the right and below.

    A fitted photo that is larger than the input is seen through windows of the input's size.
    """

    size: int
    pad: bool
    tile: int = 0
    """The photo pixels that a window spans. With 0 the whole photo is one."""
    largest: int = 0
    """The longest side of the photos that a model was trained on. A far larger photo keeps their scale."""

    def __str__(self) -> str:
        if self.tile:
            return f"scale by {self.size}/{self.tile}, pad right and below with {GREY}, cut windows of {self.size}"
        if self.pad:
            return f"scale the long side to {self.size} and pad right and below with {GREY}"
        return f"stretch to {self.size} x {self.size}"

    def span(self, width: int, height: int) -> int:
        """The pixels of this photo that the side of an input spans."""
        side = max(width, height)
        return self.tile or (self.largest if 0 < FAR * self.largest < side else side)

    def content(self, width: int, height: int) -> tuple[int, int]:
        """The width and height of a fitted photo, without its padding."""
        if not self.pad:
            return self.size, self.size
        scale = self.size / self.span(width, height)
        return max(1, round(width * scale)), max(1, round(height * scale))

    def shape(self, width: int, height: int) -> tuple[int, int, int]:
        """Of a fitted photo's array."""
        columns, rows = self.content(width, height)
        return max(rows, self.size), max(columns, self.size), 3

    def windows(self, width: int, height: int) -> int:
        """How many windows have the area of a fitted photo."""
        rows, columns, _ = self.shape(width, height)
        return round(rows * columns / self.size**2)

    def overlapping(self, rows: int, columns: int) -> np.ndarray:
        """The corners (N x 4) of the evenly spread windows through which a fitted photo is predicted."""

        def starts(length: int) -> np.ndarray:
            steps = math.ceil((length - self.size) / ((1 - OVERLAP) * self.size))
            return np.linspace(0, length - self.size, steps + 1).round().astype(int)

        return np.array([(x, y, x + self.size, y + self.size) for y in starts(rows) for x in starts(columns)])

    def scale(self, width: int, height: int) -> np.ndarray:
        """The factors that take a box (x1, y1, x2, y2) from the photo's pixels to the fitted photo's."""
        return np.tile(np.divide(self.content(width, height), (width, height)), 2)


def _depth(image: Image.Image) -> int:
    """The bits to a channel that a file states. Call it before the pixels are loaded."""
    if image.mode.startswith("I"):
        tags = getattr(image, "tag_v2", {})
        stated = [*tags.get(ExifTags.Base.MaxSampleValue, ()), 2 ** tags.get(ExifTags.Base.BitsPerSample, (16,))[0] - 1]
        return min(16, max(8, int(stated[0]).bit_length()))
    return 16 if re.search(";16[BLN]", str(getattr(image, "tile", ""))) else 8


def _to_rgb(image: Image.Image, depth: int) -> Image.Image:
    if image.mode.startswith("I"):  # grey of more than 8 bits; the decoders reduce colour themselves
        image = Image.fromarray((np.asarray(image) >> (depth - 8)).clip(0, 255).astype(np.uint8))
    elif image.mode == "F":
        values = np.asarray(image)
        image = Image.fromarray((values * (255 if values.max() <= 1 else 1)).clip(0, 255).astype(np.uint8))
    # One photo cannot tell 10 bits from a dark 12, and a guess for each would change their relative brightness.
    if depth == 16 and np.asarray(image.convert("RGB")).max() < 16:
        raise TeabenchError(
            "a 16-bit file that uses at most 12 bits, so it would be black; scale all such photos to 8 or 16 bits"
        )
    if image.has_transparency_data:
        image = image.convert("RGBA")
        white = Image.new("RGB", image.size, "white")
        white.paste(image, mask=image)
        return white
    return image if image.mode == "RGB" else image.convert("RGB")


def _reduction(width: int, height: int, resize: Resize) -> int:
    """By how much a JPEG decoder can shrink the photo and still cover the fitted size."""
    content = resize.content(width, height)
    return max(r for r in (1, 2, 4, 8) if r == 1 or (width >= r * content[0] and height >= r * content[1]))


def decode(path: Path | str, resize: Resize) -> tuple[Image.Image, tuple[int, int], int]:
    """The upright picture, reduced as far as `resize` allows; its full size; and its EXIF orientation."""
    too_large = TeabenchError(f"larger than the limit of {MAX_PIXELS // 10**6} megapixels")
    try:
        with open(path, "rb") as stream:
            image = Image.open(stream, formats=_FORMATS)
            width, height = image.size
            if width * height > MAX_PIXELS:
                raise too_large
            orientation = image.info.get("original_orientation") or image.getexif().get(_ORIENTATION)
            reduction = _reduction(width, height, resize)
            image.draft(None, (width // reduction, height // reduction))
            depth = _depth(image)
            image.load()
            # The TIFF and HEIF decoders turn the picture themselves, and then drop the tag.
            remaining = image.getexif().get(_ORIENTATION)
            picture = _to_rgb(image, depth)
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise TeabenchError("empty, or not an image") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise TeabenchError(str(error)) from None
    if remaining in _UPRIGHT:
        picture = picture.transpose(_UPRIGHT[remaining])
        width, height = (height, width) if remaining >= 5 else (width, height)
    return picture, (width, height), orientation if orientation in _UPRIGHT else 1


def _fitted(picture: Image.Image, size: tuple[int, int], resize: Resize) -> np.ndarray:
    width, height = resize.content(*size)
    pixels = np.full(resize.shape(*size), GREY, np.uint8)
    pixels[:height, :width] = np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3))
    return pixels


def fit_image(image: Image.Image, resize: Resize) -> tuple[Image.Image, np.ndarray]:
    """For an image that is in memory: the upright picture, and a model's input."""
    try:
        depth = _depth(image)
        picture = _to_rgb(ImageOps.exif_transpose(image), depth)
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise TeabenchError(str(error)) from None
    if 0 in picture.size:
        raise TeabenchError("it has no pixels")
    return picture, _fitted(picture, picture.size, resize)


def examine(path: Path | str, resize: Resize | None) -> tuple[Photo, np.ndarray | None, Image.Image]:
    """What `read_photo` gives, and the picture at a scale that does not depend on `resize`.

    Thumbnails and sketches decide the split, so both are made from that picture.
    """
    fixed = Resize(_THUMBNAIL_SOURCE, pad=False)
    picture, size, orientation = decode(path, fixed)
    thumbnail = picture.resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BILINEAR)
    photo = Photo(*size, orientation, thumbnail.tobytes())
    if resize is None:
        return photo, None, picture
    too_small = picture.size != size and _reduction(*size, resize) < _reduction(*size, fixed)
    return photo, _fitted(decode(path, resize)[0] if too_small else picture, size, resize), picture


def read_photo(path: Path | str, resize: Resize | None) -> tuple[Photo, np.ndarray | None]:
    """The facts about a photo and, given a `resize`, a model's input (rows x columns x 3, uint8)."""
    return examine(path, resize)[:2]
