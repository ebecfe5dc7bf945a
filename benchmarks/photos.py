"""Generated photos for benchmarks."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageChops

import teabench

SIZE = 640, 480
SCENES = 3
_SHAKE = 8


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


def foliage(rng: np.random.Generator, size: tuple[int, int] = SIZE) -> np.ndarray:
    """Leaves of many sizes that hide one another, which gives edges and keypoints much like a canopy's."""
    width, height = size[0] // 2, size[1] // 2
    count = width * height // 150
    lengths = np.sort(4 * rng.pareto(2.0, count).clip(0, 6) + 6)[::-1] * rng.uniform(0.7, 1.4, count)
    along = np.linspace(0, 2 * np.pi, 10, endpoint=False)
    outline = np.cos(along) + 0.45j * np.sin(along) * np.abs(np.sin(along)) ** 0.5
    centres = rng.uniform(0, width, count) + 1j * rng.uniform(0, height, count)
    points = centres[:, None] + (lengths * np.exp(2j * np.pi * rng.random(count)))[:, None] * outline
    polygons = np.stack([points.real, points.imag], -1).astype(np.int32)
    colours = rng.uniform(40, 220, (count, 1)) * rng.uniform((0.2, 0.8, 0.4), (0.5, 1.0, 0.8), (count, 3))
    canvas = np.full((height, width, 3), (20, 45, 30), np.uint8)
    for polygon, colour in zip(polygons, colours.tolist(), strict=True):
        cv2.fillConvexPoly(canvas, polygon, colour)
    return cv2.resize(canvas, size, interpolation=cv2.INTER_LINEAR)


def field_photos(folder: Path, count: int, burst: bool = False) -> Path:
    """640 x 480 JPEG files in ten classes, unless the folder already holds them.

    They are different photos, of which every hundredth is a turned and brightened copy of the one before.
    In a burst they are frames of three scenes, from a camera that shakes by a few pixels.
    """
    finished = folder / ".finished"
    if finished.exists():
        return folder
    (width, height), rng = SIZE, np.random.default_rng(0)
    grain = rng.integers(0, 12, (2 * height, 2 * width, 3), np.uint8)
    scenes = [foliage(rng, (width + _SHAKE, height + _SHAKE)) for _ in range(SCENES)]

    def window(image: np.ndarray, left: int, top: int) -> np.ndarray:
        return image[top : top + height, left : left + width]

    def write(number: int) -> None:
        is_copy = not burst and number % 100 == 99
        rng = np.random.default_rng([1, number - is_copy])
        image = window(scenes[number % SCENES], *rng.integers(0, _SHAKE, 2)) if burst else foliage(rng)
        image = cv2.add(image, window(grain, rng.integers(width), rng.integers(height)))
        if is_copy:
            turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(0, 360), 1)
            image = cv2.convertScaleAbs(cv2.warpAffine(image, turn, SIZE), alpha=1.2)
        encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
        (folder / f"class{number // 100 % 10}" / f"{number}.jpg").write_bytes(encoded.tobytes())

    for label in range(min(10, -(-count // 100))):
        (folder / f"class{label}").mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(write, range(count)))
    finished.touch()
    return folder
