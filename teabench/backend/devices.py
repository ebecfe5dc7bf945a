"""Choosing the device, and the precision that is fastest on it."""

from typing import Literal

import torch

from teabench.errors import TeabenchError

Precision = Literal["fp32", "bf16", "fp16"]
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def find_devices(wanted: str = "auto") -> list[str]:
    """The devices that `--device` means. `auto` and `cuda` are every GPU; a list is separated by commas."""
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]
    present = [*gpus, *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]
    if wanted == "auto" or (wanted == "cuda" and gpus):
        return gpus or present[:1]
    names = [name.strip() for name in wanted.split(",")]
    if missing := [name for name in names if name not in present]:
        raise TeabenchError(f"The device '{missing[0]}' is not available. This machine has {', '.join(present)}.")
    return names


def select(name: str) -> torch.device:
    device = torch.device(name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    return device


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
        return "bf16" if major >= 8 else "fp16" if major == 7 else "fp32"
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
