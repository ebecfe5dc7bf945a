"""`teabench predict`."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.progress import track

from teabench import files
from teabench.backend import devices
from teabench.console import console, say, warn
from teabench.data.cache.archive import unpack
from teabench.data.cache.index import THREADS
from teabench.data.folder import Folder, list_folder, unwrap
from teabench.data.images import Resize, decode, read_photo
from teabench.display.pictures import Painter, jpeg
from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.inference import trained
from teabench.interface.networks import Limits
from teabench.results.exchange import SUFFIX, prediction_rows, prediction_text
from teabench.results.store import Store
from teabench.schema import TaskName
from teabench.timing.deploy import Form

_PICTURE = Resize(1280, pad=True)


def _folder(path: Path) -> Folder:
    if not path.exists():
        raise TeabenchError(f"{path} does not exist. Give a photo, a folder or a zip.")
    if path.is_dir() or path.suffix.lower() == ".zip":
        return unwrap(list_folder(path if path.is_dir() else unpack(path, None)))
    if not (folder := Folder(path.parent, (path.name,))).images:
        raise TeabenchError(f"{path} is not a photo, a folder or a zip.")
    return folder


def _check_name(to: Path, task: TaskName) -> None:
    if to.suffix.lower() != SUFFIX[task] and to.suffix.lower() in (*SUFFIX.values(), ".xlsx"):
        kind = "CSV" if task == "classification" else "COCO JSON"
        raise TeabenchError(f"This model's predictions are {kind}. Use --to {to.with_suffix(SUFFIX[task])}.")


def _predict_all(form: Form, folder: Folder, size: int, device: torch.device) -> tuple[dict[str, Any], list[str]]:
    predictions, unreadable = {}, []
    starts = range(0, len(folder.images), size)
    with ThreadPoolExecutor(THREADS) as pool:
        for start in track(starts, "Predicting", console=console, transient=True, disable=not console.is_terminal):
            batch: dict[str, Any] = {}
            chunk = folder.images[start : start + size]
            for file, future in [(f, pool.submit(read_photo, folder.root / f, form.task.resize)) for f in chunk]:
                try:
                    batch[file] = future.result()
                except TeabenchError as error:
                    unreadable.append(f"\n  {file}: {error}")
            if batch:
                found = form(torch.from_numpy(np.stack([pixels for _, pixels in batch.values()])).to(device))
                for (file, (photo, _)), one in zip(batch.items(), found, strict=True):
                    predictions[file] = form.task.in_photo(one, photo.width, photo.height)
    return predictions, unreadable


def _draw(form: Form, folder: Folder, predictions: dict[str, Any], target: Path) -> None:
    painter = Painter(form.task.classes)
    for file, prediction in predictions.items():
        picture, (width, _), _ = decode(folder.root / file, _PICTURE)
        picture.thumbnail((_PICTURE.size, _PICTURE.size))
        painter.prediction(picture, prediction, picture.width / width, form.limits.min_score)
        files.write(target / f"{file}.jpg", jpeg(picture))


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
    plugins: Iterable[Path | str] = (),
) -> list[dict[str, Any]]:
    """Apply a trained model to photos. Returns the rows of the CSV or COCO file, written to `to` if given."""
    store, folder = Store.existing(out), _folder(Path(photos))
    for target, option in ((to, "--to"), (pictures, "--pictures")):
        if target and Path(photos).is_dir():
            files.refuse_inside(Path(target), Path(photos), option)
    result = trained.choose(store, model, seed)
    if to:
        _check_name(Path(to), result.outcomes.task)
    where = devices.select(devices.find_devices(device)[0])
    form = trained.load(store, result, Registry(plugins), where)
    # AP needs the weak detections too, so all are kept, and each says whether it reaches the threshold.
    everything = replace(form, limits=Limits(max_detections=result.max_detections))
    predictions, unreadable = _predict_all(everything, folder, result.protocol.batch_size, where)
    if unreadable and not skip_unreadable:
        raise TeabenchError(f"Unreadable images:{''.join(unreadable)}\nReplace them, or add --skip-unreadable.")
    if unreadable:
        warn(f"Skipped as unreadable:{''.join(unreadable)}")
    rows = prediction_rows(predictions, form.task.classes, form.limits.min_score)
    if to:
        files.write(Path(to), prediction_text(rows))
    if pictures:
        _draw(form, folder, predictions, Path(pictures))
    say(f"Predicted {len(predictions):,} photos with {result.model}, seed {result.seed}.")
    return rows
