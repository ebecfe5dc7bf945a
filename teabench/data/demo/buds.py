"""Synthetic tea buds: small, tall and pale on foliage, from three angles and in three lights."""

from pathlib import Path
from random import Random

from PIL import Image, ImageDraw, ImageEnhance

from teabench.data.demo.paint import blade, colour, foliage

IMAGES, SIZE = 200, 128
_CANVAS = 3 * SIZE
ANGLES = {"level": (1.0, 0.1), "overhead": (0.75, 0.2), "oblique": (0.9, 0.35)}
"""How much of a bud's length shows, and how far it may lean."""
LIGHTS = {"front": (1.15, 0.8), "side": (1.0, 0.65), "back": (0.8, 0.5)}
"""The brightness of the foliage, and of the buds."""


def _photo(random: Random, angle: str, light: str) -> tuple[Image.Image, list[str]]:
    (shown, lean), (exposure, glow) = ANGLES[angle], LIGHTS[light]
    image = ImageEnhance.Brightness(foliage(random, _CANVAS, 150, 0.2 * _CANVAS)).enhance(exposure)
    draw = ImageDraw.Draw(image)
    centres: list[tuple[float, float]] = []
    lines = []
    count = random.randint(*random.choice([(1, 4), (5, 10), (11, 15)]))
    while len(centres) < count:
        x, y = _CANVAS * random.uniform(0.06, 0.94), _CANVAS * random.uniform(0.11, 0.89)
        if any(abs(x - u) < 0.08 * _CANVAS and abs(y - v) < 0.15 * _CANVAS for u, v in centres):
            continue
        centres.append((x, y))
        length = _CANVAS * random.uniform(0.13, 0.21)
        outline = blade((x, y), length * random.uniform(0.33, 0.42), length * shown, random.uniform(-lean, lean))
        hue, value = random.uniform(0.17, 0.25), glow * random.uniform(0.85, 1.1)
        draw.polygon(outline, colour(hue, random.uniform(0.45, 0.7), value))
        draw.line([outline[0], outline[10]], colour(hue, 0.7, 0.8 * value), 2)
        (left, right), (top, bottom) = ((min(v) / _CANVAS, max(v) / _CANVAS) for v in zip(*outline, strict=True))
        lines.append(f"0 {(left + right) / 2:.5f} {(top + bottom) / 2:.5f} {right - left:.5f} {bottom - top:.5f}\n")
    return image.reduce(3), lines


def generate(folder: Path) -> None:
    random = Random(2022)
    rows = ["file,angle,illumination\n"]
    for number in range(IMAGES):
        name, angle, light = f"synthetic-{number:03}", random.choice([*ANGLES]), random.choice([*LIGHTS])
        image, lines = _photo(random, angle, light)
        image.save(folder / f"{name}.bmp")
        (folder / f"{name}.txt").write_text("".join(lines))
        rows.append(f"{name}.bmp,{angle},{light}\n")
    (folder / "classes.txt").write_text("synthetic bud\n")
    (folder / "metadata.csv").write_text("".join(rows))
