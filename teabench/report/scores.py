"""Tables of the scores that the ranking leaves out."""

import statistics
from collections.abc import Sequence

from teabench.display.table import Cell, Table, best_of
from teabench.metrics.metric import Metric
from teabench.report.standings import Standings
from teabench.results.row import Row


def _is_shown(metric: Metric, rows: Sequence[Row], tables: Sequence[Table]) -> bool:
    named = {cell for table in tables if metric.heading in table.columns for line in table.rows for cell in line}
    return all(row.title in named for row in rows)


def further_scores(standings: Standings, earlier: Sequence[Table]) -> Table:
    """The task's metrics that the `earlier` tables do not give for every row. It has no rows if there is none."""
    rows = standings.rows
    metrics = [metric for metric in rows[0].first.task.metrics if not _is_shown(metric, rows, earlier)]
    values = {metric: [row.score(metric) for row in rows] for metric in metrics}
    shown = {metric: found for metric, found in values.items() if any(value is not None for value in found)}
    cells = [[row.title, *(metric.shown(found[n]) for metric, found in shown.items())] for n, row in enumerate(rows)]
    best = {metric.heading: best_of(metric.higher_is_better) for metric in shown}
    return Table("Further scores", ["Model", *best], cells if shown else [], best=best)


def _mean_and_deviation(row: Row, metric: Metric) -> Cell:
    values = [value for result in row.results if (value := result.score(metric)) is not None]
    if len(values) < 2:
        return metric.shown(values[0] if values else None)
    return f"{metric.shown(statistics.fmean(values))} ± {metric.shown(statistics.stdev(values))}"


def spread_over_runs(standings: Standings) -> Table:
    """The mean and standard deviation of each row's runs. It has no rows if every model was run once."""
    rows, task = standings.rows, standings.rows[0].first.task
    metrics = list(dict.fromkeys([standings.metric, *task.metrics[:2], task.metric(task.condition_metric)]))
    cells: list[list[Cell]] = []
    if any(len(row.results) > 1 for row in rows):
        cells = [[row.title, len(row.results), *(_mean_and_deviation(row, m) for m in metrics)] for row in rows]
    note = "A run is one seed on the same test images, so the sample standard deviation shows luck in training alone."
    if len(rows[0].repeats[0]) > 1:
        note = (
            "A run is one training, scored on its own fold, so the sample standard deviation also holds the "
            "differences between folds, and a mean can differ from a score that pools them."
        )
    best = {metric.heading: best_of(metric.higher_is_better) for metric in metrics}
    return Table("Mean and standard deviation over runs", ["Model", "Runs", *best], cells, note, best=best)


def by_class(standings: Standings) -> list[Table]:
    scores = {row.title: [result.metrics for result in row.results] for row in standings.rows}
    return standings.rows[0].first.task.views.class_tables(scores)
