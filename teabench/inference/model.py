"""A trained model, applied to files, PIL images and arrays."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from teabench.backend import devices
from teabench.console import warn
from teabench.data.cache.index import THREADS
from teabench.data.images import Resize, fit_image, read_photo
from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.inference import trained
from teabench.inference.predictor import Sized
from teabench.inference.scale import scale_remark, with_tiles
from teabench.interface.networks import Limits
from teabench.results.result import Result
from teabench.results.store import Store
from teabench.tasks.task import Prediction

AnyPhoto = str | os.PathLike[str] | Image.Image | np.ndarray
_CHANNELS = ((), (1,), (3,), (4,))


def _image(array: np.ndarray) -> Image.Image:
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in _CHANNELS:
        raise TeabenchError(
            f"an array must be height x width x 3 (RGB) or height x width, of uint8, not {array.shape} of {array.dtype}"
        )
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)


def _fit(photo: AnyPhoto, resize: Resize) -> tuple[Sized, Any]:
    """The upright photo's size, and the model's input."""
    if isinstance(photo, str | os.PathLike):
        if (path := Path(photo).expanduser()).is_dir():
            raise TeabenchError("it is a folder; give a list of its photos, or use teabench.predict")
        return read_photo(path, resize)
    if isinstance(photo, np.ndarray):
        return fit_image(_image(photo), resize)
    if isinstance(photo, Image.Image):
        return fit_image(photo, resize)
    raise TeabenchError(f"a photo is a path, a PIL image or an array, not a {type(photo).__name__}")


def _is_several(photos: object) -> bool:
    if isinstance(photos, np.ndarray):
        return photos.ndim == 4
    return isinstance(photos, Iterable) and not isinstance(photos, str | bytes | torch.Tensor)


class TrainedModel:
    """One run's weights, with the preprocessing and the threshold that it was scored with."""

    def __init__(self, store: Store, result: Result, registry: Registry, device: str, tile_size: int | None) -> None:
        self._minds_scale = tile_size is None
        result = with_tiles(result, tile_size)
        self.result, self.classes = result, result.outcomes.classes
        self._device = devices.select(devices.find_devices(device)[0])
        predictor = trained.load(store, result, registry, self._device)
        self.threshold = predictor.limits.min_score
        """The score from which a detection counts, chosen on validation images."""
        self._predictor = predictor.from_score(Limits().min_score)

    def __repr__(self) -> str:
        return f"<TrainedModel {self.result.run}>"

    def each(self, photos: Sequence[AnyPhoto]) -> Iterator[Prediction | TeabenchError]:
        """For each photo its prediction, with the weak detections too, or else why it cannot be read."""
        size, resize = self.result.protocol.batch_size, self._predictor.task.resize
        # A PIL image may still have to read its file, which two threads must not do at once.
        with ThreadPoolExecutor(1 if any(isinstance(photo, Image.Image) for photo in photos) else THREADS) as pool:
            for start in range(0, len(photos), size):
                yield from self._batch([pool.submit(_fit, photo, resize) for photo in photos[start : start + size]])

    def _mind_scale(self, photos: Sequence[Sized]) -> None:
        if self._minds_scale and (
            remark := scale_remark(self.result, [max(photo.width, photo.height) for photo in photos])
        ):
            warn(remark)
            self._minds_scale = False  # once is enough

    def _batch(self, readings: Sequence[Future[tuple[Sized, Any]]]) -> list[Prediction | TeabenchError]:
        fitted = [reading.result() for reading in readings if not isinstance(reading.exception(), TeabenchError)]
        found: Iterator[Prediction] = iter(())
        if fitted:
            sizes, pixels = zip(*fitted, strict=True)
            found = iter(self._predictor.photos([torch.from_numpy(one).to(self._device) for one in pixels], sizes))
            self._mind_scale(sizes)
        return [reading.exception() or next(found) for reading in readings]

    def predict(self, photos: AnyPhoto | Iterable[AnyPhoto]) -> Any:
        """A dict for one photo, or a list of them for several. Calling the model does the same.

        A photo is a file's path, a PIL image, or an RGB array of uint8 (height x width x 3). A classifier gives
        `label`, `confidence` and `probabilities`. A detector gives the `boxes` (x1, y1, x2, y2 in the upright photo's
        pixels), `scores`, `labels` and `counts` of the detections that reach its threshold. Raises `TeabenchError`
        for a photo that cannot be read.
        """
        several = _is_several(photos)
        listed: list[Any] = list(photos) if several else [photos]  # type: ignore[arg-type]
        described = []
        for number, (photo, found) in enumerate(zip(listed, self.each(listed), strict=True), 1):
            if isinstance(found, TeabenchError):
                name = photo if isinstance(photo, str | os.PathLike) else f"photo {number}"
                raise TeabenchError(f"Cannot read {name}: {found}.")
            described.append(self.result.task.exchange.described(found, self.classes, self.threshold))
        return described if several else described[0]

    __call__ = predict
