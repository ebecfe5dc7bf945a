"""The top of a leaderboard: the conclusion, the ranking, and the effect of each ablation step."""

import math
from collections.abc import Sequence

from teabench.display.table import Cell, Table, number, percent, plural
from teabench.metrics.uncertainty import Change, change
from teabench.report.standings import Standing, unbeaten
from teabench.results.row import Row, mean

SCORE_NAME = {"classification": "OA", "detection": "mAP50"}


def score_name(standings: Sequence[Standing]) -> str:
    return SCORE_NAME[standings[0].row.first.outcomes.task]


def _listing(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def _against_the_rest(standings: Sequence[Standing], leaders: int) -> str:
    tied, rest = [s.row.title for s in standings[leaders:] if s.rank == 1], standings[leaders:]
    it, its = ("it", "its") if leaders == 1 else ("they", "their")
    if not tied:
        return f", and {its} lead over {rest[0].row.title} is more than chance explains" if rest else ""
    others = _listing(tied)
    if len(tied) > 2:
        others = "any other model" if len(tied) == len(rest) else f"the next {len(tied)} models"
    return f", but {it} cannot be told apart from {others}"


def conclusion(standings: Sequence[Standing]) -> str:
    best = standings[0]
    data = "this synthetic data" if best.row.first.dataset.synthetic else "these photos"
    score = f"{percent(best.estimate.score, 1)}% {score_name(standings)}"
    if len(standings) == 1:
        return f"On {data}, {best.row.title} scores {score}. There is no other model to compare it with."
    leaders = [s.row.title for s in standings if math.isclose(s.estimate.score, best.estimate.score)]
    text = f"On {data}, {_listing(leaders)} score{'s' * (len(leaders) == 1)} highest ({score})"
    text += _against_the_rest(standings, len(leaders)) + "."
    first = [standing.row for standing in standings if standing.rank == 1]
    times = {row.title: row.timing.median_ms for row in first if row.timing}
    if len(times) == len(first) > 1:
        fastest = min(times, key=times.__getitem__)
        text += f" Of these, {fastest} is the fastest, at {times[fastest]:.1f} ms an image."
    return text


def _extra(row: Row, name: str, in_percent: bool) -> Cell:
    value = mean([result.extra_metrics[name].value for result in row.results if name in result.extra_metrics])
    return percent(value) if in_percent else number(value, 3)


def _conditions(rows: Sequence[Row]) -> dict[str, list[Cell]]:
    """How the rows were trained, where the protocol leaves room for differences."""
    return {
        "Pretraining": [row.about.pretraining or "none" for row in rows],
        "Epochs": [row.epochs for row in rows],
        "Seeds": [len(row.results) for row in rows],
        "Training precision": [", ".join(sorted({r.training.precision for r in row.results})) for row in rows],
    }


def ranking(standings: Sequence[Standing], brief: bool = False) -> Table:
    """`brief` keeps what fits a terminal: the headline score, plugins' metrics and the latency."""
    rows, frontier = [standing.row for standing in standings], unbeaten(standings)
    columns: dict[str, list[Cell]] = {
        "Rank": [standing.rank for standing in standings],
        "Model": [row.title for row in rows],
        f"{score_name(standings)} (%)": [percent(standing.estimate.score) for standing in standings],
        "95% interval": [s.interval and " to ".join(f"{100 * bound:.1f}" for bound in s.interval) for s in standings],
    }
    timings, conditions = [row.timing for row in rows], _conditions(rows)
    costs: dict[str, list[Cell]] = {
        "Latency (ms)": [f"{t.median_ms:.1f}{' (noisy)' * t.noisy}" if t else None for t in timings]
    }
    if not brief:
        if rows[0].first.outcomes.task == "classification":
            columns["Kappa"] = [number(row.mean("kappa"), 3) for row in rows]
        else:
            columns["mAP50-95 (%)"] = [percent(row.mean("ap50_95")) for row in rows]
        costs["Unbeaten"] = ["✓" if row.name in frontier else "" for row in rows]
        costs["Parameters (M)"] = [number(row.first.parameters / 1e6) for row in rows]
        costs["GFLOPs"] = [number(row.first.gflops) for row in rows]
        costs |= {name: values for name, values in conditions.items() if len(set(values)) > 1}
    extras = {name: e.percent for row in rows for r in row.results for name, e in sorted(r.extra_metrics.items())}
    for name, in_percent in extras.items():
        heading = name + " (%)" * in_percent
        columns[heading + " (plugin)" * (heading in columns | costs)] = [_extra(row, name, in_percent) for row in rows]
    columns |= costs

    data = rows[0].first.dataset
    note = (
        f"Measured on {plural(data.images['test'], ('synthetic ' * data.synthetic) + 'test image')} in "
        f"{plural(standings[0].estimate.groups, 'independent group')}. A model shares the rank above it "
        "unless a model of that rank beats it in a paired test (5% level, Holm's correction)."
    )
    if shared := [f"{name.lower()} {values[0]}" for name, values in conditions.items() if name not in columns]:
        note += f" For all rows: {', '.join(shared)}."
    if any(len(row.results) == 1 for row in rows):
        note += " With one seed, intervals and ranks allow for the test images only, not for luck in training."
    if hardware := next((row.timing.column for row in rows if row.timing), None):
        note += (
            f" Latency is the median for one image on {hardware}. Unbeaten: no other model is at least as "
            "good on both score and latency."
        )
    return Table("Ranking", list(columns), list(zip(*columns.values(), strict=True)), note)


def change_cells(step: Change) -> list[Cell]:
    bounds = step.interval and " to ".join(f"{round(100 * bound, 1) + 0.0:+.1f}" for bound in step.interval)
    return [f"{round(100 * step.value, 2) + 0.0:+.2f}", bounds]


def direction(step: Change) -> int:
    """1 or -1 where the interval lies wholly on that side of zero, and else 0."""
    return 0 if step.interval is None else (step.interval[0] > 0) - (step.interval[1] < 0)


def ablation_steps(standings: Sequence[Standing]) -> Table | None:
    by_name, cells = {standing.row.name: standing for standing in standings}, []
    for after in sorted(standings, key=lambda standing: (len(standing.row.about.modules), standing.row.name)):
        if before := by_name.get(after.row.about.extends or ""):
            step = change(before.estimate, after.estimate)
            added = ", ".join(m for m in after.row.about.modules if m not in before.row.about.modules)
            old, new = before.row.timing, after.row.timing
            slower = f"{new.median_ms - old.median_ms:+.1f}" if old and new else None
            verdict = ("cannot tell", "helps", "hurts")[direction(step)]
            cells.append([added or None, before.row.title, after.row.title, *change_cells(step), verdict, slower])
    columns = [
        "Adding",
        "To",
        "Gives",
        f"{score_name(standings)} change",
        "95% interval",
        "Verdict",
        "Latency change (ms)",
    ]
    note = "Changes are in points, on the same test images. Each interval stands alone, without correction."
    return Table("What each step changes", columns, cells, note) if cells else None
