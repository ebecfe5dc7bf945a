"""`teabench predict`."""

from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.progress import track

from teabench.backend import devices
from teabench.console import console, say, warn
from teabench.data.cache import place
from teabench.data.cache.archive import unpack
from teabench.data.cache.index import THREADS
from teabench.data.folder import Folder, list_folder, unwrap
from teabench.data.images import Resize, decode, read_photo
from teabench.display.pictures import Painter, encoded
from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.inference import trained
from teabench.inference.predictor import Predictor
from teabench.interface.networks import Limits
from teabench.outputs import SingleFiles, refuse_inside, require_suffix
from teabench.results.store import Store
from teabench.tasks.task import Views

_PICTURE = Resize(1280, pad=True)


class Predictions(list[dict[str, Any]]):
    """The rows of a predictions file."""

    def __init__(self, rows: Iterable[dict[str, Any]], text_of: Callable[[list[Any]], str]) -> None:
        super().__init__(rows)
        self._text_of = text_of

    def text(self) -> str:
        """The file itself."""
        return self._text_of(self)


def _folder(path: Path) -> Folder:
    if not path.exists():
        raise TeabenchError(f"{path} does not exist. Give a photo, a folder or a zip.")
    if path.is_dir() or path.suffix.lower() == ".zip":
        return unwrap(list_folder(path if path.is_dir() else unpack(path, None)))
    if not (folder := Folder(path.parent, (path.name,))).images:
        raise TeabenchError(f"{path} is not a photo, a folder or a zip.")
    return folder


def _predict_all(
    predictor: Predictor, folder: Folder, size: int, device: torch.device
) -> tuple[dict[str, Any], list[str]]:
    predictions: dict[str, Any] = {}
    unreadable = []
    starts = range(0, len(folder.images), size)
    with ThreadPoolExecutor(THREADS) as pool:
        for start in track(starts, "Predicting", console=console, transient=True, disable=not console.is_terminal):
            batch: dict[str, Any] = {}
            chunk = folder.images[start : start + size]
            for file, future in [(f, pool.submit(read_photo, folder.root / f, predictor.task.resize)) for f in chunk]:
                try:
                    batch[file] = future.result()
                except TeabenchError as error:
                    unreadable.append(f"\n  {file}: {error}")
            if batch:
                photos, pixels = zip(*batch.values(), strict=True)
                found = predictor.photos(torch.from_numpy(np.stack(pixels)).to(device), photos)
                predictions.update(zip(batch, found, strict=True))
    return predictions, unreadable


def _picture_paths(folder: Folder, target: Path) -> dict[str, Path]:
    """Each photo's name with `.jpg` for its suffix. Photos that differ only in their suffix keep it in the name."""
    paths = {file: (target / file).with_suffix(".jpg") for file in folder.images}
    uses = Counter(str(path).casefold() for path in paths.values())
    return {
        file: path if uses[str(path).casefold()] == 1 else path.with_stem(f"{path.stem}-{Path(file).suffix[1:]}")
        for file, path in paths.items()
    }


def _draw(
    predictor: Predictor,
    views: Views,
    folder: Folder,
    predictions: dict[str, Any],
    paths: dict[str, Path],
    outputs: SingleFiles,
) -> None:
    painter = Painter(predictor.task.classes)
    for file, prediction in predictions.items():
        picture, (width, _), _ = decode(folder.root / file, _PICTURE)
        picture.thumbnail((_PICTURE.size, _PICTURE.size))
        views.draw(painter, picture, prediction, picture.width / width, predictor.limits.min_score)
        outputs.write(paths[file], encoded(picture))


def predict(
    out: Path | str,
    photos: Path | str,
    *,
    model: str | None = None,
    seed: int | None = None,
    to: Path | str | None = None,
    pictures: Path | str | None = None,
    skip_unreadable: bool = False,
    device: str = "auto",
    force: bool = False,
    plugins: Iterable[Path | str] = (),
) -> Predictions:
    """Apply a trained model to a photo, a folder or a zip.

    Returns the rows of the CSV or COCO file, which is written to `to` if that is given. `pictures` is a folder for
    the photos with their predictions drawn. What `model` and `seed` leave open goes to the best on validation.
    """
    store, folder, outputs = Store.existing(out), _folder(Path(photos)), place.single_files(force)
    result = trained.choose(store, model, seed)
    exchange, drawn = result.task.exchange, _picture_paths(folder, Path(pictures)) if pictures else {}
    for option, targets in {"--to": [Path(to)] if to else [], "--pictures": list(drawn.values())}.items():
        for target in targets:
            refuse_inside(target, Path(photos), option)
        outputs.check(*targets)
    if to:
        require_suffix(Path(to), [exchange.suffix], f"This model's predictions are {exchange.format}", "--to")
    where = devices.select(devices.find_devices(device)[0])
    predictor = trained.load(store, result, Registry(plugins), where)
    # AP needs the weak detections too, so all are kept, and each says whether it reaches the threshold.
    everything = predictor.from_score(Limits().min_score)
    predictions, unreadable = _predict_all(everything, folder, result.protocol.batch_size, where)
    if unreadable and not skip_unreadable:
        raise TeabenchError(f"Unreadable images:{''.join(unreadable)}\nReplace them, or add --skip-unreadable.")
    if unreadable:
        warn(f"Skipped as unreadable:{''.join(unreadable)}")
    rows = exchange.rows(predictions, predictor.task.classes, predictor.limits.min_score)
    if to:
        outputs.write(Path(to), exchange.text(rows))
    if pictures:
        _draw(predictor, result.task.views, folder, predictions, drawn, outputs)
    say(f"Predicted {len(predictions):,} photos with {result.run}.")
    return Predictions(rows, exchange.text)
