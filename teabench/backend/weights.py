"""Saving and loading tensors. Only safetensors files are ever read, so nothing is unpickled."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from teabench.errors import TeabenchError
from teabench.files import replacing


def save_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> None:
    plain, seen = {}, set()
    for name, tensor in tensors.items():
        tensor = tensor.detach().cpu().contiguous()
        storage = tensor.untyped_storage().data_ptr()
        plain[name] = tensor.clone() if storage in seen else tensor  # safetensors refuses tied weights
        seen.add(storage)
    with replacing(path) as scratch:
        save_file(plain, scratch, metadata)


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safe_open(path, "pt") as file:
            return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
    except (SafetensorError, FileNotFoundError) as error:
        raise TeabenchError(f"{path} is missing or damaged: {error}") from None


def load_weights(network: nn.Module, path: Path) -> None:
    try:
        network.load_state_dict(load_tensors(path)[0])
    except RuntimeError as error:
        reason = str(error).splitlines()[-1].strip()[:200]
        raise TeabenchError(f"{path} does not fit the model as its plugin now builds it: {reason}") from None
