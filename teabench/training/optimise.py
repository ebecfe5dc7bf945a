"""A recipe at work: the optimiser, its schedule and the moving average of the weights."""

import copy
import math
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch import Tensor, nn

from teabench.backend.devices import Precision
from teabench.errors import TeabenchError, some
from teabench.interface.model import Recipe
from teabench.training.muon import Muon, hidden_weights

_EMA_WINDOW = 0.1
"""The average looks back over about this share of the steps so far, so it suits runs of any length."""
_MUON_MOMENTUM = 0.9


def _factors(network: nn.Module, recipe: Recipe, rate: float) -> dict[Tensor, float]:
    """Each trainable parameter's factor on the rate."""
    named = {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}
    patterns = {name: next((p for p in recipe.rate_factors if fnmatchcase(name, p)), "") for name in named}
    if unused := [pattern for pattern in recipe.rate_factors if pattern not in patterns.values()]:
        raise TeabenchError(f"In rate_factors, '{unused[0]}' matches no parameter. They are named {some(named, 3)}.")
    factors: dict[Tensor, float] = {named[name]: recipe.rate_factors.get(patterns[name], 1.0) for name in named}
    if recipe.head_rate:
        heads = [m for m in network.modules() if isinstance(m, nn.Linear | nn.Conv2d) and not m.weight.any()]
        new = {parameter for head in heads for parameter in head.parameters()} & factors.keys()
        factors |= {parameter: max(factors[parameter], recipe.head_rate / rate) for parameter in new}
    return factors


def _groups(factors: dict[Tensor, float], weight_decay: float) -> list[dict[str, Any]]:
    """The parameters by their factor, each with and without weight decay."""
    groups = []
    for factor in dict.fromkeys([1.0, *factors.values()]):
        members = [parameter for parameter, own in factors.items() if own == factor]
        groups += [
            {"params": [p for p in members if p.ndim > 1], "weight_decay": weight_decay, "factor": factor},
            {"params": [p for p in members if p.ndim <= 1], "weight_decay": 0.0, "factor": factor},
        ]
    return groups


def _having(groups: list[dict[str, Any]], is_wanted: Callable[[Tensor], bool]) -> list[dict[str, Any]]:
    return [group | {"params": list(filter(is_wanted, group["params"]))} for group in groups]


class Optimiser:
    def __init__(self, network: nn.Module, recipe: Recipe, total_steps: int, precision: Precision) -> None:
        assert recipe.learning_rate, "the rate is settled before training starts"
        self.recipe, self.peak, self.total_steps = recipe, recipe.learning_rate, total_steps
        self.parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        groups = _groups(_factors(network, recipe, self.peak), recipe.weight_decay)
        device = self.parameters[0].device
        self._fused = fused = device.type in ("cpu", "cuda")
        self.inner: list[torch.optim.Optimizer] = []
        if recipe.optimizer == "muon":
            hidden, dtype = hidden_weights(network), torch.bfloat16 if precision == "bf16" else torch.float32
            self.inner.append(Muon(_having(groups, lambda p: p in hidden), _MUON_MOMENTUM, dtype))
            groups = _having(groups, lambda p: p not in hidden)
        if recipe.optimizer != "sgd":
            self.inner.append(torch.optim.AdamW(groups, betas=(recipe.momentum, 0.999), fused=fused))
        else:
            self.inner.append(torch.optim.SGD(groups, momentum=recipe.momentum, nesterov=True, fused=fused))
            # Fused SGD allocates these unset and fills them in its first step, which loss scaling may skip.
            for parameter in self.parameters:
                self.inner[0].state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
        scaled = precision == "fp16"
        self.scaler = torch.amp.GradScaler(device.type if scaled else "cpu", enabled=scaled)
        self.kept = copy.deepcopy(network).requires_grad_(False) if recipe.ema else network
        """The network to validate and keep: the average, if the recipe asks for one."""
        self._live, self._average = (
            [t for t in module.state_dict().values() if t.is_floating_point()] for module in (network, self.kept)
        )

    @property
    def _stepping(self) -> list[torch.optim.Optimizer]:
        """Loss scaling refuses an optimiser that has no parameters."""
        return [inner for inner in self.inner if any(group["params"] for group in inner.param_groups)]

    def rate(self, step: int) -> float:
        warmup = self.recipe.warmup * self.total_steps
        if step + 1 < warmup:
            return self.peak * (step + 1) / warmup
        cosine = (1 + math.cos(math.pi * max(0.0, step - warmup) / (self.total_steps - warmup))) / 2
        return self.peak * (self.recipe.final_rate + (1 - self.recipe.final_rate) * cosine)

    def step(self, step: int) -> None:
        """Apply the gradients that the parameters hold."""
        for inner in self._stepping:
            for group in inner.param_groups:
                group["lr"] = self.rate(step) * group["factor"]
            self.scaler.unscale_(inner)
        norm = nn.utils.get_total_norm([p.grad for p in self.parameters if p.grad is not None], foreach=self._fused)
        # Loss scaling skips only the optimiser whose own gradients overflowed, so their NaN must not reach the other's.
        nn.utils.clip_grads_with_norm_(self.parameters, self.recipe.clip, norm.nan_to_num(math.inf), self._fused)
        for inner in self._stepping:
            self.scaler.step(inner)
        self.scaler.update()
        if self.recipe.ema:
            torch._foreach_lerp_(self._average, self._live, max(1e-4, 1 / (1 + _EMA_WINDOW * step)))

    def _numbered(self) -> list[tuple[Tensor, dict[str, Tensor]]]:
        """Each parameter and its optimiser's state for it, in the order by which a checkpoint numbers them."""
        return [(p, inner.state[p]) for inner in self.inner for group in inner.param_groups for p in group["params"]]

    def tensors(self) -> dict[str, Tensor]:
        return {f"{number}.{key}": t for number, (_, state) in enumerate(self._numbered()) for key, t in state.items()}

    def restore(self, tensors: dict[str, Tensor]) -> None:
        numbered = self._numbered()
        for name, tensor in tensors.items():
            number, key = name.split(".")
            parameter, state = numbered[int(number)]
            if key == "step":
                state[key] = tensor.to(parameter.device) if self._fused else tensor
            else:  # fused optimisers need the state laid out in memory as its parameter is
                state[key] = torch.empty_like(parameter).copy_(tensor)

    def release(self) -> None:
        """Free the gradients and the state, once training is over."""
        for inner in self.inner:
            inner.zero_grad()
            inner.state.clear()
