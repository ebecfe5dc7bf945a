"""Finding copies of a photo that were resized, re-saved, mirrored or turned."""

from collections.abc import Sequence

import numpy as np

from teabench.data.images import THUMBNAIL

# Two thumbnails are copies when they differ by little on average, relative to their contrast, and
# nowhere by much. The second test keeps apart look-alikes that share a plain background.
_FLOOR, _PER_CONTRAST, _WORST_PIXEL = 0.5, 0.06, 16
_FREQUENCIES = 7
_NEIGHBOURS = 12
_CHUNK = 2048


def _features(thumbnails: np.ndarray) -> np.ndarray:
    """Low-frequency magnitudes, which mirroring and quarter turns leave unchanged.

    They are scaled so that the distance between two is at most the RMS difference of the thumbnails.
    """
    cosines = np.cos(np.outer(np.arange(_FREQUENCIES), np.arange(THUMBNAIL) + 0.5) * np.pi / THUMBNAIL)
    cosines = (cosines / np.linalg.norm(cosines, axis=1, keepdims=True)).astype(np.float32)
    grey = thumbnails.astype(np.float32) @ np.full(3, 1 / 3, np.float32)
    spectrum = np.abs(cosines @ grey @ cosines.T) / THUMBNAIL
    rows, columns = np.triu_indices(_FREQUENCIES)
    return (spectrum[:, rows, columns] + spectrum[:, columns, rows]) / 2


def _are_copies(first: np.ndarray, second: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    same = np.zeros(len(first), bool)
    for mirrored in (second, second[:, :, ::-1]):
        for turns in range(4):
            gap = np.abs(first.astype(np.int16) - np.rot90(mirrored, turns, (1, 2))).reshape(len(first), -1)
            close = np.flatnonzero(gap.max(1) <= _WORST_PIXEL)
            same[close] |= np.sqrt(np.square(gap[close]).mean(1)) <= tolerance[close]
    return same


def near_copies(thumbnails: Sequence[bytes]) -> list[tuple[int, int]]:
    """Pairs of positions. Each image is compared with a fixed number of others, so time grows linearly."""
    from scipy.spatial import KDTree

    images = np.frombuffer(b"".join(thumbnails), np.uint8).reshape(-1, THUMBNAIL, THUMBNAIL, 3)
    chunks = [images[start : start + _CHUNK] for start in range(0, len(images), _CHUNK)]
    features = np.concatenate([_features(chunk) for chunk in chunks])
    planes = (np.ascontiguousarray(chunk.transpose(0, 3, 1, 2), np.float32) for chunk in chunks)
    contrast = np.concatenate([np.sqrt(plane.var((2, 3)).mean(1)) for plane in planes])
    tolerance = _FLOOR + _PER_CONTRAST * contrast

    # A search slows as its radius grows, so the tree is asked once for each band of tolerances. With
    # eps=1 it is sure to find what lies within half the radius, as a copy's low frequencies do.
    tree, candidates = KDTree(features), []
    radii = 2 ** (np.ceil(2 * np.log2(tolerance)) / 2)
    for radius in np.unique(radii):
        asked = np.flatnonzero(radii == radius)
        _, found = tree.query(features[asked], _NEIGHBOURS, eps=1, distance_upper_bound=radius, workers=-1)
        row, column = np.nonzero((found < len(images)) & (found != asked[:, None]))
        candidates.append(np.sort(np.stack([asked[row], found[row, column]], 1), 1))
    pairs = np.unique(np.concatenate(candidates), axis=0)

    copies: list[tuple[int, int]] = []
    for start in range(0, len(pairs), _CHUNK):
        a, b = pairs[start : start + _CHUNK].T
        same = _are_copies(images[a], images[b], np.minimum(tolerance[a], tolerance[b]))
        copies += zip(a[same].tolist(), b[same].tolist(), strict=True)
    return copies
