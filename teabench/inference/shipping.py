"""The ONNX file that a user ships. `export`, `evaluate` and `time` all get theirs from here."""

import shutil
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import onnx
import torch
from google.protobuf.message import DecodeError

import teabench
from teabench.backend.devices import to_input
from teabench.backend.feed import Feed
from teabench.extensions.registry import Registry
from teabench.files import digest
from teabench.inference import int8, trained
from teabench.inference.onnx import Session, running, to_onnx
from teabench.inference.predictor import Predictor
from teabench.inference.runtimes import ONNX, Calibration, kept_path
from teabench.interface.networks import Limits
from teabench.results.result import Result
from teabench.results.store import Store
from teabench.tasks.task import Scored

_CPU = torch.device("cpu")
_VERIFIED_IMAGES = 4


def _metadata(model: onnx.ModelProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in model.metadata_props}


def _append(path: Path, tail: onnx.ModelProto) -> None:
    """Feed the file's outputs to `tail`, whose outputs take their place and whose metadata is added."""
    model = onnx.load(path)
    joints = {ours.name: theirs.name for ours, theirs in zip(model.graph.output, tail.graph.input, strict=True)}
    for node in model.graph.node:
        node.input[:] = [joints.get(name, name) for name in node.input]
        node.output[:] = [joints.get(name, name) for name in node.output]
    for shape in model.graph.value_info:
        shape.name = joints.get(shape.name, shape.name)
    del model.graph.output[:]
    model.graph.node.extend(tail.graph.node)
    model.graph.output.extend(tail.graph.output)
    onnx.helper.set_model_props(model, _metadata(model) | _metadata(tail))
    onnx.save(model, path)


@dataclass
class Shipper:
    """Writes one run's files. One that lies beside the weights is used again while it `is_kept`."""

    store: Store
    result: Result
    registry: Registry

    @cached_property
    def _predictor(self) -> Predictor:
        return trained.load(self.store, self.result, self.registry, _CPU)

    @cached_property
    def _stamp(self) -> str:
        code = self.registry.code_of(trained.model_of(self.result, self.registry))
        return digest([teabench.__version__, self.result.key, code])

    def is_kept(self, runtime: str) -> bool:
        """Whether the file beside the weights was made from them, by this release and the model's present code."""
        path = kept_path(self.store, self.result, runtime)
        try:
            return path.is_file() and _metadata(onnx.load(path)).get("stamp") == self._stamp
        except DecodeError:
            return False

    def _facts(self) -> dict[str, Any]:
        return {
            "model": self.result.model,
            "task": self.result.outcomes.task,
            "classes": self.result.outcomes.classes,
            "image_size": self.result.protocol.image_size,
            "preprocessing": f"Turn upright by EXIF; convert to RGB; {self._predictor.task.resize} (bilinear, "
            "antialiased); divide by 255; pass as float32 1 x 3 x H x W. Any further normalisation is inside the "
            "model.",
            "stamp": self._stamp,
        }

    def _validate(self, path: Path, val: Feed) -> float:
        predictor = running(self._predictor, Session(path)).from_score(Limits().min_score)
        predictions = predictor.all_of(val, self.result.protocol.batch_size)
        return self.result.task.validation(Scored(val.records, predictions, self.result.outcomes.classes)).score

    def _write_int8(self, path: Path, calibration: Calibration) -> None:
        """Try the schemes in turn until one loses nothing on the validation images, and keep the best."""
        train, val = (Feed(calibration.pack, records, _CPU) for records in (calibration.train, calibration.val))
        with tempfile.TemporaryDirectory() as folder:
            source, prepared = Path(folder, "source.onnx"), Path(folder, "prepared.onnx")
            self.write(source, ONNX)
            int8.prepare(source, prepared)
            unquantised, scores = self._validate(source, val), {}
            files = {scheme: Path(folder, f"{number}.onnx") for number, scheme in enumerate(int8.SCHEMES)}
            for scheme, file in files.items():
                images = (to_input(train.at([place])).contiguous().numpy() for place in range(len(train.records)))
                int8.quantise(prepared, file, images, scheme)
                scores[scheme] = self._validate(file, val)
                if scores[scheme] >= unquantised:
                    break
            best = max(scores, key=scores.__getitem__)
            model = onnx.load(files[best])
            metadata = _metadata(onnx.load(source))
        headline = self.result.task.headline
        account = (
            f"INT8 with {best}, calibrated on {len(train.records)} training images. {headline.heading} on "
            f"{len(val.records)} validation images is {headline.shown(scores[best], 1)}, and "
            f"{headline.shown(unquantised, 1)} without quantisation."
        )
        onnx.helper.set_model_props(model, metadata | {"quantisation": account})
        onnx.save(model, path)

    def write(self, path: Path, runtime: str, calibration: Calibration | None = None, nms: bool = False) -> None:
        """INT8 needs a `calibration`, unless it `is_kept`. Raises `TeabenchError` if the model cannot be exported."""
        predictor = self._predictor
        tail = predictor.task.suppression(predictor.network, predictor.limits) if nms else None
        if self.is_kept(runtime):
            shutil.copyfile(kept_path(self.store, self.result, runtime), path)
        elif runtime == ONNX:
            to_onnx(predictor, trained.samples(self.store, self.result, _CPU)[:_VERIFIED_IMAGES], path, self._facts())
        else:
            assert calibration
            self._write_int8(path, calibration)
        if tail:
            _append(path, tail)


def metadata_of(path: Path) -> dict[str, str]:
    """What an exported file says about itself."""
    return _metadata(onnx.load(path))
