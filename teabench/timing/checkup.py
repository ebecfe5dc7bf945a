"""Trying a device: a tiny model goes through a training's step and a timing's forms."""

import torch

from teabench.interface.model import Model, Recipe
from teabench.schema import TaskName
from teabench.tasks.registry import TASKS
from teabench.timing.measure import fastest_alike, measure
from teabench.training.conformance import CLASSES, SIZE, Conformance

_NAME = "The tiny model"


def try_device(task: TaskName, device: torch.device, in_fp32: bool = False) -> str:
    """How the task's example network trained there and how fast it predicts. Raises whatever goes wrong."""
    half = TASKS[task].for_torch(CLASSES, TASKS[task].resize(SIZE))
    trial = Conformance(Model(_NAME, "", lambda setup: half.example_network(), Recipe(learning_rate=0.02)), task)
    trial.start_on(device, "fp32" if in_fp32 else None)
    trial.learning()
    scored, pixels = trial.predictor()
    forms = {_NAME: scored} if in_fp32 else fastest_alike({_NAME: scored}, pixels)
    timing, step = measure(forms, pixels, 0, "torch", {_NAME: 0})[_NAME], trial.step
    graph = " with a CUDA graph" if step.captured else ""
    no_graph = f" Its step has no CUDA graph: {step.why_no_graph}" if step.why_no_graph else ""
    return f"learns in {step.precision}{graph}, and predicts in {timing.median_ms:.2f} ms ({timing.form}).{no_graph}"
