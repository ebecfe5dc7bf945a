"""Loading a trained model from an output folder."""

import numpy as np
import torch

from teabench.backend.weights import load_weights
from teabench.console import warn
from teabench.errors import TeabenchError, suggest
from teabench.extensions.registry import Registry, why_unavailable
from teabench.inference.predictor import Predictor, build
from teabench.interface.model import Setup
from teabench.interface.networks import Limits
from teabench.metrics.counts import mean
from teabench.protocol import TRAINING_VERSION
from teabench.results.result import Result
from teabench.results.store import Store


def choose(store: Store, model: str | None, seed: int | None) -> Result:
    """The named run. What is left open goes by validation, never by test.

    That is the model whose runs have the best mean, and then the best of its runs.
    """
    results = list(store.results().values())
    if model and model not in (names := {result.model for result in results}):
        raise TeabenchError(f"{store.root} has no model '{model}'. {suggest(model, names)}")
    wanted = [r for r in results if model in (None, r.model) and seed in (None, r.seed)]
    if not wanted:
        raise TeabenchError(f"{store.root} has no such run with seed {seed}.")
    scored = [(result, result.training.best_score) for result in store.required_weights(wanted) if result.training]
    means = {result.model: mean(s for r, s in scored if r.model == result.model) or 0 for result, _ in scored}
    return max(scored, key=lambda pair: (means[pair[0].model], pair[1]))[0]


def load(store: Store, result: Result, registry: Registry, device: torch.device) -> Predictor:
    """The network as it was scored, keeping the detections that reach its threshold."""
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
    # Hashes of code can be compared only within one version of the harness.
    if result.about.training_version == TRAINING_VERSION and registry.code_of(model) != result.about.code:
        warn(f"The code of {model.name} has changed since it was trained.")
    classes, size = result.outcomes.classes, result.protocol.image_size
    task = result.task.for_torch(classes, result.task.resize(size))
    network = build(model, task, Setup(len(classes), size), device)
    load_weights(network, store.weights_path(result))
    threshold = result.metrics.get("threshold") or Limits().min_score
    return Predictor(task, network.eval(), Limits(threshold, result.max_detections))


def samples(store: Store, result: Result, device: torch.device) -> torch.Tensor:
    path = store.samples_path(result)
    if not path.exists():
        raise TeabenchError(f"{path} is missing. Run the same `teabench run` again; nothing is retrained.")
    return torch.from_numpy(np.load(path, allow_pickle=False)).to(device)
