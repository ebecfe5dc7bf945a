"""The generated pictures that the files in this folder were made from. BMP has no compression, so the bytes, and
with them the fingerprints, are the same everywhere."""

import random

from PIL import Image


def _noise(seed, size, low, high):
    draw = random.Random(seed)
    return Image.frombytes(
        "RGB", size, bytes(low + int(draw.random() * (high - low)) for _ in range(3 * size[0] * size[1]))
    )


def colours(root):
    for channel, name in enumerate(("red", "green", "blue")):
        (root / name).mkdir(parents=True)
        for number in range(5):
            bands = list(_noise(10 * channel + number, (6, 5), 0, 128).split())
            bands[channel] = bands[channel].point(lambda value: value + 90)
            Image.merge("RGB", bands).resize((36, 30), Image.Resampling.NEAREST).save(root / name / f"{number}.bmp")
    return root


def patches(root):
    root.mkdir(parents=True)
    for number in range(10):
        x, y = 4 + 5 * (number % 5), 4 + 9 * (number % 3)
        picture = _noise(100 + number, (6, 6), 0, 100).resize((48, 48), Image.Resampling.NEAREST)
        picture.paste((240, 240, 240), (x, y, x + 16, y + 22))
        picture.save(root / f"{number}.bmp")
        (root / f"{number}.txt").write_text(f"0 {(x + 8) / 48} {(y + 11) / 48} {16 / 48} {22 / 48}")
    return root
