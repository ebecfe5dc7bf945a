"""Converting a network to ONNX, and running such a file under ONNX Runtime."""

import contextlib
import copy
import io
import json
import logging
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from teabench.backend.devices import to_input
from teabench.errors import TeabenchError
from teabench.inference.predictor import MIN_AGREEMENT, Predictor

INPUT = "images"
TOLERANCE = 1e-3
"""Of ONNX Runtime's outputs from PyTorch's, relative to the largest output."""


def as_metadata(facts: Mapping[str, Any]) -> dict[str, str]:
    """Text stays as it is, and any other value becomes JSON."""
    return {k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in facts.items()}


def _write(form: Predictor, images: Tensor, path: Path, metadata: dict[str, str]) -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            contextlib.redirect_stderr(io.StringIO()),
            torch.no_grad(),
        ):
            program = torch.onnx.export(
                form.network,
                (images[:1].contiguous(),),
                input_names=[INPUT],
                output_names=list(form.task.outputs),
                dynamo=True,
                verbose=False,
            )
    except Exception as error:
        reason = str(error.__cause__ or error).strip().splitlines()[0]
        raise TeabenchError(f"This model cannot be exported to ONNX: {reason}") from error
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, which hold this machine's paths
    program.model.metadata_props.update(metadata)
    program.save(path, external_data=False)


class Session:
    """An ONNX file on the CPU, called as a network's `forward` is. The file itself takes one image at a time."""

    def __init__(self, path: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.force_spinning_stop", "1")  # or idle models slow the timed one
        self._session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        self.was_called = False

    def each(self, images: Tensor) -> list[list[Tensor]]:
        """Each image's outputs."""
        self.was_called = True
        found = (self._session.run(None, {INPUT: image.contiguous().numpy()}) for image in images.split(1))
        return [[*map(torch.from_numpy, outputs)] for outputs in found]

    def __call__(self, images: Tensor) -> Any:
        outputs = [torch.cat(parts) for parts in zip(*self.each(images), strict=True)]
        return outputs if len(outputs) > 1 else outputs[0]


def running(form: Predictor, session: Session) -> Predictor:
    """The predictor with the file in place of its network's `forward`. A detector keeps its own suppression."""
    runner = copy.copy(form.network)
    runner.forward = session
    return Predictor(form.task, runner, form.limits, folded=True)


def to_onnx(form: Predictor, pixels: Tensor, path: Path, facts: Mapping[str, Any]) -> Predictor:
    """Write the network, and return it running under ONNX Runtime once that is shown to match PyTorch."""
    if not form.task.has_static_forward(form.network):
        raise TeabenchError(
            "This model cannot be exported to ONNX: its shapes depend on the image. Classifiers and "
            "subclasses of teabench.DenseDetector can."
        )
    size = form.task.resize.size
    images = to_input(pixels[:, :size, :size])
    _write(form, images, path, as_metadata({**facts, **form.task.usage(form.network, form.limits)}))
    session = Session(path)
    exported = running(form, session)
    exported.agreement = form.agreement_with(exported, pixels)
    if not session.was_called:
        raise TeabenchError("This model cannot be exported to ONNX: its predict() does not call its forward().")
    with torch.no_grad():
        ours, theirs = ([out] if isinstance(out, Tensor) else out for out in (form.network(images), session(images)))
    error = max(float((a - b).abs().max() / a.abs().max().clamp(min=1)) for a, b in zip(ours, theirs, strict=True))
    if not (error <= TOLERANCE and (exported.agreement is None or exported.agreement >= MIN_AGREEMENT)):
        raise TeabenchError(f"The exported model's outputs differ from PyTorch's by {error:.2g}, so it was discarded.")
    return exported
