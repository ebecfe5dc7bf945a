"""Tables of a score by the conditions under which the test photos were taken."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from teabench.display.table import Table, best_of
from teabench.metrics.counts import mean
from teabench.metrics.metric import Runs
from teabench.metrics.outcomes import Outcomes
from teabench.results.row import Row

ValuesOf = Callable[[Any], Sequence[str | None]]
"""From outcomes to each image's value of one condition."""
_SUBJECTS = {"angle": "shooting angle", "illumination": "illumination"}


def _recorded(column: str, outcomes: Outcomes) -> Sequence[str | None]:
    return outcomes.slices[column]


def _where(runs: Runs, values_of: ValuesOf, wanted: str) -> Runs:
    """The outcomes of the images with this value, without the folds that have none."""
    narrowed = []
    for folds in runs:
        places = [[place for place, value in enumerate(values_of(o)) if value == wanted] for o in folds]
        narrowed.append([outcomes.select(found) for outcomes, found in zip(folds, places, strict=True) if found])
    return narrowed


def condition_table(rows: Sequence[Row], subject: str, values_of: ValuesOf, names: Sequence[str] = ()) -> Table:
    """A column for each of `names`, or else for each value that a test image has."""
    task = rows[0].first.task
    metric = task.metric(task.condition_metric)
    counts = Counter(value for outcomes in rows[0].runs[0] for value in values_of(outcomes))
    names, cells = names or sorted(filter(None, counts)), []
    for row in rows:
        scores = [metric.over(_where(row.runs, values_of, name)) for name in names]
        cells.append([row.title, *map(metric.shown, scores), metric.shown(mean(scores))])
    sizes = [f"{name}: {counts[name]}" for name in names] + ([f"in no column: {counts[None]}"] if counts[None] else [])
    note = f"{metric.label} in percent. The average weighs the columns equally. Test images: {'; '.join(sizes)}."
    best = dict.fromkeys([*names, "Average"], best_of(metric.higher_is_better))
    return Table(f"{metric.label} by {subject}", ["Model", *names, "Average"], cells, note, best=best)


def condition_tables(rows: Sequence[Row]) -> list[Table]:
    """A table for each condition that the results record, of the rows that record it."""
    tables = []
    for column in dict.fromkeys([*_SUBJECTS, *(column for row in rows for column in row.first.outcomes.slices)]):
        if having := [row for row in rows if all(column in result.outcomes.slices for result in row.results)]:
            tables.append(condition_table(having, _SUBJECTS.get(column, column), partial(_recorded, column)))
    return tables
