"""The top of a leaderboard: the conclusion, the ranking, and the paired differences between rows."""

import math
from collections.abc import Sequence

from teabench.console import warn
from teabench.display.table import Cell, Table, best_of, listing, number, percent, plural
from teabench.errors import describe
from teabench.metrics.counts import mean
from teabench.metrics.metric import Metric
from teabench.report.cautions import of_single_runs
from teabench.report.standings import Standings
from teabench.report.verdicts import Comparison
from teabench.results.row import Row
from teabench.suites.selection import ablation_studies


def _against_the_rest(standings: Standings, leaders: int) -> str:
    rest = standings.each[leaders:]
    tied = [standing.row.title for standing in rest if standing.rank == 1]
    it, its = ("it", "its") if leaders == 1 else ("they", "their")
    if not tied:
        return f", and {its} lead over {rest[0].row.title} is more than chance explains" if rest else ""
    others = listing(tied)
    if len(tied) > 2:
        others = "any other model" if len(tied) == len(rest) else f"the next {len(tied)} models"
    return f", but {it} cannot be told apart from {others}"


def conclusion(standings: Standings) -> str:
    best, metric = standings.each[0], standings.metric
    data = "this synthetic data" if best.row.first.dataset.synthetic else "these photos"
    value = metric.shown(best.score, 1)
    score = f"{value}% {metric.label}" if metric.percent else f"{metric.label} {value}"
    if len(standings.each) == 1:
        return f"On {data}, {best.row.title} scores {score}. There is no other model to compare it with."
    leaders = [standing.row.title for standing in standings.each if math.isclose(standing.score, best.score)]
    verb, how = "scores" if len(leaders) == 1 else "score", "highest" if metric.higher_is_better else "best"
    text = f"On {data}, {listing(leaders)} {verb} {how} ({score}){_against_the_rest(standings, len(leaders))}."
    first = [standing.row for standing in standings.each if standing.rank == 1]
    times = {row.title: row.timing.median_ms for row in first if row.timing and not row.timed_apart}
    if len(times) == len(first) > 1:
        fastest = min(times, key=times.__getitem__)
        text += f" Of these, {fastest} is the fastest, at {times[fastest]:.1f} ms an image."
    return text


def _extra_value(row: Row, name: str, metric: Metric | None) -> float | None:
    """A plugin's metric by its own rule for folds or, without the plugin, as the mean of the stored values."""
    if metric and len(row.repeats[0]) > 1:
        try:
            return row.score(metric)
        except Exception as error:
            warn(f"The metric '{name}' failed. {describe(error)}")
    return mean(result.extra_metrics[name].value for result in row.results if name in result.extra_metrics)


def _extra_columns(standings: Standings) -> dict[str, list[Cell]]:
    at_hand, rows = {metric.name: metric for metric in standings.extras}, standings.rows
    stored = {name: e.percent for row in rows for r in row.results for name, e in sorted(r.extra_metrics.items())}
    columns: dict[str, list[Cell]] = {}
    for name, in_percent in stored.items():
        if at_hand.get(name) != standings.metric:
            values = [_extra_value(row, name, at_hand.get(name)) for row in rows]
            columns[f"{name} (%)" if in_percent else name] = [
                percent(v) if in_percent else number(v, 3) for v in values
            ]
    return columns


def _conditions(rows: Sequence[Row]) -> dict[str, list[Cell]]:
    """How the rows were trained, where the protocol leaves room for differences."""
    precisions = [sorted({r.training.precision for r in row.results if r.training}) for row in rows]
    return {
        "Pretraining": [row.pretraining for row in rows],
        "Epochs": [row.epochs for row in rows],
        "Seeds": [len(row.repeats) for row in rows],
        "Training precision": [", ".join(names) or None for names in precisions],
    }


def _note(standings: Standings, shared: Sequence[str]) -> str:
    rows, folds = standings.rows, standings.rows[0].runs[0]
    groups = [group for outcomes in folds for group in outcomes.groups]
    images = plural(len(groups), "synthetic test image" if rows[0].first.dataset.synthetic else "test image")
    note = f"Measured on {images} in {plural(len(set(groups)), 'independent group')}"
    if len(folds) > 1:
        note += f", {'pooled' if standings.metric.pooled else 'averaged'} over {len(folds)} folds"
    note += (
        ". A model shares the rank above it unless a model of that rank beats it in a paired test (5% level, "
        "Holm's correction)."
    )
    if shared:
        note += f" For all rows: {', '.join(shared)}."
    note = " ".join([note, *of_single_runs(rows)])
    if timings := [row.timing for row in rows if row.timing]:
        note += f" Latency is the median for one image on {timings[0].column}"
        if len({timing.form for timing in timings}) > 1:
            note += ", and the models ran in different forms, which the timing table names"
        note += ". Unbeaten: no other model is at least as good on both score and latency."
    if any(row.timed_apart for row in rows):
        note += " Apart: not timed together with the others, and so not compared with them; `teabench time` mends that."
    if any(timing.sitting is None for timing in timings):
        note += " The result files do not say whether these models were timed together."
    return note


