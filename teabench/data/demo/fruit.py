"""Five synthetic "cultivars": fruit on foliage, whose shape, colour and markings differ a little."""

import math
from pathlib import Path
from random import Random
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageEnhance

from teabench.data.demo.paint import colour, foliage, placed

PER_CLASS, SIZE = 128, 128
_CANVAS = 2 * SIZE


class Cultivar(NamedTuple):
    """Averages. Single fruits vary around them, so cultivars overlap a little."""

    elongation: float
    hue: float
    specks: float
    ribs: float


CULTIVARS = {
    "Synthetic A": Cultivar(0.85, 0.100, 8, 0.0),
    "Synthetic B": Cultivar(1.40, 0.100, 8, 0.0),
    "Synthetic C": Cultivar(1.10, 0.100, 40, 0.0),
    "Synthetic D": Cultivar(1.10, 0.100, 8, 0.30),
    "Synthetic E": Cultivar(1.10, 0.045, 12, 0.0),
}


def _photo(random: Random, cultivar: Cultivar) -> Image.Image:
    image = foliage(random, _CANVAS, 70, 0.3 * _CANVAS)
    draw = ImageDraw.Draw(image)
    centre = (_CANVAS * random.uniform(0.4, 0.6), _CANVAS * random.uniform(0.4, 0.6))
    radius, angle = _CANVAS * random.uniform(0.22, 0.29), random.gauss(0, 0.3)
    stretch = math.sqrt(random.gauss(cultivar.elongation, 0.06))
    hue, light = random.gauss(cultivar.hue, 0.015), random.uniform(0.65, 0.85)

    def on_fruit(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
        return placed([(x * radius / stretch, y * radius * stretch) for x, y in points], centre, angle)

    circle = [(math.cos(step * math.tau / 40), math.sin(step * math.tau / 40)) for step in range(40)]
    for ring in range(12):  # shading, towards a highlight
        size, shift = 1 - ring / 13, -0.3 * ring / 12
        shade = colour(hue, 0.8 - 0.02 * ring, light * (0.65 + 0.35 * math.sqrt(ring / 11)))
        draw.polygon(on_fruit([(size * x + shift, size * y + shift) for x, y in circle]), shade)
    depth = max(0.0, random.gauss(cultivar.ribs, 0.07))
    for bulge in (-0.65, -0.2, 0.25, 0.7):
        arc = [(bulge * math.sin(step * math.pi / 16), math.cos(step * math.pi / 16)) for step in range(2, 15)]
        if depth > 0.1:
            draw.line(on_fruit(arc), colour(hue, 0.8, light * (0.9 - depth)), 3)
    for _ in range(round(cultivar.specks * random.lognormvariate(0, 0.35))):
        (x, y), distance = random.choice(circle), 0.9 * math.sqrt(random.random())
        draw.circle(on_fruit([(x * distance, y * distance)])[0], random.uniform(1.5, 3), colour(hue, 0.8, 0.3))
    return ImageEnhance.Brightness(image.reduce(2)).enhance(random.uniform(0.8, 1.2))


def generate(folder: Path) -> None:
    random = Random(2022)
    for name, cultivar in CULTIVARS.items():
        (folder / name).mkdir()
        for number in range(PER_CLASS):
            # BMP has no compressor whose version could change the files, and so the fingerprint.
            _photo(random, cultivar).save(folder / name / f"synthetic-{number:03}.bmp")
