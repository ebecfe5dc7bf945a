"""timm networks and their weights, from the model hub or from a local folder."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from teabench.errors import TeabenchError
from teabench.interface.model import Setup

if TYPE_CHECKING:
    from teabench.interface.networks import Normalized


def timm_weights(name: str, setup: Setup) -> Path | None:
    """The safetensors file of a timm model, downloaded if need be; None if the setup wants no pretraining."""
    import timm
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        config = timm.models.get_pretrained_cfg(name)
    except RuntimeError:  # the architecture exists, the tag does not
        config = None
    if not timm.is_model(name) or (config is None and "." in name):
        raise TeabenchError(f"timm has no model named '{name}'. `timm.list_pretrained()` lists them.")
    if not setup.pretrained:
        return None
    if config is None or not config.hf_hub_id:
        raise TeabenchError(f"timm publishes no weights for '{name}'. Train it with --no-pretrained.")
    repository, local_name = config.hf_hub_id, config.hf_hub_id.rpartition("/")[2] + ".safetensors"
    if (folder := os.environ.get("TEABENCH_WEIGHTS")) and (Path(folder) / local_name).is_file():
        return Path(folder) / local_name
    cached = try_to_load_from_cache(repository, "model.safetensors")
    try:
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, "model.safetensors"))
    except Exception as error:
        raise TeabenchError(
            f"Cannot download the weights {repository} ({type(error).__name__}). Do one of these:\n"
            "  - set HF_ENDPOINT to a mirror of huggingface.co that you can reach;\n"
            f"  - save https://huggingface.co/{repository}/resolve/main/model.safetensors as {local_name}\n"
            "    in a folder, and set TEABENCH_WEIGHTS to that folder;\n"
            "  - train from random weights with --no-pretrained."
        ) from error


def _is_news(record: logging.LogRecord) -> bool:
    """timm warns of the weights that it did not need, which are those of the head that was dropped on purpose."""
    return not record.getMessage().startswith("Unexpected keys")


def timm_network(name: str, setup: Setup, **options: Any) -> "Normalized":
    """A timm classifier with its own input normalisation. `options` go to `timm.create_model`."""
    import timm

    from teabench.interface.networks import Normalized

    weights = timm_weights(name, setup)
    options = {"num_classes": setup.num_classes, "pretrained": weights is not None} | options
    if weights:
        options["pretrained_cfg_overlay"] = {"file": str(weights), "custom_load": False}
    if getattr(timm.models.get_pretrained_cfg(name), "fixed_input_size", False):
        options["img_size"] = setup.image_size
    logging.getLogger("timm.models._builder").addFilter(_is_news)
    network = timm.create_model(name, **options)
    return Normalized(network, network.pretrained_cfg["mean"], network.pretrained_cfg["std"])