def interval_cell(metric: Metric, bounds: tuple[float, float] | None) -> Cell:
    return bounds and " to ".join(metric.shown(bound, 1) or "" for bound in bounds)


def ranking(standings: Standings, brief: bool = False) -> Table:
    """`brief` keeps what fits a terminal: the ranking metric, plugins' metrics and the latency."""
    rows, metric, frontier = standings.rows, standings.metric, standings.unbeaten()
    columns: dict[str, list[Cell]] = {
        "Rank": [standing.rank for standing in standings.each],
        "Model": [row.title for row in rows],
        metric.heading: [metric.shown(standing.score) for standing in standings.each],
        "95% interval": [interval_cell(metric, standing.interval) for standing in standings.each],
    }
    conditions = _conditions(rows)
    costs: dict[str, list[Cell]] = {"Latency (ms)": [row.latency for row in rows]}
    if not brief:
        for other in rows[0].first.task.metrics[:2]:
            columns.setdefault(other.heading, [other.shown(row.score(other)) for row in rows])
        costs["Unbeaten"] = ["✓" if row.name in frontier else "" for row in rows]
        costs["Parameters (M)"] = [number(row.first.parameters and row.first.parameters / 1e6) for row in rows]
        costs["GFLOPs"] = [number(row.first.gflops) for row in rows]
        costs |= {name: values for name, values in conditions.items() if len(set(values)) > 1}
    best = {m.heading: best_of(m.higher_is_better) for m in (*rows[0].first.task.metrics[:2], metric)}
    best |= dict.fromkeys(["Latency (ms)", "Parameters (M)", "GFLOPs"], min)
    # Results do not hold the direction of a plugin's metric, and a page must not depend on which plugins are at hand.
    for heading, cells in _extra_columns(standings).items():
        columns[f"{heading} (plugin)" if heading in columns | costs else heading] = cells
    columns |= costs
    shared = [f"{name.lower()} {values[0]}" for name, values in conditions.items() if name not in columns and values[0]]
    lines = list(zip(*columns.values(), strict=True))
    return Table("Ranking", list(columns), lines, _note(standings, shared), best=best, caption="Ranking of the models")


def against_the_best(standings: Standings) -> list[Comparison]:
    best, *others = standings.rows
    return [Comparison(row, best, standings.metric) for row in others]


def _changes_note(metric: Metric) -> str:
    unit = "in points, " if metric.percent else ""
    return f"Differences are {unit}on the same test images. Each interval stands alone, without correction."


def differences(standings: Standings) -> Table:
    """Each row against the first. It has no rows where there is only one model."""
    cells = [[c.row.title, *c.cells, c.verdict("better", "worse"), c.remedy] for c in against_the_best(standings)]
    columns = ["Model", f"{standings.metric.label} difference", "95% interval", "Verdict", "To settle it"]
    title = f"Each model against {standings.rows[0].title}"
    note = f"{_changes_note(standings.metric)} The ranks allow for testing every pair, and so need larger gaps."
    return Table(title, columns, cells, note, name="differences")


def _latency_change(before: Row, after: Row) -> Cell:
    old, new = before.timing, after.timing
    return f"{new.median_ms - old.median_ms:+z.1f}" if old and new and old.is_like(new) else None


def ablation_steps(standings: Standings) -> list[Table]:
    """For each study, what each of its steps changes."""
    by_name, metric, tables = {row.name: row for row in standings.rows}, standings.metric, []
    columns = ["Adding", "To", "Gives", f"{metric.label} change", "95% interval", "Verdict", "Latency change (ms)"]
    for study, rows in ablation_studies(standings.rows).items():
        cells: list[list[Cell]] = []
        for after in rows:
            if after.about.study == study and (before := by_name.get(after.about.extends or "")):
                step = Comparison(after, before, metric)
                added = ", ".join(module for module in after.about.modules if module not in before.about.modules)
                verdict, slower = step.verdict("helps", "hurts"), _latency_change(before, after)
                cells.append([added or None, before.title, after.title, *step.cells, verdict, slower])
        note = _changes_note(metric)
        if any(line[-1] is None for line in cells):
            note += " Latencies are compared only where both models were timed together and in the same form."
        tables.append(Table("What each step changes" + (f": {study}" if study else ""), columns, cells, note))
    return tables
