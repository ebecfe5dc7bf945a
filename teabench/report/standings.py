"""Rows in order of score, with their intervals and ranks."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from teabench.errors import TeabenchError, some
from teabench.metrics import uncertainty
from teabench.metrics.metric import Metric
from teabench.results.result import Result
from teabench.results.row import Row
from teabench.results.timing import Timing, latest


@dataclass(frozen=True)
class Standing:
    row: Row
    score: float
    interval: tuple[float, float] | None
    rank: int


@dataclass(frozen=True)
class Standings:
    each: Sequence[Standing]
    """Best first."""
    metric: Metric
    extras: Sequence[Metric] = ()
    """The plugins' metrics that are at hand."""

    @property
    def rows(self) -> list[Row]:
        return [standing.row for standing in self.each]

    def unbeaten(self) -> set[str]:
        """Of the models that were timed together, those that no other beats on both score and latency."""
        points = {
            s.row.name: (_badness(self.metric, s.score), s.row.timing.median_ms)
            for s in self.each
            if s.row.timing and not s.row.timed_apart
        }
        return {
            name
            for name, own in points.items()
            if not any(other != own and other[0] <= own[0] and other[1] <= own[1] for other in points.values())
        }


def _badness(metric: Metric, score: float) -> float:
    return round(-score if metric.higher_is_better else score, 12)


def timings_of(results: Sequence[Result]) -> dict[str, Timing]:
    """One model's timings, by hardware and runtime."""
    return {timing.column: timing for timing in latest(t for result in reversed(results) for t in result.timings)}


def _main_timing(timings: Sequence[Timing]) -> Timing | None:
    """One of the sitting that the ranking shows: on the hardware that has timed the most models, the careful
    sitting with the most models, or else the brief one."""
    columns, sittings = Counter(t.column for t in timings), Counter((t.column, t.sitting) for t in timings)

    def preference(t: Timing) -> tuple[object, ...]:
        return (
            t.runtime != "torch",
            -columns[t.column],
            t.brief,
            t.column,
            -sittings[t.column, t.sitting],
            t.sitting or "",
        )

    return min(timings, key=preference, default=None)


def _shared_folds(folds: Mapping[str, set[int | None]]) -> list[int | None]:
    """The folds that all models have. If there is none, models with the fewest folds are left out until there is."""
    fullest = sorted(folds.values(), key=len, reverse=True)
    while not (shared := set.intersection(*fullest)):
        fullest.pop()
    return sorted(shared, key=lambda fold: fold or 0)


def make_rows(results: Sequence[Result]) -> list[Row]:
    """A row for each model, on the folds that all have. `results` are in order of model and seed."""
    runs: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        runs[result.model].append(result)
    folds = _shared_folds({name: {result.fold for result in of_model} for name, of_model in runs.items()})
    timings = {name: timings_of(of_model) for name, of_model in runs.items()}
    main = _main_timing([timing for of_model in timings.values() for timing in of_model.values()])
    titles = Counter(of_model[0].about.title for of_model in runs.values())
    rows = []
    for name, of_model in runs.items():
        by_fold = [[result for result in of_model if result.fold == fold] for fold in folds]
        if repeats := list(zip(*by_fold, strict=False)):  # an unfinished repeat waits for its other folds
            title, timing = of_model[0].about.title, timings[name].get(main.column) if main else None
            apart = bool(main and timing and not timing.is_with(main))
            rows.append(Row(repeats, title if titles[title] == 1 else f"{title} ({name})", timing, apart))
    return rows


def rank(rows: Sequence[Row], metric: Metric, extras: Sequence[Metric] = ()) -> Standings:
    """Raises `TeabenchError` if a row has no score by this metric."""
    scores = {row.name: score for row in rows if (score := row.score(metric)) is not None}
    if lacking := [row.name for row in rows if row.name not in scores]:
        raise TeabenchError(f"The outcomes of {some(lacking)} give no {metric.name}. Choose another --rank-by.")
    ordered = sorted(rows, key=lambda row: (_badness(metric, scores[row.name]), row.name))
    estimates = [row.estimate(metric) for row in ordered]
    ranks = uncertainty.ranks(len(ordered), uncertainty.wins(estimates))
    each = [
        Standing(row, scores[row.name], uncertainty.interval(estimate), number)
        for row, estimate, number in zip(ordered, estimates, ranks, strict=True)
    ]
    return Standings(each, metric, extras)
