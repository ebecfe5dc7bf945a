"""Trying a model against the interface on a tiny generated batch."""

import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from teabench.backend import devices
from teabench.backend.weights import load_weights, save_tensors
from teabench.data.records import Record
from teabench.errors import TeabenchError, describe, some
from teabench.inference.predictor import Predictor, build
from teabench.interface.model import Model, Setup
from teabench.interface.networks import Limits
from teabench.schema import TaskName
from teabench.tasks.registry import TASKS
from teabench.tasks.torch_task import TorchTask
from teabench.training.batches import Batch
from teabench.training.learner import own_fit, seed_all
from teabench.training.optimise import Optimiser
from teabench.training.step import Step

SIZE, CLASSES = 96, ("red", "green", "blue")
_MAX_STEPS, _MAX_SECONDS, _LEARNED = 300, 25, 0.7
_MIN_STEPS = 60
"""A model gets these however long they take, so that a slow or busy machine does not fail it."""
_MIXING_ALLOWED = ("aten.copy_", "aten.index.", "aten.index_put")


_BOXES = ((8, 12, 40, 60), (50, 30, 86, 80), (24, 44, 60, 88), (46, 6, 76, 50))
_SOME_RATE = 1e-3
"""For a model whose rate is searched."""


def tiny_batches(task: TorchTask) -> list[Batch]:
    """Four noisy images, each with a patch in the colour of its class; then the same with the task's edge cases."""
    images = torch.rand(len(_BOXES), 3, SIZE, SIZE, generator=torch.Generator().manual_seed(0)) / 4
    examples = []
    for number, (x1, y1, x2, y2) in enumerate(_BOXES):
        label = number % len(CLASSES)
        images[number, label, y1:y2, x1:x2] = 1
        examples.append(task.example_labels(Record("", "", SIZE, SIZE), CLASSES[label], (x1, y1, x2, y2)))
    return [(images, *task.targets(records)) for records in zip(*examples, strict=True)]


