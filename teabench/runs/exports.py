"""Having a worker write the ONNX files of an output folder's runs."""

from dataclasses import dataclass
from pathlib import Path

from teabench.console import say
from teabench.extensions.registry import Registry
from teabench.files import replacing
from teabench.inference.runtimes import INT8, Calibration, kept_path
from teabench.results.result import Result
from teabench.results.store import Store
from teabench.runs.origin import Origin
from teabench.workers import calls
from teabench.workers.process import Worker

CALIBRATION_IMAGES, VALIDATION_IMAGES = 100, 300
"""At most. Records are in the order of their hashes, so the first ones are a random sample."""


@dataclass(frozen=True)
class Exporter:
    """Its methods raise `WorkError` for a model that cannot be exported."""

    worker: Worker
    store: Store
    registry: Registry
    origin: Origin
    runtime: str

    def weights(self, result: Result) -> calls.Weights:
        return calls.Weights(self.store.root.resolve(), result, self.registry.files)

    def _is_kept(self, result: Result) -> bool:
        is_there = kept_path(self.store, result, self.runtime).is_file()
        return is_there and self.worker.call(calls.IsKept(self.weights(result), self.runtime))

    def _calibration(self, result: Result) -> Calibration:
        split, pack = self.origin.split_of(result), self.origin.dataset.pack
        assert pack
        return Calibration(pack, split.part("train")[:CALIBRATION_IMAGES], split.part("val")[:VALIDATION_IMAGES])

    def write(self, result: Result, path: Path, nms: bool = False) -> None:
        """Write the run's file at a scratch path, and say what quantisation cost on the validation images."""
        calibration = self._calibration(result) if self.runtime == INT8 and not self._is_kept(result) else None
        metadata = self.worker.call(calls.Export(self.weights(result), self.runtime, path.resolve(), calibration, nms))
        if account := metadata.get("quantisation"):
            say(f"{result.run}: {account}")

    def keep(self, result: Result, nms: bool = False) -> Path:
        """The run's file beside its weights in a locked folder, written unless it is there and up to date."""
        path = kept_path(self.store, result, self.runtime, nms)
        if nms or not self._is_kept(result):
            self.store.private.check(path)
            with replacing(path) as scratch:
                self.write(result, scratch, nms)
                self.store.private.claim(path)
        return path
