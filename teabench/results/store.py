"""The layout of an output folder, and reading and writing the files in it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from teabench import files
from teabench.errors import TeabenchError, describe
from teabench.results.result import SCHEMA_VERSION, Failure, Result
from teabench.schema import validate
from teabench.text import read_json

MAX_RESULT_BYTES = 200 * 10**6
WEIGHTS, CHECKPOINT = "weights.safetensors", "checkpoint.safetensors"
"""In a run's model folder."""


def run_name(model: str, seed: int | None) -> str:
    return files.slug(model) + ("" if seed is None else f"-seed{seed}")


def read_result(path: Path) -> Result:
    if path.stat().st_size > MAX_RESULT_BYTES:
        raise TeabenchError(f"{path} is larger than the limit of {MAX_RESULT_BYTES // 10**6} MB for a result.")
    document = read_json(path)
    version = document.get("schema_version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > SCHEMA_VERSION:
        raise TeabenchError(f"{path} was written by a newer teabench (format {version}). Upgrade teabench.")
    return validate(Result, document, f"{path} is not a valid result file")


def _json(record: Result | Failure) -> str:
    """One top-level key to a line: compact, and still readable in a diff."""
    members = (record.model_dump_json(include={name})[1:-1] for name in type(record).model_fields)
    return "{\n" + ",\n".join(members) + "\n}\n"


@dataclass(frozen=True)
class Store:
    root: Path

    def result_path(self, model: str, seed: int) -> Path:
        return self.root / "results" / f"{run_name(model, seed)}.json"

    def model_folder(self, model: str, seed: int) -> Path:
        """Weights, predictions and pictures: the part of a run that is not for publishing."""
        return self.root / "models" / run_name(model, seed)

    def weights_path(self, result: Result) -> Path:
        return self.model_folder(result.model, result.seed) / WEIGHTS

    def samples_path(self, result: Result) -> Path:
        """A few test images, kept so that models can be timed and exported without the dataset."""
        name = files.digest([result.dataset.fingerprint, result.protocol.image_size])
        return self.root / "models" / f"test-images-{name}.npy"

    def _listed(self, folder: str) -> list[Path]:
        return sorted((self.root / folder).glob("[!.]*.json"))

    def results(self) -> dict[Path, Result]:
        return {path: read_result(path) for path in self._listed("results")}

    @classmethod
    def existing(cls, root: Path | str) -> Self:
        """A folder that a command reads, which must hold results."""
        if not (store := cls(Path(root)))._listed("results"):
            raise TeabenchError(f"{root} has no results/*.json. Give the --out folder of `teabench run`.")
        return store

    def with_weights(self, results: Iterable[Result]) -> list[Result]:
        """Those that were trained here, and not just copied or published to this folder."""
        return [result for result in results if self.weights_path(result).exists()]

    def required_weights(self, results: Iterable[Result]) -> list[Result]:
        if trained := self.with_weights(results):
            return trained
        raise TeabenchError(f"{self.root} has results but no weights. Give the --out folder of `teabench run`.")

    def failures(self) -> dict[Path, Failure]:
        return {path: validate(Failure, read_json(path), str(path)) for path in self._listed("failures")}

    def save(self, result: Result, path: Path | None = None) -> None:
        files.write(path or self.result_path(result.model, result.seed), _json(result))

    def save_failure(self, failure: Failure) -> None:
        files.write(self.root / "failures" / f"{run_name(failure.model, failure.seed)}.json", _json(failure))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other commands out. The lock dies with its process, so a crash never leaves one behind."""
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            with FileLock(self.root / ".lock", timeout=0):
                places = ("", "results/", "failures/", "tables/", "figures/", "models/**/")
                patterns = [f"{place}.*{files.PARTIAL}" for place in places] + ["models/*/.tmp*"]  # safetensors'
                for leftover in [path for pattern in patterns for path in self.root.glob(pattern)]:
                    leftover.unlink()
                yield
        except Timeout:
            raise TeabenchError(
                f"Another teabench command is using {self.root}. Wait for it, or choose another folder."
            ) from None
        except OSError as error:
            raise TeabenchError(describe(error)) from error
