"""The record of a timing, as result files keep it, and which of two is kept."""

from collections.abc import Iterable

from pydantic import PositiveFloat

from teabench.schema import Strict

RUNTIMES = {"torch": "PyTorch", "onnx": "ONNX Runtime", "onnx-int8": "ONNX Runtime INT8"}


class Timing(Strict):
    hardware: str
    runtime: str
    """`torch`, `onnx` or `onnx-int8`."""
    weights_seed: int
    """Whose weights were timed. A model's runs share one timing."""
    sitting: str | None
    """The same for models that took turns in one timing. None if that was not recorded."""
    brief: bool
    """Whether this is the quick timing that ends a run, and not one of `teabench time`."""
    median_ms: PositiveFloat
    p90_ms: PositiveFloat
    spread: float
    """The interquartile range of the medians of the turns that count, relative to the median."""
    noisy: bool
    images_per_second: PositiveFloat
    batch_size: int
    """Of the throughput. Latency is always for one image."""
    peak_memory_mb: float | None
    precision: str
    folded: bool
    cuda_graph: bool
    agreement: float | None
    """The share of the timed form's predictions that equal the scored ones within tolerance. None if nothing was
    compared."""

    @property
    def column(self) -> str:
        """The hardware and runtime. A model has one timing for each."""
        return self.hardware if self.runtime == "torch" else f"{self.hardware}, {RUNTIMES.get(self.runtime)}"

    @property
    def form(self) -> str:
        steps = {"BatchNorm folded": self.folded, "CUDA graph": self.cuda_graph}
        return ", ".join([self.precision, *(step for step, taken in steps.items() if taken)])

    def is_with(self, other: "Timing") -> bool:
        """Whether the two models took turns, so that whatever slowed the machine slowed both."""
        return (self.column, self.sitting) == (other.column, other.sitting)

    def is_like(self, other: "Timing") -> bool:
        """Whether a difference between the two can be put down to the networks alone."""
        return self.is_with(other) and self.form == other.form


def latest(timings: Iterable[Timing]) -> tuple[Timing, ...]:
    """The last timing of each column, except that a brief one never replaces a careful one."""
    kept: dict[str, Timing] = {}
    for timing in timings:
        if not timing.brief or kept.get(timing.column, timing).brief:
            kept[timing.column] = timing
    return tuple(kept[column] for column in sorted(kept))
