"""A leaderboard's row: one model's results over its seeds."""

from dataclasses import dataclass
from statistics import fmean

from teabench.results.result import ModelInfo, Result
from teabench.results.timing import Timing


@dataclass(frozen=True)
class Row:
    results: tuple[Result, ...]
    """In order of seed."""
    title: str
    timing: Timing | None
    """On the leaderboard's main hardware."""

    @property
    def first(self) -> Result:
        return self.results[0]

    @property
    def name(self) -> str:
        return self.first.model

    @property
    def about(self) -> ModelInfo:
        return self.first.about

    @property
    def epochs(self) -> int:
        return len(self.first.training.curve)

    def mean(self, metric: str) -> float | None:
        """Over the seeds for which the metric is defined."""
        return mean([result.metrics[metric] for result in self.results])


def mean(values: list[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return fmean(defined) if defined else None
