"""What `teabench.run` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from teabench.display.notebook import html
from teabench.display.table import Table, plural
from teabench.report.ranking import ranking
from teabench.report.standings import Standing, Standings
from teabench.results.result import Failure, Result
from teabench.runs.forecast import Forecast


def _row(standing: Standing, standings: Standings) -> dict[str, Any]:
    row, (low, high) = standing.row, standing.interval or (None, None)
    named = {"rank": standing.rank, "model": row.name, "title": row.title}
    ranked = {"metric": standings.metric.name, "score": standing.score, "low": low, "high": high}
    scores = {metric.name: row.score(metric) for metric in row.first.task.metrics}
    for metric in standings.extras:
        stored = [result.extra_metrics.get(metric.name) for result in row.results]
        if all(stored):  # one that failed on a run has been reported
            scores[metric.name] = row.score(metric)
    costs = {
        "latency_ms": row.timing.median_ms if row.timing else None,
        "parameters": row.first.parameters,
        "gflops": row.first.gflops,
        "runs": len(row.results),
    }
    return named | ranked | scores | costs


@dataclass(frozen=True, repr=False)
class Run:
    """A finished `teabench.run`. A notebook shows it as its ranking."""

    out: Path
    results: Sequence[Result] = ()
    """All that the leaderboard holds, also from earlier commands."""
    failures: Sequence[Failure] = ()
    """This command's failed runs, and any model that it named and that is unavailable."""
    forecast: Forecast | None = None
    """The plan and its estimated time, after a dry run."""
    standings: Standings | None = None

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The leaderboard's rows, best first, as `pandas.DataFrame` takes them.

        `score`, `low` and `high` are the ranking `metric` and its 95% interval. Every metric also has a key of its
        own. Scores are fractions, and None where they are undefined.
        """
        return [_row(standing, self.standings) for standing in self.standings.each] if self.standings else []

    def __repr__(self) -> str:
        facts = ["dry run"] if self.forecast else [plural(len(self.results), "result")]
        if self.failures:
            facts.append(f"{len(self.failures)} failed")
        if self.standings:
            best, metric = self.standings.each[0], self.standings.metric
            facts.append(f"best {best.row.name} with {metric.heading} {metric.shown(best.score, 1)}")
        return f"<Run in {self.out}: {', '.join(facts)}>"

    def _repr_html_(self) -> str:
        tables = [self.forecast.table()] if self.forecast else []
        if self.standings:
            tables.append(replace(ranking(self.standings, brief=True), title=str(self.out)))
        if self.failures:
            tables.append(Table("Failed", ["Run", "Cause"], [[str(f.run), f.cause] for f in self.failures]))
        return "\n".join(map(html, tables))
