"""What the paired difference of two rows says, in words."""

import math
from dataclasses import dataclass
from functools import cached_property

from teabench.display.table import Cell, plural
from teabench.metrics import uncertainty
from teabench.metrics.metric import Metric
from teabench.results.row import Row

_NO_GAP = "no gap was seen"


def _about(count: int, noun: str) -> str:
    """Rounded up to two digits, since the count is a rough one."""
    unit = 10 ** max(len(str(count)) - 2, 0)
    return f"about {plural(math.ceil(count / unit) * unit, noun)}"


@dataclass(frozen=True)
class Comparison:
    """One row against another on the same test images. It stands alone, without correction for other pairs."""

    row: Row
    against: Row
    metric: Metric

    @cached_property
    def change(self) -> uncertainty.Change:
        return uncertainty.change(self.against.estimate(self.metric), self.row.estimate(self.metric))

    @property
    def _sign(self) -> int:
        return 1 if self.metric.higher_is_better else -1

    @property
    def direction(self) -> int:
        """1 if the row is shown to be better, -1 if worse, and else 0."""
        if self.change.interval is None:
            return 0
        low, high = self.change.interval
        return self._sign if low > 0 else -self._sign if high < 0 else 0

    def verdict(self, better: str, worse: str) -> str:
        return {1: better, -1: worse, 0: "cannot tell"}[self.direction]

    def signed(self, value: float, decimals: int = 1) -> str:
        text = self.metric.shown(value, decimals) or ""
        return text if text.startswith("-") else f"+{text}"

    @property
    def unit(self) -> str:
        return " points" if self.metric.percent else ""

    @property
    def cells(self) -> list[Cell]:
        """The difference and its interval."""
        bounds = self.change.interval and " to ".join(map(self.signed, self.change.interval))
        return [self.signed(self.change.value, 2), bounds]

    @property
    def largest_gain(self) -> float | None:
        """By how much the row may still be better, at the most."""
        return None if self.change.interval is None else max(self._sign * bound for bound in self.change.interval)

    @property
    def remedy(self) -> str | None:
        """What would settle a gap of the size seen. None if it is settled."""
        if self.direction or self.change.interval is None:
            return None
        needs = uncertainty.remedy(self.against.estimate(self.metric), self.row.estimate(self.metric))
        if needs.photos is None:
            return _NO_GAP
        photos = _about(needs.photos, "test photo")
        if not needs.runs_known:
            return f"{photos}; a second seed would show whether more seeds could do"
        return f"{_about(needs.runs, 'seed')}, or {photos}" if needs.runs else f"only more photos: {photos}"

    @property
    def outlook(self) -> str:
        """For a pair that is not told apart: what the data still allow, and what would settle it."""
        if self.largest_gain is None or self.remedy is None:
            return ""
        gain = f"{self.metric.shown(self.largest_gain, 1)}{self.unit}"
        text = f"The data allow {self.row.title} a gain over {self.against.title} of at most {gain}."
        return text if self.remedy == _NO_GAP else f"{text} To settle a gap of the size seen: {self.remedy}."

    @property
    def summary(self) -> str:
        difference, bounds = self.cells
        interval = f" (95% interval {bounds})" if bounds else ""
        text = f"{self.row.title} less {self.against.title}: {difference}{self.unit} of {self.metric.label}{interval}."
        verdict = self.verdict(f"{self.row.title} is better", f"{self.against.title} is better")
        return f"{text} Verdict: {verdict}. {self.outlook}".strip()
