"""A network in the form that one would deploy, reached by the same steps for every model."""

import copy
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from teabench.backend import devices
from teabench.backend.graphs import Graph, failure
from teabench.errors import is_out_of_memory
from teabench.inference.predictor import MIN_AGREEMENT, Predictor


def _trace(form: Predictor, pixels: Tensor) -> list[tuple[nn.Module, Any, Any]]:
    """Each call of a layer with weights during one prediction: the layer, its input and its output."""
    calls = []
    layers = [m for m in form.network.modules() if isinstance(m, nn.Conv2d | nn.Linear | nn.BatchNorm2d)]
    hooks = [m.register_forward_hook(lambda m, x, y: calls.append((m, x[0] if x else None, y))) for m in layers]
    try:
        form(pixels)
    finally:
        for hook in hooks:
            hook.remove()
    return calls


def _fold(form: Predictor, pixels: Tensor) -> bool:
    """Merge each batch norm into the convolution whose output it reads."""
    calls = _trace(form, pixels)
    uses = Counter(layer for layer, _, _ in calls)
    # Subclasses that standardise their weights would undo the merge.
    convolutions = {id(y): c for c, _, y in calls if isinstance(c, nn.Conv2d) and "Std" not in type(c).__name__}
    remains = {}
    for norm, x, _ in calls:
        conv = convolutions.get(id(x))
        if not (isinstance(norm, nn.BatchNorm2d) and conv and uses[norm] == uses[conv] == 1):
            continue
        if norm.running_mean is not None and norm.running_var is not None:
            conv.weight, conv.bias = fuse_conv_bn_weights(
                conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
            )
            remains[norm] = getattr(norm, "act", nn.Identity())  # timm's norms hold their activation
    for parent in list(form.network.modules()):
        for name, child in parent.named_children():
            if child in remains:
                setattr(parent, name, remains[child])
    return bool(remains)


def _cast(form: Predictor, pixels: Tensor) -> None:
    """Store in low precision the weights that autocast would otherwise convert for every image."""
    dtype = devices.DTYPES[form.precision]
    for layer, _, output in _trace(form, pixels):
        if not isinstance(layer, nn.BatchNorm2d) and isinstance(output, Tensor) and output.dtype == dtype:
            layer.to(dtype)


def _graphed(forward: Callable[[Tensor], Any]) -> Callable[[Tensor], Any]:
    graphs: dict[torch.Size, Graph[Any]] = {}

    def replay(images: Tensor) -> Any:
        if images.shape not in graphs:
            graphs[images.shape] = Graph(forward, [images])
        return graphs[images.shape](images)

    return replay


def _attempt(scored: Predictor, pixels: Tensor, precision: devices.Precision, fold: bool, graph: bool) -> Predictor:
    form = Predictor(scored.task, copy.deepcopy(scored.network), scored.limits)
    form.folded = fold and _fold(form, pixels[:1])
    form.precision = precision
    _cast(form, pixels[:1])
    if graph:
        form.network.forward, form.cuda_graph = _graphed(form.network.forward), True
    return form


def deployable_forms(
    scored: Predictor, pixels: Tensor, on_no_graph: Callable[[str], object] = lambda reason: None
) -> Iterator[Predictor]:
    """For each precision, the most optimised form that still gives the scored predictions.

    `on_no_graph` is told why, when a capture fails. Running out of memory raises: a slower form would put the
    memory that other models hold down to this one.
    """
    can_graph = pixels.is_cuda and scored.task.has_static_forward(scored.network)
    steps = [(fold, graph) for graph in ([True, False] if can_graph else [False]) for fold in (True, False)]
    precisions: list[devices.Precision] = [devices.fast_precision(pixels.device), "fp32"]
    if pixels.is_cuda and precisions[0] == "bf16":
        precisions[0] = "fp16"  # as fast on a GPU, with three more bits
    for precision in dict.fromkeys(precisions):
        for fold, graph in steps:
            try:
                form = _attempt(scored, pixels, precision, fold, graph)
                form.agreement = scored.agreement_with(form, pixels)
                form(pixels[:1])
            except Exception as error:  # any step may be impossible for a stranger's network; the next tries less
                if is_out_of_memory(error):
                    raise
                if graph and not fold:
                    on_no_graph(f"in {precision}: {failure(error)}")
                continue
            if (form.agreement or 0) >= MIN_AGREEMENT:
                yield form
                break
        else:
            if precision == "fp32":
                yield scored
