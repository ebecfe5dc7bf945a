"""A recipe at work: the optimiser, its schedule and the moving average of the weights."""

import copy
import math
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch import Tensor, nn

from teabench.errors import TeabenchError, some
from teabench.interface.model import Recipe

_EMA_WINDOW = 0.1
"""The average looks back over about this share of the steps so far, so it suits runs of any length."""


def _groups(network: nn.Module, recipe: Recipe) -> list[dict[str, Any]]:
    """The trainable parameters by their factor on the rate, each without and with weight decay."""
    named = {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}
    patterns = {name: next((p for p in recipe.rate_factors if fnmatchcase(name, p)), None) for name in named}
    if unused := [pattern for pattern in recipe.rate_factors if pattern not in patterns.values()]:
        raise TeabenchError(f"In rate_factors, '{unused[0]}' matches no parameter. They are named {some(named, 3)}.")
    groups = []
    for pattern, factor in [(None, 1.0), *recipe.rate_factors.items()]:
        members = [parameter for name, parameter in named.items() if patterns[name] == pattern]
        groups += [
            {"params": [p for p in members if p.ndim > 1], "weight_decay": recipe.weight_decay, "factor": factor},
            {"params": [p for p in members if p.ndim <= 1], "weight_decay": 0.0, "factor": factor},
        ]
    return groups


class Optimiser:
    def __init__(self, network: nn.Module, recipe: Recipe, total_steps: int, scaled: bool) -> None:
        assert recipe.learning_rate, "the rate is settled before training starts"
        self.recipe, self.peak, self.total_steps = recipe, recipe.learning_rate, total_steps
        self.parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        groups = _groups(network, recipe)
        device = self.parameters[0].device
        fused = device.type in ("cpu", "cuda")
        self.inner = (
            torch.optim.AdamW(groups, betas=(recipe.momentum, 0.999), fused=fused)
            if recipe.optimizer == "adamw"
            else torch.optim.SGD(groups, momentum=recipe.momentum, nesterov=True, fused=fused)
        )
        if recipe.optimizer == "sgd":
            # Fused SGD allocates these unset and fills them in its first step, which loss scaling may skip.
            for parameter in self.parameters:
                self.inner.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
        self.scaler = torch.amp.GradScaler(device.type if scaled else "cpu", enabled=scaled)
        self.kept = copy.deepcopy(network).requires_grad_(False) if recipe.ema else network
        """The network to validate and keep: the average, if the recipe asks for one."""
        self._live, self._average = (
            [t for t in module.state_dict().values() if t.is_floating_point()] for module in (network, self.kept)
        )

    def rate(self, step: int) -> float:
        warmup = self.recipe.warmup * self.total_steps
        if step + 1 < warmup:
            return self.peak * (step + 1) / warmup
        cosine = (1 + math.cos(math.pi * max(0.0, step - warmup) / (self.total_steps - warmup))) / 2
        return self.peak * (self.recipe.final_rate + (1 - self.recipe.final_rate) * cosine)

    def step(self, step: int) -> None:
        """Apply the gradients that the parameters hold."""
        for group in self.inner.param_groups:
            group["lr"] = self.rate(step) * group["factor"]
        self.scaler.unscale_(self.inner)
        nn.utils.clip_grad_norm_(self.parameters, self.recipe.clip, foreach=self.inner.defaults["fused"])
        self.scaler.step(self.inner)
        self.scaler.update()
        if self.recipe.ema:
            torch._foreach_lerp_(self._average, self._live, max(1e-4, 1 / (1 + _EMA_WINDOW * step)))

    def tensors(self) -> dict[str, Tensor]:
        state = self.inner.state_dict()["state"]
        return {f"{number}.{key}": tensor for number in state for key, tensor in state[number].items()}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        ordered = [parameter for group in self.inner.param_groups for parameter in group["params"]]
        state: dict[int, dict[str, Tensor]] = {}
        for name, tensor in tensors.items():
            number, key = name.split(".")
            parameter = ordered[int(number)]
            if key != "step":  # fused optimisers need the state laid out in memory as its parameter is
                tensor = torch.empty_like(parameter).copy_(tensor)
            state.setdefault(int(number), {})[key] = tensor
        self.inner.load_state_dict(self.inner.state_dict() | {"state": state})
