"""Rows in order of score, with their intervals and ranks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from teabench.metrics import uncertainty
from teabench.metrics.scoring import HEADLINE
from teabench.results.result import Result
from teabench.results.row import Row
from teabench.results.timing import Timing


@dataclass(frozen=True)
class Standing:
    row: Row
    estimate: uncertainty.Estimate
    interval: tuple[float, float] | None
    rank: int


def timings_of(results: Sequence[Result]) -> dict[str, Timing]:
    """One model's timings by hardware."""
    return {timing.column: timing for result in reversed(results) for timing in result.timings}


def make_rows(results: Sequence[Result]) -> list[Row]:
    """The rows, with the timings of whichever hardware has timed the most models."""
    by_model = {name: tuple(seeds) for name, seeds in groupby(results, lambda result: result.model)}
    timings = {name: timings_of(seeds) for name, seeds in by_model.items()}
    coverage = Counter((t.runtime != "torch", t.column) for of_model in timings.values() for t in of_model.values())
    main = min(coverage, key=lambda key: (key[0], -coverage[key], key[1]))[1] if coverage else ""
    titles = Counter(seeds[0].about.title for seeds in by_model.values())
    rows = []
    for name, seeds in by_model.items():
        title = seeds[0].about.title
        rows.append(Row(seeds, title if titles[title] == 1 else f"{title} ({name})", timings[name].get(main)))
    return rows


def rank(rows: Sequence[Row]) -> list[Standing]:
    headline = HEADLINE[rows[0].first.outcomes.task]
    ordered = sorted(rows, key=lambda row: (-round(row.mean(headline) or 0, 12), row.name))
    estimates = [
        uncertainty.estimate([r.outcomes for r in row.results], [r.metrics[headline] for r in row.results])
        for row in ordered
    ]
    ranks = uncertainty.ranks(len(ordered), uncertainty.wins(estimates))
    return [
        Standing(row, estimate, uncertainty.interval(estimate), number)
        for row, estimate, number in zip(ordered, estimates, ranks, strict=True)
    ]


def unbeaten(standings: Sequence[Standing]) -> set[str]:
    """The timed models that no other beats on both score and latency."""
    points = {s.row.name: (-round(s.estimate.score, 12), s.row.timing.median_ms) for s in standings if s.row.timing}
    return {
        name
        for name, own in points.items()
        if not any(other != own and other[0] <= own[0] and other[1] <= own[1] for other in points.values())
    }
