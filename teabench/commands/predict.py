"""`teabench predict`."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from PIL import Image
from rich.progress import track

from teabench.console import console, say, warn
from teabench.data.cache import place
from teabench.data.cache.archive import unpack
from teabench.data.folder import Folder, list_folder, unwrap
from teabench.data.images import Resize, decode
from teabench.display.pictures import Painter, encoded
from teabench.display.spreadsheet import csv_text
from teabench.display.table import plural
from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.inference.choice import choose
from teabench.inference.model import TrainedModel
from teabench.outputs import refuse_inside, require_suffix
from teabench.results.store import Store
from teabench.tasks.task import Prediction

_LEAST_SIDE, _MOST_SIDE = 640, 8192
"""A drawn picture has its photo's size, if its longer side is between these."""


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


def _predict_all(model: TrainedModel, folder: Folder, skip_unreadable: bool) -> dict[str, Prediction]:
    each = model.each([folder.root / file for file in folder.images])
    shown = track(
        each, "Predicting", len(folder.images), console=console, transient=True, disable=not console.is_terminal
    )
    found = dict(zip(folder.images, shown, strict=True))
    unreadable = "".join(f"\n  {file}: {why}" for file, why in found.items() if isinstance(why, TeabenchError))
    if unreadable and not skip_unreadable:
        raise TeabenchError(f"Unreadable images:{unreadable}\nReplace them, or add --skip-unreadable.")
    if unreadable:
        warn(f"Skipped as unreadable:{unreadable}")
    return {file: prediction for file, prediction in found.items() if not isinstance(prediction, TeabenchError)}


def _counts(model: TrainedModel, predictions: Mapping[str, Prediction]) -> str:
    rows: list[list[object]] = [["file", "total", *model.classes]]
    for file, prediction in predictions.items():
        counts = model.result.task.exchange.counts(prediction, model.classes, model.threshold)
        rows.append([file, sum(counts), *counts])
    return csv_text(rows)


def _picture_paths(folder: Folder, target: Path) -> dict[str, Path]:
    """Each photo's name with `.jpg` for its suffix. Photos that differ only in their suffix keep it in the name."""
    paths = {file: (target / file).with_suffix(".jpg") for file in folder.images}
    uses = Counter(str(path).casefold() for path in paths.values())
    return {
        file: path if uses[str(path).casefold()] == 1 else path.with_stem(f"{path.stem}-{Path(file).suffix[1:]}")
        for file, path in paths.items()
    }


def _drawn(model: TrainedModel, painter: Painter, photo: Path, prediction: Prediction) -> Image.Image:
    picture, size, _ = decode(photo, Resize(_MOST_SIDE, pad=True))
    side = min(max(_LEAST_SIDE, *size), _MOST_SIDE)
    picture = picture.resize(Resize(side, pad=True).content(*size), Image.Resampling.BICUBIC)
    model.result.task.views.draw(painter, picture, prediction, side / max(size), model.threshold)
    return picture


def predict(
    out: Path | str,
    photos: Path | str,
    *,
    model: str | None = None,
    seed: int | None = None,
    to: Path | str | None = None,
    counts: Path | str | None = None,
    pictures: Path | str | None = None,
    tile_size: int | None = None,
    skip_unreadable: bool = False,
    device: str = "auto",
    force: bool = False,
    plugins: Iterable[Path | str] = (),
) -> Predictions:
    """Apply a trained model to a photo, a folder or a zip.

    Returns the rows of the CSV or COCO file, which is written to `to` if that is given. `counts` is a CSV file for
    each photo's count of each class. `pictures` is a folder for the photos with their predictions drawn. What
    `model` and `seed` leave open goes to the best on validation. A detector reads photos at the scale that it
    was trained at, unless `tile_size` gives the photo pixels that a window spans, or is 0 for whole photos.
    """
    store, folder, outputs = Store.existing(out), _folder(Path(photos)), place.single_files(force)
    result = choose(store, model, seed)
    exchange, drawn = result.task.exchange, _picture_paths(folder, Path(pictures)) if pictures else {}
    named: dict[str, list[Path | str | None]] = {"--to": [to], "--counts": [counts], "--pictures": [*drawn.values()]}
    for option, targets in named.items():
        paths = [Path(target) for target in targets if target]
        for path in paths:
            refuse_inside(path, Path(photos), option)
        outputs.check(*paths)
    for option, target in {"--to": to, "--counts": counts, "--pictures": pictures}.items():
        if target:
            store.refuse_inside_data(Path(target), option)
    if to:
        require_suffix(Path(to), [exchange.suffix], f"This model's predictions are {exchange.format}", "--to")
    if counts:
        require_suffix(Path(counts), [".csv"], "Counts are CSV", "--counts")
    if to and counts and Path(to).resolve() == Path(counts).resolve():
        raise TeabenchError(f"--to and --counts both name {to}. Give each a file of its own.")

    loaded = TrainedModel(store, result, Registry(plugins), device, tile_size)
    predictions = _predict_all(loaded, folder, skip_unreadable)
    # AP needs the weak detections too, so all are kept, and each says whether it reaches the threshold.
    rows = exchange.rows(predictions, loaded.classes, loaded.threshold)
    if to:
        outputs.write(Path(to), exchange.text(rows))
    if counts:
        outputs.write(Path(counts), _counts(loaded, predictions))
    if pictures:
        painter = Painter(loaded.classes)
        for file, prediction in predictions.items():
            outputs.write(drawn[file], encoded(_drawn(loaded, painter, folder.root / file, prediction)))
    say(f"Predicted {plural(len(predictions), 'photo')} with {result.run}.")
    return Predictions(rows, exchange.text)
