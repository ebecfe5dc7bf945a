"""The layout of an output folder, and reading and writing the files in it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open

from teabench import files
from teabench.data.spec import DatasetSpec
from teabench.errors import TeabenchError, describe
from teabench.outputs import FolderFiles, refuse_inside
from teabench.results.migration import from_format_1
from teabench.results.result import SCHEMA_VERSION, Failure, Result, RunId
from teabench.schema import Strict, validate
from teabench.text import read_json

MAX_RESULT_BYTES = 200 * 10**6
WEIGHTS, CHECKPOINT, ERROR_LOG = "weights.safetensors", "checkpoint.safetensors", "error.log"
"""In a run's model folder."""
CAPTIONS = "pictures/captions.json"
MARK = "<!-- Written by teabench from the result files. Edits will be lost. -->"
"""The first line of every page."""


class Source(Strict):
    """Where a run's data is on this machine. It is never published."""

    spec: DatasetSpec
    skip_unreadable: bool


class Choices(Strict):
    """How a leaderboard is shown, where that is not the default."""

    rank_by: str | None = None


def read_result(path: Path) -> Result:
    """A result file of any format up to this release's. Raises `TeabenchError` for anything else."""
    if path.stat().st_size > MAX_RESULT_BYTES:
        raise TeabenchError(f"{path} is larger than the limit of {MAX_RESULT_BYTES // 10**6} MB for a result.")
    document, source = read_json(path), f"{path} is not a valid result file"
    version = document.get("schema_version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > SCHEMA_VERSION:
        raise TeabenchError(f"{path} was written by a newer teabench (format {version}). Upgrade teabench.")
    return from_format_1(document, source) if version == 1 else validate(Result, document, source)


def _json(record: Strict) -> str:
    """One top-level key to a line: compact, and still readable in a diff."""
    members = (record.model_dump_json(include={name})[1:-1] for name in type(record).model_fields)
    return "{\n" + ",\n".join(members) + "\n}\n"


def metadata_of(path: Path) -> dict[str, str]:
    """What a checkpoint or a file of weights says about itself. Empty if it is missing or damaged."""
    try:
        with safe_open(path, "np") as file:
            return file.metadata() or {}
    except (SafetensorError, OSError):
        return {}


def is_page(path: Path) -> bool:
    return path.suffix == ".md" and path.is_file() and path.read_bytes().startswith(MARK.encode())


class Store:
    """Every file in `results/` and `failures/` is read as teabench's before any is changed. Two listings say which
    other files are: one for the page, and one for what is not published."""

    def __init__(self, root: Path | str, force: bool = False) -> None:
        self.root = Path(root)
        self.page = FolderFiles(self.root, "tables/.generated", force, is_page)
        self.private = FolderFiles(self.root, "models/.generated", force)
        self._read: dict[Path, tuple[tuple[int, int], Result]] = {}

    @classmethod
    def existing(cls, root: Path | str, force: bool = False) -> Self:
        """A folder that a command reads, which must hold results."""
        if not (store := cls(root, force))._listed("results"):
            raise TeabenchError(f"{root} has no results/*.json. Give the --out folder of `teabench run`.")
        return store

    def result_path(self, run: RunId) -> Path:
        return self.root / "results" / f"{run.name}.json"

    def model_folder(self, run: RunId) -> Path:
        """Weights, predictions and pictures: the part of a run that is not for publishing."""
        return self.root / "models" / run.name

    def shelf(self, key: str) -> "Store":
        """Where the run with this key is set aside."""
        return Store(self.root / "superseded" / key)

    def weights_path(self, result: Result) -> Path:
        return self.model_folder(result.run) / WEIGHTS

    def predictions_path(self, result: Result) -> Path:
        return self.model_folder(result.run) / f"predictions{result.task.exchange.suffix}"

    def truth_path(self, fold: int | None, suffix: str) -> Path:
        return self.root / "models" / f"{RunId('test-truth', fold, None).name}{suffix}"

    def samples_path(self, result: Result) -> Path:
        """A few test images, kept so that models can be timed and exported without the dataset."""
        name = files.digest([result.dataset.split_fingerprint, result.protocol.image_size])
        return self.root / "models" / f"test-images-{name}.npy"

    def pictures(self, run: RunId) -> dict[Path, str]:
        """A run's pictures and their captions."""
        listing = self.model_folder(run) / CAPTIONS
        captions = validate(list[str], read_json(listing), str(listing)) if listing.exists() else []
        return {listing.with_name(f"{number}.jpg"): caption for number, caption in enumerate(captions)}

    def _listed(self, folder: str) -> list[Path]:
        return sorted((self.root / folder).glob("[!.]*.json"))

    @staticmethod
    def _stamp(path: Path) -> tuple[int, int]:
        return path.stat().st_mtime_ns, path.stat().st_size

    def results(self) -> dict[Path, Result]:
        """A file is parsed again only if it has changed."""
        paths = self._listed("results")
        for path in paths:
            if path not in self._read or self._read[path][0] != self._stamp(path):
                self._read[path] = self._stamp(path), read_result(path)
        return {path: self._read[path][1] for path in paths}

    def with_weights(self, results: Iterable[Result]) -> list[Result]:
        """Those that were trained here, and not just copied or published to this folder."""
        return [result for result in results if self.weights_path(result).exists()]

    def made_here(self, result: Result) -> bool:
        """Whether a result was trained or added in this folder, and not copied or published to it."""
        return self.private.wrote(self.predictions_path(result))

    def required_weights(self, results: Iterable[Result]) -> list[Result]:
        if trained := self.with_weights(results):
            return trained
        raise TeabenchError(f"{self.root} has results but no weights. Give the --out folder of `teabench run`.")

    def failures(self) -> dict[Path, Failure]:
        return {path: validate(Failure, read_json(path), str(path)) for path in self._listed("failures")}

    def save(self, result: Result, path: Path | None = None) -> None:
        path = path or self.result_path(result.run)
        files.write(path, _json(result))
        self._read[path] = self._stamp(path), result

    def save_failure(self, failure: Failure) -> None:
        self.failures()
        files.write(self.root / "failures" / f"{failure.run.name}.json", _json(failure))

    @property
    def _source_path(self) -> Path:
        return self.root / "models" / "source.json"

    def source(self) -> Source | None:
        path = self._source_path
        return validate(Source, read_json(path), str(path)) if self.private.wrote(path) and path.exists() else None

    def save_source(self, source: Source) -> None:
        self.private.write(self._source_path, _json(source))

    def refuse_inside_data(self, target: Path, option: str) -> None:
        if (source := self.source()) and source.spec.path:
            refuse_inside(target, source.spec.path, option)

    @property
    def choices_path(self) -> Path:
        return self.root / "leaderboard.json"

    def choices(self) -> Choices:
        path = self.choices_path
        return validate(Choices, read_json(path), str(path)) if self.page.wrote(path) and path.exists() else Choices()

    def save_choices(self, choices: Choices) -> None:
        if choices == Choices():
            self.page.remove(self.choices_path)
        else:
            self.page.write(self.choices_path, _json(choices))

    def check_page(self) -> None:
        """Raise, before any work is done, if the folder's page, tables or figures are someone else's."""
        patterns = ["README.md"]
        if not self.page.listing.exists():
            patterns += ["tables/*.csv", "tables/*.tex", "figures/*.png", "figures/*.pdf"]
        self.page.check(self.root / "photos.md", *(path for p in patterns for path in sorted(self.root.glob(p))))

    def _adopt_format_1(self) -> None:
        """Format 1 has no listing of the private files, but its results say which they are."""
        if self.private.listing.exists():
            return
        paths: list[Path] = []
        for store in [self, *map(Store, self.root.glob("superseded/*/"))]:
            for result in store.results().values():
                if result.about.training_version == 1:
                    folder = store.model_folder(result.run)
                    paths += [folder / name for name in (WEIGHTS, CHECKPOINT, CAPTIONS, "model.onnx")]
                    paths += [*store.pictures(result.run), store.predictions_path(result), self.samples_path(result)]
                    paths.append(self.truth_path(None, result.task.exchange.suffix))
        paths += [self.model_folder(failure.run) / ERROR_LOG for failure in self.failures().values()]
        self.private.adopt(path for path in paths if path.exists())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other commands out. The lock dies with its process, so a crash never leaves one behind."""
        self.check_page()
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            with FileLock(self.root / ".lock", timeout=0):
                for place in ("", "results/", "failures/", "tables/", "figures/", "methods/", "models/**/"):
                    files.remove_leftovers(self.root, place)
                self._adopt_format_1()
                yield
        except Timeout:
            raise TeabenchError(
                f"Another teabench command is using {self.root}. Wait for it, or choose another folder."
            ) from None
        except OSError as error:
            raise TeabenchError(describe(error)) from error
