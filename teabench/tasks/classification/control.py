"""The border control: how well the classes can be told from the edges of the photos, without their subject."""

import json
from pathlib import Path

import numpy as np

from teabench.data.cache import place
from teabench.data.dataset import Dataset
from teabench.data.images import THUMBNAIL
from teabench.data.split import Splits

_CELLS = 8
"""A thumbnail is cut into this many cells each way. Those in the corners and in the middle of each edge are used."""
_TREES, _MOST_TRAINING = 100, 3000


def _border_colours(dataset: Dataset) -> np.ndarray:
    thumbnails = b"".join(dataset.photos[record.digest].thumbnail for record in dataset.records)
    side, last, middle = THUMBNAIL // _CELLS, _CELLS - 1, _CELLS // 2
    pixels = np.frombuffer(thumbnails, np.uint8).reshape(-1, _CELLS, side, _CELLS, side, 3)
    cells = [(row, column) for row in (0, middle, last) for column in (0, middle, last) if not row == column == middle]
    return np.concatenate([pixels[:, row, :, column].mean((1, 2)) for row, column in cells], 1)


def _accuracy(dataset: Dataset, splits: Splits) -> float:
    from sklearn.ensemble import RandomForestClassifier

    colours, labels = _border_colours(dataset), np.array([record.label for record in dataset.records])
    right = []
    for split in splits.each:
        train, test = split.numbers("train")[:_MOST_TRAINING], split.numbers("test")  # content order is random
        forest = RandomForestClassifier(_TREES, random_state=0).fit(colours[train], labels[train])
        right.append(forest.predict(colours[test]) == labels[test])
    return float(np.concatenate(right).mean())


def border_accuracy(dataset: Dataset, splits: Splits) -> float:
    """The test accuracy of a random forest that sees the mean colours of eight border cells, on the same splits."""

    def write(folder: Path) -> None:
        (folder / "accuracy.json").write_text(json.dumps(_accuracy(dataset, splits)))

    return json.loads((place.folder("controls", splits.fingerprint, write) / "accuracy.json").read_text())
