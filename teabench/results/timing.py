"""The record of a timing, as result files keep it."""

from pydantic import PositiveFloat

from teabench.schema import Strict


class Timing(Strict):
    hardware: str
    runtime: str
    """`torch` or `onnx`."""
    weights_seed: int
    """Whose weights were timed. A model's seeds share one timing."""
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
    agreement: float
    """The share of the timed form's predictions that equal the scored ones within tolerance."""

    @property
    def column(self) -> str:
        """Timings may be compared only when this is the same."""
        return self.hardware + (", ONNX Runtime" if self.runtime == "onnx" else "")
