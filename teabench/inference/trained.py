"""Loading a trained model from an output folder."""

import numpy as np
import torch

from teabench.backend.weights import load_weights
from teabench.console import warn
from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry, why_unavailable
from teabench.inference.onnx import Session, running
from teabench.inference.predictor import Predictor, build
from teabench.inference.runtimes import kept_path
from teabench.interface.model import Model, Setup
from teabench.interface.networks import Limits
from teabench.protocol import TRAINING_VERSION
from teabench.results.result import Result
from teabench.results.store import Store


def model_of(result: Result, registry: Registry) -> Model:
    """Raises `TeabenchError`, with the cure, if the model cannot be built here."""
    try:
        model = registry.model(result.model)
    except TeabenchError:
        if result.about.plugin.endswith(".py"):
            raise TeabenchError(
                f"'{result.model}' comes from a plugin file. Add --plugin {result.about.plugin}."
            ) from None
        raise
    if reason := why_unavailable(model):
        raise TeabenchError(f"'{model.name}' is unavailable: {reason}")
    return model


def load(store: Store, result: Result, registry: Registry, device: torch.device) -> Predictor:
    """The network as it was scored, keeping the detections that reach its threshold."""
    model = model_of(result, registry)
    # Hashes of code can be compared only within one version of the harness.
    if result.about.training_version == TRAINING_VERSION and registry.code_of(model) != result.about.code:
        warn(f"The code of {model.name} has changed since it was trained.")
    classes, size = result.outcomes.classes, result.protocol.image_size
    task = result.task.for_torch(classes, result.resize)
    network = build(model, task, Setup(len(classes), size), device)
    load_weights(network, store.weights_path(result))
    threshold = result.metrics.get("threshold") or Limits().min_score
    return Predictor(
        task, network.eval(), Limits(threshold, result.max_detections), batch_size=result.protocol.batch_size
    )


def exported(store: Store, result: Result, loaded: Predictor, runtime: str) -> Predictor:
    """The loaded predictor, running the exported file that lies beside its weights."""
    return running(loaded, Session(kept_path(store, result, runtime)))


def samples(store: Store, result: Result, device: torch.device) -> torch.Tensor:
    path = store.samples_path(result)
    if not path.exists():
        raise TeabenchError(f"{path} is missing. Run the same `teabench run` again; nothing is retrained.")
    return torch.from_numpy(np.load(path, allow_pickle=False)).to(device)
