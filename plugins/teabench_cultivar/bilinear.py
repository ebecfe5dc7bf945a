"""Full bilinear pooling and its classifier (Lin et al., 2015; equation 7 of Zhu et al.)."""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

EPS = 1e-4
"""Far below a typical entry, and large enough that entries near 0 do not swamp the gradient."""
_BLOCK_VALUES = 2**21 + 2**19
"""How many values of the pooled matrices to work on at once, so that they stay in the processor's cache."""


def plain(a: Tensor, b: Tensor, weight: Tensor) -> Tensor:
    """Logits without bias, from two B x C x N streams and a K x (C C) weight."""
    x = a @ b.mT  # B x C x C: outer products, summed over the N positions
    y = x * (x.abs() + EPS).rsqrt()  # sign(x) sqrt|x|, with a finite gradient at 0
    # Row by row, since one float32 sum of over a million squares is off in its third digit in ONNX Runtime.
    norm = torch.linalg.vector_norm(torch.linalg.vector_norm(y, dim=2), dim=1, keepdim=True)
    return F.linear(y.flatten(1), weight) / norm.clamp(min=1e-12)


def _blocks(a: Tensor, b: Tensor) -> Iterator[tuple[slice, slice, Tensor, Tensor]]:
    """For a few rows of the matrices at a time: those rows, their columns of the weight, y and 1 / sqrt|x|."""
    batch, channels, _ = a.shape
    step = max(8, _BLOCK_VALUES // (batch * channels) // 8 * 8)
    columns = b.mT.contiguous()
    for start in range(0, channels, step):
        x = torch.bmm(a[:, start : start + step], columns).flatten(1)
        slope = x.abs().add_(EPS).rsqrt_()
        yield (
            slice(start, start + step),
            slice(start * channels, (start + step) * channels),
            x.mul_(slope),
            slope,
        )


class Blockwise(torch.autograd.Function):
    """The same as `plain`, never holding a whole matrix: the backward pass computes each block again.

    A block has the streams' type, which may be bfloat16. Sums over blocks have the weight's.
    """

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, weight: Tensor) -> Tensor:
        a, b, cast = a.contiguous(), b.contiguous(), weight.to(a.dtype)
        logits, squares = weight.new_zeros(len(a), len(weight)), weight.new_zeros(len(a), 1)
        for _, part, y, _ in _blocks(a, b):
            logits += (cast[:, part] @ y.T).T
            squares += torch.linalg.vector_norm(y, dim=1, keepdim=True).to(weight.dtype).square()
        norm = squares.sqrt().clamp(min=1e-12)
        logits /= norm
        ctx.save_for_backward(a, b, cast, logits, norm)
        return logits

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        a, b, weight, logits, norm = ctx.saved_tensors
        grad_a, grad_b, grad_weight = (
            torch.empty_like(a),
            grad.new_zeros(b.shape),
            grad.new_empty(weight.shape),
        )
        direct = (grad / norm).to(a.dtype)
        through_norm = ((grad * logits).sum(1, keepdim=True) / norm**2).to(a.dtype)
        for rows, part, y, slope in _blocks(a, b):
            grad_weight[:, part] = direct.T @ y
            # Twice the derivative of y; the halving is done once, at the end.
            slope.addcmul_(slope.square(), slope, value=EPS)
            grad_x = (direct @ weight[:, part]).addcmul_(y, through_norm, value=-1).mul_(slope)
            grad_x = grad_x.view(len(a), -1, a.shape[1])
            grad_a[:, rows] = torch.bmm(grad_x, b)
            grad_b += torch.bmm(grad_x.mT, a[:, rows])
        # Laid out channels-last, as the streams are, so that their backward pass stays on its fast path.
        return (grad_a / 2).mT.contiguous().mT, (grad_b / 2).mT.contiguous().mT, grad_weight


class BilinearHead(nn.Module):
    def __init__(self, channels: int, num_classes: int) -> None:
        super().__init__()
        self.classifier = nn.Linear(channels**2, num_classes)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:  # each B x C x H x W
        a, b, weight = first.flatten(2), second.flatten(2), self.classifier.weight
        with torch.autocast("cuda" if a.is_cuda else "cpu", enabled=False):
            if a.device.type == "cpu" and not torch.compiler.is_exporting():
                return Blockwise.apply(a, b, weight) + self.classifier.bias
            return plain(a.float(), b.float(), weight) + self.classifier.bias  # the norm overflows float16
