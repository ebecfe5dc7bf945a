"""Capturing a function of tensors in a CUDA graph, which replays without Python or kernel launches."""

import warnings
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import torch
from torch import Tensor

T = TypeVar("T")


class Graph(Generic[T]):
    """Call it like the function. Each call overwrites the tensors that the last one returned."""

    def __init__(self, function: Callable[..., T], example: Sequence[Tensor]) -> None:
        self.inputs = [tensor.clone() for tensor in example]
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(stream), warnings.catch_warnings(action="ignore"):
                for _ in range(2):  # lets cuDNN choose its kernels, which it cannot do during capture
                    function(*self.inputs)
                # A failed capture can leave the CUDA context unusable, so its usual cause is tried for first.
                torch.cuda.set_sync_debug_mode("error")
                function(*self.inputs)
        finally:
            torch.cuda.set_sync_debug_mode("default")
            torch.cuda.current_stream().wait_stream(stream)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=stream):
            self.output = function(*self.inputs)

    def __call__(self, *inputs: Tensor) -> T:
        for static, tensor in zip(self.inputs, inputs, strict=True):
            static.copy_(tensor)
        self.graph.replay()
        return self.output
