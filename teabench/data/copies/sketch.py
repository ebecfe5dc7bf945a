"""What the search for copies keeps of a photo: a small grey picture, and its keypoints."""

from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

KEYPOINTS = 80
_GREY_SIDE, _KEYPOINT_SIDE = 192, 128
"""The sides of squares with the same area. A sketch keeps its photo's shape."""
_LONGEST = 4
"""In those sides. It bounds the work for a panorama."""
KEYPOINT = np.dtype([("place", np.complex64), ("arrow", np.complex64), ("descriptor", np.uint8, 128)])
"""In the grey picture's pixels, as x + iy. The arrow has the keypoint's size and direction."""
MIRRORED = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()
"""The order of a descriptor's numbers in a mirror: its rows of cells, and its directions, run backwards."""


class Sketch(NamedTuple):
    jpeg: bytes
    packed_keypoints: bytes
    packed_look: bytes

    def grey(self) -> np.ndarray:
        return np.asarray(cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_GRAYSCALE))

    def keypoints(self) -> np.ndarray:
        return np.frombuffer(self.packed_keypoints, KEYPOINT)

    def look(self) -> np.ndarray:
        """What altering a photo changes: the logarithms of its three mean colours, its contrast and its grain."""
        return np.frombuffer(self.packed_look, np.float32)


def _scaled(grey: np.ndarray, side: float) -> np.ndarray:
    scale = min(side / grey.size**0.5, _LONGEST * side / max(grey.shape))
    height, width = (max(8, round(scale * length)) for length in grey.shape)
    return cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def _keypoints(grey: np.ndarray) -> np.ndarray:
    small = cv2.normalize(_scaled(grey, _KEYPOINT_SIDE), np.empty(0), 0, 255, cv2.NORM_MINMAX)
    sift = cv2.SIFT.create(nfeatures=3 * KEYPOINTS // 2, contrastThreshold=0.008, edgeThreshold=15)
    found, descriptors = sift.detectAndCompute(small, None)
    if not found:
        return np.empty(0, KEYPOINT)
    x, y, size, angle, response = np.array([(*k.pt, k.size, k.angle, k.response) for k in found]).T
    down, across = np.divide(grey.shape, small.shape)
    keypoints = np.empty(len(found), KEYPOINT)
    # SIFT doubles the picture first, and so reports places a quarter of a pixel too far along.
    keypoints["place"] = (x + 0.25) * across - 0.5 + 1j * ((y + 0.25) * down - 0.5)
    keypoints["arrow"] = size * across * np.exp(1j * np.radians(angle))
    # Square roots keep one strong edge from ruling a descriptor. Each then has a length of about 512.
    shares = descriptors / descriptors.sum(1, keepdims=True).clip(1)
    keypoints["descriptor"] = np.rint(512 * np.sqrt(shares)).clip(0, 255)
    # Large keypoints are preferred, since they survive blur and are still there in an enlarged crop.
    return keypoints[np.lexsort((angle, y, x, -response * size))[:KEYPOINTS]]


def sketch(picture: Image.Image) -> Sketch:
    """The sketch of an RGB picture. Its grey weighs the colours equally, so that recolouring changes it little."""
    pixels = np.asarray(picture)
    speckled = cv2.transform(pixels, np.full((1, 3), 1 / 3))
    grey = cv2.medianBlur(speckled, 3)
    grain = cv2.norm(speckled, grey) / grey.size**0.5
    look = np.log1p([*cv2.mean(pixels)[:3], cv2.meanStdDev(grey)[1].item(), grain], dtype=np.float32)
    grey = _scaled(grey, np.clip(grey.size**0.5, _KEYPOINT_SIDE, _GREY_SIDE))
    jpeg = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, 92])[1]
    return Sketch(jpeg.tobytes(), _keypoints(grey).tobytes(), look.tobytes())
