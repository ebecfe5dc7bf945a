"""A model's config, input normalisation and weights. No code from the hub is run, and nothing is unpickled."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError, HFValidationError
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from transformers import AutoConfig, AutoModelForObjectDetection
from transformers.utils import CONFIG_NAME, IMAGE_PROCESSOR_NAME, SAFE_WEIGHTS_NAME, logging

from teabench import TeabenchError

KINDS = ("detr", "rt_detr", "rt_detr_v2", "d_fine")
_CLASS_LAYERS = ("class_embed", "class_labels_classifier", "enc_score_head")


def _file(repository: str, name: str) -> Path:
    cached = try_to_load_from_cache(repository, name)
    return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name))


def downloaded(repository: str, weights: bool) -> Path:
    """The repository's folder in the hub's cache. The hub is asked only for what that lacks."""
    try:
        if not weights:
            return _file(repository, CONFIG_NAME).parent
        folder = _file(repository, SAFE_WEIGHTS_NAME).parent
        if not (folder / CONFIG_NAME).exists():
            hf_hub_download(repository, CONFIG_NAME, revision=folder.name)
        if not (folder / IMAGE_PROCESSOR_NAME).exists():
            with suppress(EntryNotFoundError):
                hf_hub_download(repository, IMAGE_PROCESSOR_NAME, revision=folder.name)
        return folder
    except HFValidationError:
        raise TeabenchError(f"'{repository}' is neither a folder nor the name of a repository.") from None
    except Exception as error:
        raise TeabenchError(
            f"'{repository}' is not a folder, and its {CONFIG_NAME} and {SAFE_WEIGHTS_NAME} cannot be downloaded "
            f"({type(error).__name__}). Check the name, or do one of these:\n"
            "  - set HF_ENDPOINT to a mirror of huggingface.co that you can reach;\n"
            "  - save the repository's files in a folder, and give hf/<folder>."
        ) from error


def _json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise TeabenchError(f"{path} is missing or damaged ({type(error).__name__}).") from None


def config_of(folder: Path, classes: int) -> Any:
    """The folder's config, for these classes and for images of any size."""
    if (kind := _json(folder / CONFIG_NAME).get("model_type")) not in KINDS:
        raise TeabenchError(f"The model is of the type '{kind}'. hf/ takes {', '.join(KINDS)}.")
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    config.id2label = {number: str(number) for number in range(classes)}
    config.label2id = {label: number for number, label in config.id2label.items()}
    config.anchor_image_size = config.eval_size = None
    return config


def normalisation(folder: Path, kind: str) -> tuple[Any, Any]:
    """The mean and the standard deviation that the folder's image processor, or else its kind's, applies."""
    stated = _json(folder / IMAGE_PROCESSOR_NAME) if (folder / IMAGE_PROCESSOR_NAME).exists() else {}
    if not stated.get("do_normalize", kind == "detr"):
        return (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)
    return stated.get("image_mean", IMAGENET_DEFAULT_MEAN), stated.get("image_std", IMAGENET_DEFAULT_STD)


def network_of(folder: Path, config: Any, pretrained: bool) -> Any:
    """With the folder's weights, if `pretrained`, but for class layers of another size."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    network = AutoModelForObjectDetection.from_config(config, trust_remote_code=False, dtype="float32")
    if not pretrained:
        return network
    try:
        trained, report = AutoModelForObjectDetection.from_pretrained(
            folder,
            config=config,
            use_safetensors=True,
            trust_remote_code=False,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    except Exception as error:
        raise TeabenchError(f"Cannot read weights from {folder}; only safetensors files are read. {error}") from error
    unfilled = {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}
    of_classes = {name for name in trained.state_dict() if any(layer in name for layer in _CLASS_LAYERS)}
    if misfits := sorted(unfilled - of_classes):
        raise TeabenchError(f"The weights in {folder} do not fit its config, as at {misfits[0]}.")
    # Copied, since only a network that is built from its config has its constants marked as such.
    kept = {name: tensor for name, tensor in trained.state_dict().items() if not (unfilled and name in of_classes)}
    network.load_state_dict(kept, strict=False)
    return network
