"""Everything that the harness measures about deployed models."""

from collections.abc import Mapping
from functools import partial

from torch import Tensor

from teabench.results.timing import Timing
from teabench.timing import cost, latency
from teabench.timing.deploy import Form, deployable_forms
from teabench.timing.hardware import hardware

_THROUGHPUT_SHARE = 1 / 6
"""How long throughput is measured, as a share of the time for latency."""


def fastest_form(scored: Form, pixels: Tensor) -> Form:
    return min(deployable_forms(scored, pixels), key=lambda form: min(latency.single_images(form, pixels)()))


def measure(
    forms: Mapping[str, Form], pixels: Tensor, seconds: float, runtime: str, seeds: Mapping[str, int]
) -> dict[str, Timing]:
    latencies = latency.latencies(forms, pixels, seconds)
    speeds = latency.throughputs(forms, pixels, _THROUGHPUT_SHARE * seconds)
    timings = {}
    for name, form in forms.items():
        if form.cuda_graph:
            del form.network.forward  # a replay would hide its tensors from the count of memory
        memory = round(cost.peak_memory_mb(form.network, partial(form, pixels[:1])), 1) if runtime == "torch" else None
        timings[name] = Timing(
            hardware=hardware(pixels.device),
            runtime=runtime,
            weights_seed=seeds[name],
            **vars(latencies[name]),
            noisy=bool(latencies[name].spread > latency.NOISY),
            images_per_second=speeds[name],
            batch_size=len(pixels),
            peak_memory_mb=memory,
            precision=form.precision,
            folded=form.folded,
            cuda_graph=form.cuda_graph,
            agreement=round(form.agreement, 4),
        )
    return timings
