"""Choosing the device, and the precision that is fastest on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

import torch

from teabench.backend import nvidia
from teabench.errors import TeabenchError

Precision = Literal["fp32", "bf16", "fp16"]
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class Survey(NamedTuple):
    devices: list[str]
    problems: list[str]
    """Why a GPU of this machine is not among them, with the cure."""


def survey(wanted: str = "auto") -> Survey:
    """The devices that `--device` means. `auto` and `cuda` are every GPU that works; a list is separated by commas.

    Without a GPU, `auto` is MPS or else the CPU. Raises `TeabenchError` if a named device is absent or does not work.
    Only the GPUs that are asked for are touched, since that takes some of their memory.
    """
    names = [name.strip() for name in wanted.split(",")]
    every_gpu = wanted in ("auto", "cuda")
    listed = [f"cuda:{number}" for number in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]
    faults = {name: nvidia.why_unusable(name) for name in listed if every_gpu or name in names}
    problems = [fault for fault in faults.values() if fault]
    if not listed and (every_gpu or "cuda" in wanted) and (unseen := nvidia.why_unseen()):
        problems.append(unseen)
    gpus = [name for name in listed if not faults.get(name)]
    present = [*gpus, *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]
    if wanted == "auto" or (wanted == "cuda" and gpus):
        return Survey(gpus or present[:1], problems)
    if missing := [name for name in names if name not in present]:
        absent = f"The device '{missing[0]}' is not available. This machine has {', '.join(present)}."
        raise TeabenchError(" ".join([absent, *problems]))
    return Survey(names, problems)


def find_devices(wanted: str = "auto") -> list[str]:
    """The devices of `survey`."""
    return survey(wanted).devices


def select(name: str, search_kernels: bool = False) -> torch.device:
    """Make this the device of the process. With `search_kernels`, all its work is as under `kernel_search`."""
    device = torch.device(name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.allow_tf32 = False  # or "fp32" convolutions would round their inputs to 10 bits
        torch.backends.cudnn.benchmark = search_kernels
    return device


@contextmanager
def kernel_search() -> Iterator[None]:
    """Let cuDNN race its kernels for each new shape of convolution. That pays only where a shape repeats often."""
    before = torch.backends.cudnn.benchmark
    torch.backends.cudnn.benchmark = True
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = before


def synchronize(device: torch.device) -> None:
    if device.type in ("cuda", "mps"):
        getattr(torch, device.type).synchronize()


def fast_precision(device: torch.device) -> Precision:
    """The lowest precision that the hardware computes natively.

    This is a rule and not a race between the candidates, because a race can end differently
    from one run to the next and a seed would then not reproduce.
    """
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return "bf16" if major >= 8 else "fp16" if nvidia.has_tensor_cores(device) else "fp32"
    if device.type == "cpu" and torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported():
        return "bf16"
    return "fp32"


def layout(device: torch.device) -> torch.memory_format:
    """Channels-last, except on MPS, whose backward pass does not support it throughout."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def autocast(device: torch.device, precision: Precision) -> torch.autocast:
    if precision == "fp32":
        return torch.autocast("cpu", enabled=False)
    # The cache of cast weights would not survive capture in a CUDA graph.
    return torch.autocast(device.type, DTYPES[precision], cache_enabled=False)


def to_input(pixels: torch.Tensor) -> torch.Tensor:
    """N x H x W x 3 bytes as N x 3 x H x W floats from 0 to 1."""
    return pixels.permute(0, 3, 1, 2).float().div_(255).contiguous(memory_format=layout(pixels.device))
