"""Capturing a function of tensors in a CUDA graph, which replays without Python or kernel launches."""

import gc
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from teabench.errors import describe


@contextmanager
def no_collection() -> Iterator[None]:
    """Hold back Python's garbage collector."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@dataclass
class _Recordings:
    """All that was captured on one stream. It lives for as long as any `Graph` of that stream does.

    Destroying a recording frees its stream's cuBLAS workspace, which the stream's other recordings point into.
    Streams come from a pool of 32, so a new `Stream` may be an old one.
    """

    graphs: list[torch.cuda.CUDAGraph] = field(default_factory=list)


_BY_STREAM: WeakValueDictionary[int, _Recordings] = WeakValueDictionary()


def failure(error: BaseException) -> str:
    """Why a capture failed, in one line. Ending a broken capture raises again, which hides the first error."""
    return describe(error.__context__ or error).partition("\n")[0][:200]


def _warm_up(function: Callable[..., object], inputs: Sequence[Tensor]) -> None:
    with warnings.catch_warnings(action="ignore"):
        for _ in range(2):  # lets cuDNN choose its kernels, which it cannot do during capture
            function(*inputs)
        # A failed capture can leave the CUDA context unusable, so its usual cause is tried for first.
        torch.cuda.set_sync_debug_mode("error")
        try:
            function(*inputs)
        finally:
            torch.cuda.set_sync_debug_mode("default")


class Graph[T]:
    """Call it like the function. Each call overwrites the tensors that the last one returned.

    If the function cannot be captured, this raises, and leaves the current stream as it was.
    """

    def __init__(self, function: Callable[..., T], example: Sequence[Tensor]) -> None:
        self.inputs = [tensor.clone() for tensor in example]
        stream, caller = torch.cuda.Stream(), torch.cuda.current_stream()
        self._recordings = _BY_STREAM.setdefault(stream.cuda_stream, _Recordings())
        stream.wait_stream(caller)
        # torch.cuda.graph switches streams too, but does not switch back when ending the capture fails.
        with torch.cuda.stream(stream):
            try:
                _warm_up(function, self.inputs)
            finally:
                caller.wait_stream(stream)
            self.graph = torch.cuda.CUDAGraph()
            self._recordings.graphs.append(self.graph)
            self.output = self._record(function, stream)

    def _record(self, function: Callable[..., T], stream: torch.cuda.Stream) -> T:
        generator = torch.cuda.default_generators[torch.cuda.current_device()]
        spare = generator.clone_state()
        try:
            # Collecting a dropped graph destroys it, which CUDA forbids during a capture.
            with no_collection(), torch.cuda.graph(self.graph, stream=stream):
                return function(*self.inputs)
        except RuntimeError:
            generator.graphsafe_set_state(spare)  # its own state may still be capturing, and would refuse dropout
            raise

    def __call__(self, *inputs: Tensor) -> T:
        for static, tensor in zip(self.inputs, inputs, strict=True):
            static.copy_(tensor)
        self.graph.replay()
        return self.output
