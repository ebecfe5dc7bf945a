"""A score that is computed from outcomes. Built-in metrics and plugins' are of this one kind."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from teabench.display.table import number, percent
from teabench.metrics.counts import mean
from teabench.metrics.outcomes import Outcomes
from teabench.schema import TaskName

Runs = Sequence[Sequence[Outcomes]]
"""A model's outcomes: for each repeat, those of each fold. A single split is one fold."""


@dataclass(frozen=True)
class Metric:
    """Any metric is a column of the leaderboard, and can rank it with `--rank-by NAME`."""

    name: str
    task: TaskName
    compute: Callable[[Any], float | None]
    """Takes the task's outcomes, of all the test images or of some. Returns None where it is undefined."""
    percent: bool = True
    """Whether the value is a fraction, to be shown in percent."""
    _: KW_ONLY
    higher_is_better: bool = True
    bounds: tuple[float, float] | None = None
    """The least and the most that it can be, if known. Intervals stay within them."""
    pooled: bool | None = None
    """Whether folds are scored as one test set, or each alone and then averaged. Default: as the task's are."""
    title: str | None = None
    without: Callable[[Any, np.ndarray], np.ndarray] | None = None
    """A quicker way to `left_out`, or a smooth stand-in for it. Only the differences between its values count."""

    @property
    def range(self) -> tuple[float, float]:
        return self.bounds or (-math.inf, math.inf)

    @property
    def label(self) -> str:
        return self.title or self.name

    @property
    def heading(self) -> str:
        return f"{self.label} (%)" if self.percent else self.label

    def shown(self, value: float | None, decimals: int = 2) -> str | None:
        """As text, in percent if it is a fraction, and else with one decimal more."""
        return percent(value, decimals) if self.percent else number(value, decimals + 1)

    def value(self, outcomes: Outcomes) -> float | None:
        value = self.compute(outcomes)
        return float(value) if value is not None and math.isfinite(value) else None

    def over(self, runs: Runs) -> float | None:
        """A model's score: that of its folds, pooled or averaged, and then the mean of its repeats."""
        if self.pooled:
            return mean(self.value(Outcomes.joined(folds)) for folds in runs if folds)
        return mean(mean(map(self.value, folds)) for folds in runs)

    def left_out(self, outcomes: Outcomes, blocks: np.ndarray) -> np.ndarray:
        """The score with each block of images left out in turn; NaN where it is undefined.

        `blocks` gives each image the number of its block, from 0.
        """
        if self.without:
            return self.without(outcomes, blocks)
        rests = (np.flatnonzero(blocks != block) for block in range(blocks.max() + 1))
        return np.array([self.value(outcomes.select(rest)) if len(rest) else None for rest in rests], float)
