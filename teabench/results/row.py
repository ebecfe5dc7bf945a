"""A leaderboard's row: one model's results over its folds and seeds."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from teabench.metrics import uncertainty
from teabench.metrics.counts import mean
from teabench.metrics.metric import Metric, Runs
from teabench.results.result import ModelInfo, Result
from teabench.results.timing import Timing
from teabench.results.training import Tuning


@dataclass(frozen=True)
class Row:
    repeats: Sequence[Sequence[Result]]
    """For each repeat, the result of each fold that is ranked. A single split is one fold."""
    title: str
    timing: Timing | None
    """On the leaderboard's main hardware."""
    timed_apart: bool = False
    """Whether that timing is not the one that the other rows shared."""
    _scores: dict[Metric, float | None] = field(default_factory=dict, compare=False, repr=False)
    _estimates: dict[Metric, uncertainty.Estimate] = field(default_factory=dict, compare=False, repr=False)

    @property
    def results(self) -> tuple[Result, ...]:
        return tuple(result for folds in self.repeats for result in folds)

    @property
    def runs(self) -> Runs:
        return [[result.outcomes for result in folds] for folds in self.repeats]

    @property
    def first(self) -> Result:
        return self.repeats[0][0]

    @property
    def name(self) -> str:
        return self.first.model

    @property
    def about(self) -> ModelInfo:
        return self.first.about

    @property
    def pretraining(self) -> str:
        return self.about.pretraining or ("not stated" if self.first.protocol.pretrained else "none")

    @property
    def tunings(self) -> list[Tuning]:
        """How each run came by its learning rate. Empty for a model that teabench's loop did not train."""
        return [result.training.tuning for result in self.results if result.training and result.training.tuning]

    @property
    def head_rate(self) -> float | None:
        """The rate of a pretrained model's new last layer, if in any run it was above that of the rest."""
        least = self.first.recipe.head_rate if self.first.recipe and self.first.protocol.pretrained else None
        return least if least and any(tuning.learning_rate < least for tuning in self.tunings) else None

    @property
    def epochs(self) -> int | None:
        """None if the model was trained elsewhere."""
        return len(self.first.training.curve) if self.first.training and self.first.recipe else None

    @property
    def latency(self) -> str | None:
        """In milliseconds, with a word for whatever keeps it from being compared."""
        if self.timing is None:
            return None
        flags = [flag for flag, holds in {"noisy": self.timing.noisy, "apart": self.timed_apart}.items() if holds]
        return f"{self.timing.median_ms:.1f}" + (f" ({', '.join(flags)})" if flags else "")

    def score(self, metric: Metric) -> float | None:
        """`metric.over(self.runs)`, without going through the outcomes more often than is needed."""
        if metric not in self._scores:
            if metric.pooled and len(self.repeats[0]) > 1:
                self._scores[metric] = metric.over(self.runs)
            else:
                self._scores[metric] = mean(mean(result.score(metric) for result in folds) for folds in self.repeats)
        return self._scores[metric]

    def mean(self, metric: str) -> float | None:
        """The row's score by one of its task's own metrics, such as `oa` or `ap50`."""
        return self.score(self.first.task.metric(metric))

    def estimate(self, metric: Metric) -> uncertainty.Estimate:
        if metric not in self._estimates:
            self._estimates[metric] = uncertainty.estimate(metric, self.runs)
        return self._estimates[metric]
