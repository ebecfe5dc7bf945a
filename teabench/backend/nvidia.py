"""Whether torch can use this machine's NVIDIA cards, and the cure if it cannot."""

import os
import re
import subprocess
import warnings

import torch

INSTALL_PAGE = "https://pytorch.org/get-started/locally/"
_TURING_WITH_TENSOR_CORES = re.compile(r"RTX|\bT4G?\b")


def has_tensor_cores(device: torch.device) -> bool:
    """The capability does not tell: GTX 16xx and Quadro T400 to T2000 are 7.5 like a T4, and give NaN in float16."""
    capability = torch.cuda.get_device_capability(device)
    if capability == (7, 5):
        return bool(_TURING_WITH_TENSOR_CORES.search(torch.cuda.get_device_name(device)))
    return capability >= (7, 0)


def installed_cards() -> list[str]:
    """Each card with its driver's version, as the driver lists them whatever torch can see."""
    command = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        listed = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=20, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    cards = [line.rpartition(", ") for line in listed.stdout.splitlines()]
    return [f"{name} (driver {driver})" for name, _, driver in cards if name]


def why_unseen() -> str | None:
    """Why torch sees no GPU although one is installed. None if there is none, or the user has hidden them all."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not (cards := installed_cards()):
        return None
    if torch.version.cuda is None:
        return (
            f"{cards[0]} cannot be used, because torch {torch.__version__} was built without CUDA. "
            f"Uninstall torch and torchvision, and install their CUDA builds: {INSTALL_PAGE}"
        )
    return (
        f"{cards[0]} cannot be used by torch {torch.__version__}, which was built for CUDA {torch.version.cuda}. "
        f"Update the NVIDIA driver, or install torch and torchvision for an older CUDA: {INSTALL_PAGE}"
    )


def _run_a_kernel(name: str) -> None:
    torch.ones(1, device=name).add_(1).item()


def why_unusable(name: str) -> str | None:
    """Why a GPU that torch lists cannot compute, found by trying it. None if it can."""
    try:
        with warnings.catch_warnings(action="ignore"):  # torch's own account of the same fault
            _run_a_kernel(name)
    except RuntimeError as error:
        if "no kernel image" in str(error):
            major, minor = torch.cuda.get_device_capability(name)
            return (
                f"{name} ({torch.cuda.get_device_name(name)}) cannot be used, because torch {torch.__version__} has "
                f"no kernels for its compute capability, {major}.{minor}. Install torch and torchvision for a CUDA "
                f"version that supports the card (12.6 for older cards): {INSTALL_PAGE}"
            )
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        return f"{name} cannot be used. {reason}. Close other programs that hold it, or update its driver."
    return None
