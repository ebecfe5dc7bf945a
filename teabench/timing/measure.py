"""Everything that the harness measures about deployed models."""

from collections.abc import Mapping
from functools import partial

from torch import Tensor

from teabench.results.timing import Timing
from teabench.timing import cost, latency
from teabench.timing.deploy import Form, deployable_forms
from teabench.timing.hardware import hardware


def fastest_form(scored: Form, pixels: Tensor) -> Form:
    return min(deployable_forms(scored, pixels), key=lambda form: min(latency.turn(form, pixels)))


def measure(
    forms: Mapping[str, Form], pixels: Tensor, rounds: int, runtime: str, seeds: Mapping[str, int]
) -> dict[str, Timing]:
    timings = {}
    for name, measured in latency.latencies(forms, pixels, rounds).items():
        form = forms[name]
        speed = latency.throughput(form, pixels, rounds)
        if form.cuda_graph:
            del form.network.forward  # a replay would hide its tensors from the count of memory
        memory = round(cost.peak_memory_mb(form.network, partial(form, pixels[:1])), 1) if runtime == "torch" else None
        timings[name] = Timing(
            hardware=hardware(pixels.device),
            runtime=runtime,
            weights_seed=seeds[name],
            **vars(measured),
            noisy=bool(measured.spread > latency.NOISY),
            images_per_second=speed,
            batch_size=len(pixels),
            peak_memory_mb=memory,
            precision=form.precision,
            folded=form.folded,
            cuda_graph=form.cuda_graph,
            agreement=round(form.agreement, 4),
        )
    return timings
