"""How well two aligned sketches agree, whatever their brightness, contrast and sharpness."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

_LEAST_PIXELS = 1000
_LEAST_SHARED = 0.2
_COARSE = 4
_FAINT = 1.5
"""In grey levels. Detail that is fainter than this is noise."""


class Overlay(NamedTuple):
    shared: float
    """The share of the smaller view that the other also shows."""
    agreement: float
    """The correlation of their fine detail there."""
    worst: float
    """The largest difference of fine detail in one small window, from 0 for none to 1 for unrelated detail."""
    shading: float
    """The mean difference of coarse detail, on the same scale. Faint parts count as much as bold outlines."""


def _view(shape: tuple[int, ...], turned: bool) -> np.ndarray:
    """A mask of the pixels to compare. Turning fills a picture's corners with anything, so those do not count."""
    height, width = shape
    mask = np.zeros(shape, np.uint8)
    if turned:
        cv2.circle(mask, (width // 2, height // 2), min(shape) // 2 - 2, 1, cv2.FILLED)
    else:
        mask[1:-1, 1:-1] = 1
    return mask


def _blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    side = 2 * round(2.5 * sigma) + 1
    return cv2.GaussianBlur(image, (side, side), sigma)


def _common_view(
    first: np.ndarray, second: np.ndarray, matrix: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float] | None:
    """Both pictures on the coarser one's pixels, the mask of what both show, and its share of the smaller view."""
    longest, shortest = np.linalg.svd(matrix[:, :2], compute_uv=False)
    if not 0.2 < shortest <= longest < min(5, 2.5 * shortest):
        return None
    scale = (longest * shortest) ** 0.5
    if scale < 1:
        first, second, matrix, scale = second, first, cv2.invertAffineTransform(matrix), 1 / scale
    size, turned = first.shape[::-1], np.abs(matrix[0, :2]).min() > 0.02 * scale
    own, other = _view(first.shape, turned), _view(second.shape, turned)
    mask = own & cv2.warpAffine(other, matrix, size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
    pixels = cv2.countNonZero(mask)
    shared = pixels / max(1, min(cv2.countNonZero(own), cv2.countNonZero(other) / scale**2))
    if pixels < _LEAST_PIXELS or shared < _LEAST_SHARED:
        return None
    if scale > 1.2:
        second = _blurred(second, 0.4 * scale)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    second = cv2.warpAffine(second, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    x, y, width, height = cv2.boundingRect(mask)
    box = np.s_[y : y + height, x : x + width]
    return first[box], second[box], mask[box], min(1.0, shared)


def _details(pair: Sequence[np.ndarray], mask: np.ndarray, side: int) -> list[np.ndarray]:
    """Each picture less its mean over a window of this side, which is taken inside the mask alone."""
    inside = mask.astype(np.float32)
    weight = 1 / np.maximum(cv2.blur(inside, (side, side)), 1e-3)
    return [(grey - cv2.blur(grey * inside, (side, side)) * weight) * inside for grey in pair]


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    energy = cv2.norm(first) * cv2.norm(second)
    return cv2.sumElems(first * second)[0] / energy if energy else 0.0


def _unrelated(pair: Sequence[np.ndarray], mask: np.ndarray) -> bool:
    """A quick look at every other pixel, which spares most pairs the rest."""
    one, other = _details([grey[::2, ::2] for grey in pair], mask[::2, ::2], 7)
    return min(cv2.norm(one), cv2.norm(other)) > 2 * _FAINT * one.size**0.5 and _correlation(one, other) < 0.6


def _equally_sharp(pair: Sequence[np.ndarray], mask: np.ndarray) -> Sequence[np.ndarray]:
    """The pair, with the sharper one blurred as much as the other seems to be."""

    def sharpness(grey: np.ndarray) -> float:
        once = _blurred(grey, 1.0)
        fine, broad = (cv2.norm(once, other, cv2.NORM_L2, mask) for other in (grey, _blurred(once, 2.0)))
        return fine / max(broad, 1.0)

    (wanted, soft), (own, sharp) = sorted(((sharpness(grey), grey) for grey in pair), key=lambda item: item[0])
    for sigma in (0.6, 0.8, 1.0, 1.2):
        if own < 1.1 * wanted:
            break
        sharp = _blurred(sharp, sigma)
        own = sharpness(sharp)
    return sharp, soft


def _equally_toned(pair: Sequence[np.ndarray], mask: np.ndarray) -> Sequence[np.ndarray]:
    """The pair with one histogram. Brightening burns detail out, so the one with more white is the model."""
    counts = [cv2.calcHist([grey], [0], mask, [256], [0, 256]).ravel() for grey in pair]
    other, model = np.argsort([count[246:].sum() for count in counts], kind="stable").tolist()
    levels = np.searchsorted(counts[model].cumsum(), counts[other].cumsum() - counts[other] / 2)
    return cv2.LUT(pair[other], levels.clip(0, 255).astype(np.uint8)), pair[model]


def _differences(first: np.ndarray, second: np.ndarray, side: int, floor: float) -> np.ndarray:
    """For each window, the energy of the difference over the energy of both, which is raised by `floor`."""
    energy = cv2.blur(first * first + second * second, (side, side))
    return cv2.blur(np.square(first - second), (side, side)) / (energy + floor + 2 * _FAINT**2)


def overlay(first: np.ndarray, second: np.ndarray, matrix: np.ndarray) -> Overlay | None:
    """Compare two grey pictures, where `matrix` takes the first's pixels to the second's.

    None if they barely meet, or plainly differ.
    """
    if not (view := _common_view(first, second, matrix)):
        return None
    first, second, mask, shared = view
    if _unrelated([first, second], mask):
        return None
    pair = _equally_toned(_equally_sharp([first, second], mask), mask)
    one, other = (_blurred(detail, 0.9) for detail in _details(pair, mask, 9))
    energy = (cv2.norm(one) ** 2 + cv2.norm(other) ** 2) / cv2.countNonZero(mask)
    down, across = (side // 8 for side in mask.shape)  # time stamps and watermarks lie along the edges
    worst = _differences(one, other, 13, 0.3 * energy)[down : -down or None, across : -across or None].max()

    def shrunk(image: np.ndarray) -> np.ndarray:
        return cv2.blur(image, (_COARSE, _COARSE))[::_COARSE, ::_COARSE]

    whole = (shrunk(255 * mask) == 255).astype(np.uint8)
    coarse = _details([shrunk(grey) for grey in pair], whole, 7)
    shading = _differences(coarse[0], coarse[1], 3, 2 * _FAINT**2)
    return Overlay(shared, _correlation(one, other), float(worst), cv2.mean(shading, whole)[0])
