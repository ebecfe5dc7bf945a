"""Generated photos for benchmarks."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops

import teabench


def camera_photos(folder: Path, count: int, megapixels: float = 12) -> Path:
    """The synthetic fruit as JPEG files with a phone's size and sensor noise, in class folders."""
    width = round((megapixels * 1e6 * 4 / 3) ** 0.5)
    size = width, width * 3 // 4
    grain = Image.fromarray(np.random.default_rng(0).normal(128, 3, size[::-1]).astype(np.uint8)).convert("RGB")
    demo = teabench.check_data(None, "cultivar").dataset

    def write(record) -> None:
        (folder / record.label).mkdir(parents=True, exist_ok=True)
        image = Image.open(demo.root / record.file).resize(size, Image.Resampling.BILINEAR)
        ImageChops.add(image, grain, offset=-128).save((folder / record.file).with_suffix(".jpg"), quality=90)

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, demo.records[:count]))
    return folder


def small_photos(folder: Path, count: int) -> Path:
    """Distinct 64 px pictures in ten classes. Every hundredth is a resized copy of the one before."""
    rng = np.random.default_rng(0)
    for label in range(10):
        (folder / str(label)).mkdir(parents=True)
    image = Image.new("RGB", (64, 64))
    for number in range(count):
        if number % 100 == 99:
            image = image.resize((96, 96))
        else:
            image = Image.fromarray(rng.integers(0, 256, (6, 6, 3), np.uint8)).resize((64, 64))
        image.save(folder / str(number // 100 % 10) / f"{number}.jpg", quality=90)
    return folder
