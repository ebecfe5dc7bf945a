"""Loading a trained model from an output folder."""

import numpy as np
import torch

from teabench.backend.weights import load_weights
from teabench.console import warn
from teabench.errors import TeabenchError, suggest
from teabench.extensions.registry import Registry, why_unavailable
from teabench.interface.model import Setup
from teabench.interface.networks import Limits
from teabench.results.result import Result
from teabench.results.store import Store
from teabench.timing.deploy import Form
from teabench.training.loop import build
from teabench.training.tasks import make_task, resize_for


def _validation_score(result: Result) -> float:
    return max(epoch.val_score for epoch in result.training.curve)


def choose(store: Store, model: str | None, seed: int | None) -> Result:
    """The named run. What is left open goes to the best on validation, never on test."""
    results = list(store.results().values())
    if model and model not in (names := {result.model for result in results}):
        raise TeabenchError(f"{store.root} has no model '{model}'. {suggest(model, names)}")
    wanted = [r for r in results if model in (None, r.model) and seed in (None, r.seed)]
    if not wanted:
        raise TeabenchError(f"{store.root} has no such run with seed {seed}.")
    return max(store.required_weights(wanted), key=_validation_score)


def load(store: Store, result: Result, registry: Registry, device: torch.device) -> Form:
    """The network as it was scored, keeping the detections that reach its threshold."""
    if result.about.plugin.endswith(".py") and result.model not in registry.models:
        raise TeabenchError(f"'{result.model}' comes from a plugin file. Add --plugin {result.about.plugin}.")
    model, outcomes, size = registry.model(result.model), result.outcomes, result.protocol.image_size
    if reason := why_unavailable(model):
        raise TeabenchError(f"'{model.name}' is unavailable: {reason}")
    if registry.code_of(model) != result.about.code:
        warn(f"The plugin '{result.about.plugin}' has changed since {model.name} was trained.")
    task = make_task(outcomes.task, outcomes.classes, resize_for(outcomes.task, size))
    network = build(model, task, Setup(len(outcomes.classes), size), device)
    load_weights(network, store.weights_path(result))
    threshold = result.metrics.get("threshold") or Limits().min_score
    return Form(task, network.eval(), Limits(threshold, result.max_detections))


def samples(store: Store, result: Result, device: torch.device) -> torch.Tensor:
    path = store.samples_path(result)
    if not path.exists():
        raise TeabenchError(f"{path} is missing. Run the same `teabench run` again; nothing is retrained.")
    return torch.from_numpy(np.load(path, allow_pickle=False)).to(device)
