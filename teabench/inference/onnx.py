"""Converting a network to ONNX, and running the result under ONNX Runtime."""

import contextlib
import copy
import io
import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from teabench.backend.devices import to_input
from teabench.errors import TeabenchError
from teabench.inference.predictor import MIN_AGREEMENT, Predictor

TOLERANCE = 1e-3
"""Of ONNX Runtime's outputs from PyTorch's, relative to the largest output."""


def require_onnx() -> None:
    if not all(find_spec(package) for package in ("onnx", "onnxruntime", "onnxscript")):
        raise TeabenchError('ONNX support is not installed. In a clone of teabench, run: pip install ".[onnx]"')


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
                input_names=["images"],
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


def to_onnx(form: Predictor, pixels: Tensor, path: Path, facts: dict[str, Any]) -> Predictor:
    """Write the network, and return it running under ONNX Runtime once that is shown to match PyTorch."""
    import onnxruntime

    if not form.task.has_static_forward(form.network):
        raise TeabenchError(
            "This model cannot be exported to ONNX: its shapes depend on the image. Classifiers and "
            "subclasses of teabench.DenseDetector can."
        )
    images = to_input(pixels)
    facts = facts | form.task.usage(form.network, form.limits)
    _write(
        form,
        images,
        path,
        {k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in facts.items()},
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or idle models slow the timed one
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])

    def forward(images: Tensor) -> Any:
        each = [session.run(None, {"images": image.contiguous().numpy()}) for image in images.split(1)]
        outputs = [torch.cat([*map(torch.from_numpy, parts)]) for parts in zip(*each, strict=True)]
        return outputs if len(outputs) > 1 else outputs[0]

    runner = copy.copy(form.network)  # keeps a detector's own suppression
    runner.forward = forward
    exported = Predictor(form.task, runner, form.limits, folded=True)
    with torch.no_grad():
        ours, theirs = ([out] if isinstance(out, Tensor) else out for out in (form.network(images), forward(images)))
    error = max(float((a - b).abs().max() / a.abs().max().clamp(min=1)) for a, b in zip(ours, theirs, strict=True))
    exported.agreement = form.agreement_with(exported, pixels)
    if not (error <= TOLERANCE and (exported.agreement is None or exported.agreement >= MIN_AGREEMENT)):
        raise TeabenchError(f"The exported model's outputs differ from PyTorch's by {error:.2g}, so it was discarded.")
    return exported
