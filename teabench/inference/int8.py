"""Static INT8 quantisation of an ONNX file by ONNX Runtime: QDQ, with a scale for each channel of the weights."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnxruntime import quantization

from teabench.inference.onnx import INPUT

_LAYERS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_FUSED = ("Relu", "Clip")
_FIRST_LAYERS = 2


class Scheme(NamedTuple):
    weight_bits: int
    """Processors without dot-product instructions can overflow on 8-bit weights, and cannot on 7-bit ones."""
    float_start: bool = False
    """Whether the first layers stay in floating point. In an EfficientNet, rounding them causes most of the loss."""
    layers_only: bool = False
    """Whether what lies between the layers with weights, such as a sigmoid, stays in floating point."""

    def __str__(self) -> str:
        places = ["in the first layers"] * self.float_start + ["between layers"] * self.layers_only
        return f"{self.weight_bits}-bit weights" + (f", floating point {' and '.join(places)}" if places else "")


SCHEMES = (
    Scheme(7),
    Scheme(7, float_start=True),
    Scheme(8, float_start=True),
    Scheme(7, float_start=True, layers_only=True),
)
"""In order of preference."""


class _Images(quantization.CalibrationDataReader):
    def __init__(self, images: Iterable[np.ndarray]) -> None:
        self._feeds: Iterator[dict[str, np.ndarray]] = ({INPUT: image} for image in images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def _with_weights(graph: onnx.GraphProto) -> set[str]:
    weights = {tensor.name for tensor in graph.initializer}
    return {node.name for node in graph.node if node.op_type in _LAYERS and not weights.isdisjoint(node.input)}


def _start(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The nodes up to the first layers with weights, on every branch. They are never over half of the depth."""
    layers, depths = _with_weights(graph), dict[str, int]()
    for node in graph.node:
        depth = max((depths.get(name, 0) for name in node.input), default=0) + (node.name in layers)
        depths |= dict.fromkeys(node.output, depth)
    most = min(_FIRST_LAYERS, max(depths.values()) // 2)
    return [node for node in graph.node if depths[node.output[0]] <= most]


def _ends(graph: onnx.GraphProto) -> tuple[list[onnx.NodeProto], list[onnx.NodeProto]]:
    """The last layers with weights, and the nodes that lead to no such layer, such as the decoding of boxes."""
    layers = _with_weights(graph)
    leads_to_layer: set[str] = set()
    last, after = [], []
    for node in reversed(graph.node):
        if leads_to_layer.isdisjoint(node.output):
            if node.name not in layers:
                after.append(node)
                continue
            last.append(node)
        leads_to_layer.update(node.input)
    return last, after


def _unround(graph: onnx.GraphProto, layers: set[str]) -> None:
    """Remove the rounding to 8 bits, a QuantizeLinear and its DequantizeLinear, from these layers' outputs."""
    first_reader = {node.input[0]: node for node in reversed(graph.node) if node.input}
    for layer in [node for node in graph.node if node.name in layers]:
        rounding = first_reader.get(layer.output[0])
        if rounding and rounding.op_type == "QuantizeLinear":
            restoring = first_reader[rounding.output[0]]
            layer.output[0] = restoring.output[0]
            graph.node.remove(rounding)
            graph.node.remove(restoring)
    used = {name for node in graph.node for name in node.input}
    for tensor in [tensor for tensor in graph.initializer if tensor.name not in used]:
        graph.initializer.remove(tensor)


def prepare(source: Path, target: Path) -> None:
    """Fold what is constant, and each batch norm, as quantisation needs."""
    quantization.quant_pre_process(str(source), str(target), skip_symbolic_shape=True)


@contextmanager
def _without_warnings() -> Iterator[None]:
    """The quantiser warns on the root logger of each layer that it passes over. Validation shows what is lost."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


@_without_warnings()
def quantise(prepared: Path, target: Path, images: Iterable[np.ndarray], scheme: Scheme) -> None:
    """Write a `prepare`d file with integer weights and activations.

    A range is the mean of those that the `images` give: the widest would spend the 256 levels on one odd image.
    What the last layers give, and all that follows, stays in floating point: 256 levels cannot hold both a box's
    pixels and a score, and they would make many scores equal.
    """
    graph = onnx.load(prepared).graph
    last, after = _ends(graph)
    quantization.quantize_static(
        prepared,
        target,
        _Images(images),
        quant_format=quantization.QuantFormat.QDQ,
        op_types_to_quantize=[*_LAYERS, *_FUSED] if scheme.layers_only else None,
        per_channel=True,
        reduce_range=scheme.weight_bits == 7,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        nodes_to_exclude=[node.name for node in after + (_start(graph) if scheme.float_start else [])],
        extra_options={"CalibMovingAverage": True},
    )
    model = onnx.load(target)
    _unround(model.graph, {node.name for node in last})
    onnx.save(model, target)