class NoStrayTensors(TorchDispatchMode):
    """Raises where a GPU would: when one operation gets tensors from both the CPU and the device."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        places = {t.device.type for t in tree_leaves((args, kwargs)) if isinstance(t, Tensor) and t.ndim}
        if len(places) > 1 and not str(func).startswith(_MIXING_ALLOWED):
            raise TeabenchError(
                f"{func} is given a tensor that stays on the CPU, which fails on a GPU. Create tensors with "
                "device=images.device, and keep constants with register_buffer."
            )
        return func(*args, **(kwargs or {}))


class Conformance:
    def __init__(self, model: Model, task: TaskName) -> None:
        self.model, self.task = model, TASKS[task].for_torch(CLASSES, TASKS[task].resize(SIZE))
        self.batch, *self.edge_cases = tiny_batches(self.task)
        self.cpu = torch.device("cpu")
        self.setup = Setup(len(CLASSES), SIZE, box_sizes=tuple((x2 - x1, y2 - y1) for x1, y1, x2, y2 in _BOXES))

    def make_step(self, device: torch.device, precision: devices.Precision | None = None) -> Step:
        seed_all(0)
        network = build(self.model, self.task, self.setup, device).train()
        if not any(parameter.requires_grad for parameter in network.parameters()):
            raise TeabenchError("The network has no trainable parameter. Keep its layers as attributes.")
        rate = self.model.recipe.learning_rate or _SOME_RATE
        recipe = self.model.recipe.model_copy(update={"learning_rate": rate, "warmup": 0.02, "ema": False})
        if device.type == "meta":  # a new last layer is known by its values, and this device holds none
            recipe = recipe.model_copy(update={"head_rate": None})
        precision = precision or devices.fast_precision(device)
        return Step(self.task, network, Optimiser(network, recipe, _MAX_STEPS, precision), precision)

    def start_on(self, device: torch.device, precision: devices.Precision | None = None) -> None:
        """Prepare `learning` and `predictor` on a device, by default with the precision of a training there."""
        self.step = self.make_step(device, precision)
        self.batch = tuple(tensor.to(device) for tensor in self.batch)
        if device.type == "cuda":
            self.step.capture(tuple(tensor.flip(0) for tensor in self.batch), self.batch)

    def predictor(self) -> tuple[Predictor, Tensor]:
        """The network as it stands, and the tiny batch as pixels for it."""
        pixels = (255 * self.batch[0]).byte().permute(0, 2, 3, 1).contiguous()
        return Predictor(self.task, self.step.network.eval(), Limits(0.1)), pixels

    @torch.no_grad()
    def _predict(self, network: torch.nn.Module, count: int) -> list[Any]:
        return self.task.predict(network.eval(), self.batch[0][:count], Limits(0.0, 20))

    def shapes(self) -> None:
        self.step = self.make_step(self.cpu)
        for count in (1, 4):
            self._predict(self.step.network, count)

    def gradients(self) -> None:
        self.step.network.train()
        for batch in [self.batch, *self.edge_cases]:
            loss, _ = self.step.eager(*batch)
            named = self.step.network.named_parameters()
            broken = [name for name, p in named if p.grad is not None and not p.grad.isfinite().all()]
            if broken or not loss.isfinite():
                when = "" if batch is self.batch else " for images without objects"
                raise TeabenchError(
                    f"NaN or infinity in {some(broken) or 'the loss'}{when}. "
                    "Look for a division, logarithm or square root that can meet 0."
                )

    def _own_learning(self) -> None:
        network = self.step.network
        with torch.no_grad():
            before = self.task.loss(network.eval(), *self.batch).item()
        own_fit(self.model, network, [self.batch], [self.batch])
        with torch.no_grad():
            after = self.task.loss(network.eval(), *self.batch).item()
        if not after < _LEARNED * before:
            raise TeabenchError(f"Its fit() took the loss on four images from {before:.3g} to {after:.3g}.")

    def learning(self) -> None:
        if self.model.fit:
            return self._own_learning()
        deadline, losses = time.monotonic() + _MAX_SECONDS, list[float]()
        while len(losses) < (_MAX_STEPS if time.monotonic() < deadline else _MIN_STEPS):
            losses.append(self.step(self.batch, len(losses)).item())
            if len(losses) > 3 and max(losses[-3:]) < _LEARNED * max(losses[:3]):
                return None
        raise TeabenchError(
            f"In {len(losses)} steps on four images the loss went from {losses[0]:.3g} to {losses[-1]:.3g}. Check the "
            "recipe's learning rate, that nothing is detached, and that a classifier returns logits."
        )

    def reloading(self) -> None:
        seed_all(1)
        fresh = build(self.model, self.task, replace(self.setup, box_sizes=()), self.cpu)
        with tempfile.TemporaryDirectory() as folder:
            save_tensors(path := Path(folder) / "weights", self.step.network.state_dict(), {})
            load_weights(fresh, path)
        before, after = (tree_leaves(self._predict(network, 4)) for network in (self.step.network, fresh))
        if not all(a.shape == b.shape and np.allclose(a, b, atol=1e-5) for a, b in zip(before, after, strict=True)):
            raise TeabenchError(
                "The reloaded model predicts differently. Keep all its state in parameters and buffers "
                "(register_buffer), and draw no random numbers in eval mode."
            )

    def device(self) -> str | None:
        meta = torch.device("meta")
        try:
            step = self.make_step(meta)
            with NoStrayTensors():
                step.eager(*(tensor.to(meta) for tensor in self.batch))
        except (RuntimeError, NotImplementedError, TypeError):
            return "checked only up to where it reads a value back; on a GPU it runs without a CUDA graph"
        return None

    def run(self) -> Iterator[tuple[str, bool, str | None]]:
        """Each check's name, whether it passed, and what to fix or to know."""
        checks: dict[str, Callable[[], str | None]] = {
            "shapes": self.shapes,
            "finite gradients": self.gradients,
            "learns a tiny batch": self.learning,
            "save and reload": self.reloading,
            "no stray CPU tensors": self.device,
        }
        for name, check in checks.items():
            try:
                yield name, True, check()
            except Exception as error:
                yield name, False, describe(error)
                if name in ("shapes", "finite gradients"):
                    return  # the rest would only repeat it
