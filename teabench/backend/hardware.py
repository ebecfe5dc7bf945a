"""Naming the hardware and software behind a measurement, without naming the machine or its user."""

import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import torch

from teabench import __version__
from teabench.display.table import plural


def _processor() -> str:
    if sys.platform == "darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    if sys.platform == "linux":
        match = re.search(r"model name\s*:(.+)", Path("/proc/cpuinfo").read_text())
        return " ".join(match[1].split()) if match else platform.machine()
    return platform.processor()


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    threads = torch.get_num_threads()
    return f"{_processor()} GPU" if device.type == "mps" else f"{_processor()}, {plural(threads, 'thread')}"


def versions() -> dict[str, str]:
    return {"teabench": __version__, "python": platform.python_version()} | {p: version(p) for p in ("torch", "timm")}
