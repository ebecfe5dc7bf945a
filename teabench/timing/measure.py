"""Everything that the harness measures about deployed models."""

import uuid
from collections.abc import Mapping
from functools import partial

from torch import Tensor

from teabench.backend.devices import Precision
from teabench.backend.hardware import hardware
from teabench.console import warn
from teabench.inference.predictor import Predictor
from teabench.results.timing import Timing
from teabench.timing import cost, latency
from teabench.timing.deploy import deployable_forms

_THROUGHPUT_SHARE = 1 / 6
"""How long throughput is measured, as a share of the time for latency."""


def _forms(name: str, scored: Predictor, pixels: Tensor) -> dict[Precision, Predictor]:
    forms = deployable_forms(scored, pixels, lambda reason: warn(f"{name} has no CUDA graph {reason}"))
    return {form.precision: form for form in forms}


def fastest_alike(family: Mapping[str, Predictor], pixels: Tensor) -> dict[str, Predictor]:
    """The deployed forms of models that are compared with each other, in the precision that is fastest for all."""
    forms = {name: _forms(name, scored, pixels) for name, scored in family.items()}
    shared = [precision for precision in next(iter(forms.values())) if all(precision in f for f in forms.values())]

    def seconds(precision: Precision) -> float:
        return sum(min(latency.single_images(of_model[precision], pixels)()) for of_model in forms.values())

    chosen = min(shared, key=seconds)
    return {name: of_model[chosen] for name, of_model in forms.items()}


def measure(
    forms: Mapping[str, Predictor], pixels: Tensor, seconds: float, runtime: str, seeds: Mapping[str, int]
) -> dict[str, Timing]:
    """Time models in turns, for about `seconds`. With 0 the timing is a brief one."""
    latencies = latency.latencies(forms, pixels, seconds)
    speeds = latency.throughputs(forms, pixels, _THROUGHPUT_SHARE * seconds)
    timings, sitting = {}, uuid.uuid4().hex[:8]
    for name, form in forms.items():
        if form.cuda_graph:
            del form.network.forward  # a replay would hide its tensors from the count of memory
        memory = round(cost.peak_memory_mb(form.network, partial(form, pixels[:1])), 1) if runtime == "torch" else None
        timings[name] = Timing(
            hardware=hardware(pixels.device),
            runtime=runtime,
            weights_seed=seeds[name],
            sitting=sitting,
            brief=not seconds,
            **vars(latencies[name]),
            noisy=bool(latencies[name].spread > latency.NOISY),
            images_per_second=speeds[name],
            batch_size=len(pixels),
            peak_memory_mb=memory,
            precision=form.precision,
            folded=form.folded,
            cuda_graph=form.cuda_graph,
            agreement=None if form.agreement is None else round(form.agreement, 4),
        )
    return timings
