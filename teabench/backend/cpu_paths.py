"""Faster routes to the same gradients on the CPU, applied to any network without changing it.

PyTorch has fast depthwise gradients only for kernels up to 3 wide and, in bfloat16, for stride 1;
other cases are up to twenty times slower. The gradients of a spatial mean and of a concatenation
come back in memory layouts that push the next operation off its vectorised path. Fused attention in
bfloat16 is slower than its two plain matrix products.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

_STRIP = 3
_ATTENTION_OPTIONS = ("dropout_p", "is_causal", "scale", "enable_gqa")
_MOST_TOKENS = 600
"""With more, the attention matrices that the fused kernel never stores would take too much memory."""


def _gradient(of: int, grad: Tensor, x: Tensor, weight: Tensor, stride: Any, padding: Any) -> Tensor:
    """A depthwise convolution's gradient for its input (`of` = 0) or its weight (1)."""
    wanted = [of == 0, of == 1, False]
    return torch.ops.aten.convolution_backward(
        grad, x, weight, None, stride, padding, [1, 1], False, [0, 0], len(weight), wanted
    )[of]


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, stride: tuple[int, int], padding: tuple[int, int]) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.stride, ctx.padding = stride, padding
        return F.conv2d(x, weight, None, stride, padding, 1, len(weight))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None, None]:
        x, weight = ctx.saved_tensors
        (step_y, step_x), (pad_y, pad_x) = ctx.stride, ctx.padding
        channels, _, height, width = weight.shape
        grad = grad.contiguous(memory_format=torch.channels_last)
        grad_x = grad_weight = None

        if ctx.needs_input_grad[0] and x.dtype == torch.bfloat16 and ctx.stride != (1, 1):
            # A strided convolution is a dense one whose skipped outputs have zero gradient.
            rows, columns = x.shape[2] + 2 * pad_y - height + 1, x.shape[3] + 2 * pad_x - width + 1
            dense = grad.new_zeros(len(x), rows, columns, channels).permute(0, 3, 1, 2)
            dense[:, :, ::step_y, ::step_x] = grad
            grad_x = _gradient(0, dense, x, weight, (1, 1), ctx.padding)
        elif ctx.needs_input_grad[0]:
            grad_x = _gradient(0, grad, x, weight, ctx.stride, ctx.padding)

        if ctx.needs_input_grad[1] and width > _STRIP:
            # Each strip of the kernel is a narrow kernel that sees the input shifted sideways.
            grad_weight, narrow = torch.empty_like(weight), weight.new_empty(channels, 1, height, _STRIP)
            for left in [*range(0, width - _STRIP, _STRIP), width - _STRIP]:
                shifted = F.pad(x, (pad_x - left, pad_x - (width - _STRIP - left), pad_y, pad_y))
                grad_weight[..., left : left + _STRIP] = _gradient(1, grad, shifted, narrow, ctx.stride, (0, 0))
        elif ctx.needs_input_grad[1]:
            grad_weight = _gradient(1, grad, x, weight, ctx.stride, ctx.padding)
        return grad_x, grad_weight, None, None


def _conv2d(*args: Any, **named: Any) -> Tensor:
    if len(args) == 7 and args[0].ndim == 4:  # as nn.Conv2d calls it
        x, weight, bias, stride, padding, dilation, groups = args
        depthwise = 1 < groups == len(weight) == x.shape[1] and dilation == (1, 1)
        plain = isinstance(padding, tuple) and isinstance(stride, tuple)
        if depthwise and plain and (weight.shape[3] > _STRIP or stride != (1, 1)):
            dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype
            output = _Depthwise.apply(x.to(dtype), weight.to(dtype), stride, padding)
            return output if bias is None else output + bias.to(dtype).view(-1, 1, 1)
    return torch.conv2d(*args, **named)


def _mean(x: Tensor, *args: Any, **named: Any) -> Tensor:
    if x.ndim == 4 and args in (((2, 3),), ((-2, -1),)):
        return x.sum(*args, **named) / (x.shape[2] * x.shape[3])
    return x.mean(*args, **named)


class _DenseGradient(torch.autograd.Function):
    """The identity, whose gradient is laid out in memory as its input is."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.layout = torch.contiguous_format if x.is_contiguous() else torch.channels_last
        return x.view_as(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad.contiguous(memory_format=ctx.layout)


def _join(function: Callable[..., Tensor], tensors: Sequence[Tensor], *args: Any, **named: Any) -> Tensor:
    return function(
        [_DenseGradient.apply(x) if x.ndim == 4 and x.requires_grad else x for x in tensors], *args, **named
    )


def _attention(query: Tensor, key: Tensor, value: Tensor, *args: Any, **named: Any) -> Tensor:
    is_plain = not args and named.get("attn_mask") is None and not any(named.get(name) for name in _ATTENTION_OPTIONS)
    if is_plain and query.dtype == key.dtype == value.dtype == torch.bfloat16 and key.shape[-2] <= _MOST_TOKENS:
        return (query * query.shape[-1] ** -0.5 @ key.mT).softmax(-1) @ value
    return F.scaled_dot_product_attention(query, key, value, *args, **named)


_ROUTES: dict[Callable[..., Any], Callable[..., Any]] = {
    torch.conv2d: _conv2d,
    Tensor.mean: _mean,
    F.scaled_dot_product_attention: _attention,
    torch.cat: partial(_join, torch.cat),
    torch.stack: partial(_join, torch.stack),
}


class CpuPaths(TorchFunctionMode):
    """Enter around a forward pass on the CPU."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _ROUTES.get(func, func)(*args, **(kwargs or {}))
