"""Painting leaves and foliage."""

import colorsys
import math
from random import Random

from PIL import Image, ImageDraw, ImageFilter

Point = tuple[float, float]


def colour(hue: float, saturation: float, value: float) -> tuple[int, int, int]:
    red, green, blue = colorsys.hsv_to_rgb(hue % 1, min(1, saturation), min(1, value))
    return round(255 * red), round(255 * green), round(255 * blue)


def placed(points: list[Point], centre: Point, angle: float) -> list[Point]:
    cos, sin = math.cos(angle), math.sin(angle)
    return [(centre[0] + x * cos - y * sin, centre[1] + x * sin + y * cos) for x, y in points]


def blade(centre: Point, width: float, length: float, angle: float) -> list[Point]:
    """The outline of a pointed leaf, upright at angle 0, from its tip round and back."""
    side = [(width / 2 * math.sin(math.pi * (i / 10) ** 1.2), length * (i / 10 - 0.5)) for i in range(11)]
    return placed(side + [(-x, y) for x, y in reversed(side)], centre, angle)


def foliage(random: Random, size: int, leaves: int, leaf_length: float) -> Image.Image:
    image = Image.new("RGB", (size, size), colour(0.3, 0.6, 0.12))
    draw = ImageDraw.Draw(image)
    for number in range(leaves):
        length, centre = (
            leaf_length * random.uniform(0.6, 1.3),
            (random.uniform(0, size), random.uniform(0, size)),
        )
        outline = blade(centre, length * random.uniform(0.4, 0.55), length, random.uniform(0, math.tau))
        hue, light = random.uniform(0.24, 0.37), random.uniform(0.18, 0.35) + 0.25 * number / leaves
        draw.polygon(outline, colour(hue, random.uniform(0.5, 0.8), light), colour(hue, 0.7, 0.7 * light))
        draw.line([outline[0], outline[10]], colour(hue, 0.45, light + 0.1), 2)
    return image.filter(ImageFilter.GaussianBlur(size / 320))
