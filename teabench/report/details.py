"""The foot of a leaderboard: how it was made, and how to make it again."""

import re
import shlex
from collections.abc import Mapping, Sequence
from statistics import mean

from teabench.display.table import Best, Cell, Table, number, plural
from teabench.report.methods import OPTIMISERS
from teabench.report.standings import Standings, timings_of
from teabench.results.result import Failure, Result
from teabench.results.row import Row
from teabench.results.timing import Timing
from teabench.results.training import Training, Tuning

_FOLDERS = re.compile(r"(?<=/)(?:[A-Za-z]:|~\w*)?[\\/](?:.*[\\/](?=.))?")
"""Those of an absolute path in a model's name, such as `family//home/me/net.yaml`. They are not published."""


def missing(failures: Sequence[Failure]) -> Table:
    rows = [
        [_FOLDERS.sub("", f.model), "unavailable" if f.seed is None else f"{f.run.which} failed", f.cause]
        for f in failures
    ]
    return Table("Missing from the ranking", ["Model", "Status", "Cause"], rows)


def timing_table(timings: Mapping[str, Timing]) -> Table:
    """The timings of several models on one piece of hardware."""
    rows: list[list[Cell]] = []
    for title, t in timings.items():
        spread = f"{100 * t.spread:.1f}" + (" (noisy)" if t.noisy else "")
        speed, memory = number(t.images_per_second, 1), number(t.peak_memory_mb, 0)
        rows.append([title, number(t.median_ms), number(t.p90_ms), spread, speed, memory, t.form])
    sizes = " or ".join(map(str, sorted({timing.batch_size for timing in timings.values()})))
    note = (
        "Latency is for one test image, from pixels on the device to predictions on the host. Models take turns, "
        "and each one's fastest turns count. Spread is the interquartile range between those. "
        f"Images/s is for batches of {sizes}."
    )
    columns = ["Model", "Median (ms)", "p90 (ms)", "Spread (%)", "Images/s", "Peak memory (MB)", "Timed as"]
    best: dict[str, Best] = dict.fromkeys(["Median (ms)", "p90 (ms)", "Peak memory (MB)"], min) | {"Images/s": max}
    if len(sittings := list(dict.fromkeys(timing.sitting for timing in timings.values()))) > 1:
        columns.append("Timing")
        best = {}
        for row, timing in zip(rows, timings.values(), strict=True):
            row.append(1 + sittings.index(timing.sitting))
        note += " Only models of one timing took turns, so compare those alone."
    if any(timing.brief for timing in timings.values()):
        note += " This holds the brief timing that ends a run; `teabench time` gives a careful one."
    return Table(f"Timing on {next(iter(timings.values())).column}", columns, rows, note, best=best)


def timing_tables(rows: Sequence[Row]) -> list[Table]:
    """One table for each piece of hardware, so that no column mixes two."""
    timings = {row.title: timings_of(row.results) for row in rows}
    return [
        timing_table({title: found[hardware] for title, found in timings.items() if hardware in found})
        for hardware in sorted({column for found in timings.values() for column in found})
    ]


def _rates(tunings: Sequence[Tuning]) -> str:
    """The rate of each run, or the one that they share, and how it was come by."""
    rates = [f"{tuning.learning_rate:g}" for tuning in tunings]
    how = ["searched"] if tunings[0].stated is None else []
    if collapsed := sum(bool(tuning.collapsed) for tuning in tunings):
        how.append(f"lowered after a collapse in {plural(collapsed, 'run')}")
    text = ", ".join(rates if len(set(rates)) > 1 else rates[:1])
    return f"{text} ({'; '.join(how)})" if how else text


def _late_gain(trainings: Sequence[Training]) -> str | None:
    gains = [training.late_gain for training in trainings if training.late_gain is not None]
    return f"{100 * mean(gains):+z.1f}" if gains else None


def recipe_table(rows: Sequence[Row]) -> Table:
    cells: list[list[Cell]] = []
    for row in rows:
        recipe, trainings = row.first.recipe, [result.training for result in row.results if result.training]
        how: list[Cell] = ["its own fit" if trainings else "trained elsewhere", None, None, None]
        if recipe:
            optimiser = OPTIMISERS[recipe.optimizer] + (" with EMA" if recipe.ema else "")
            factors = "".join(f"; times {factor:g} for {names}" for names, factor in recipe.rate_factors.items())
            if head_rate := row.head_rate:
                factors += f"; at least {head_rate:g} for a new last layer"
            kept = ", ".join(str(training.best_epoch) for training in trainings)
            how = [optimiser, _rates(row.tunings) + factors, f"{recipe.weight_decay:g}", kept]
        cells.append([row.title, *how, _late_gain(trainings), row.about.plugin])
    columns = ["Model", "Optimiser", "Learning rate", "Weight decay", "Epoch kept", "Late gain", "Plugin"]
    note = (
        "Late gain shows how far a model has converged: the points that its validation score gained within the last "
        "quarter of its epochs, on average. Even near zero, a longer training may score higher."
    )
    return Table("Recipes", columns, cells, note)


def credit_table(result: Result) -> Table:
    data = result.dataset
    facts = {
        "Dataset": (data.title or data.name) + (" (synthetic)" if data.synthetic else ""),
        "Classes": ", ".join(result.outcomes.classes),
        "Source": data.source,
        "Licence": data.licence,
        "Citation": data.citation,
        "Fingerprint": data.fingerprint,
    }
    return Table("Data", ["Item", "Value"], [[name, value] for name, value in facts.items() if value])


def hardware_table(rows: Sequence[Row]) -> Table:
    """Which models were trained on what. It has no rows if all were alike, since the methods then say it all."""
    trained: dict[tuple[str, str], dict[str, None]] = {}
    for row in rows:
        for training in (result.training for result in row.results if result.training):
            versions = ", ".join(f"{name} {version}" for name, version in sorted(training.versions.items()))
            trained.setdefault((training.hardware, versions), {})[row.title] = None
    cells = [[*key, ", ".join(models)] for key, models in sorted(trained.items())]
    differs = len({frozenset(models) for models in trained.values()}) > 1
    return Table("Hardware", ["Trained on", "Software", "Models"], cells if differs else [])


def commands(standings: Standings) -> list[str]:
    """One command for each way in which rows were trained. Together they give the leaderboard again."""
    ways: dict[tuple[tuple[str, ...], int], list[Row]] = {}
    for row in sorted(standings.rows, key=lambda row: row.name):
        if row.first.training:
            seeds = 1 + max(result.seed for result in row.results) // (row.first.protocol.folds or 1)
            ways.setdefault((row.about.arguments, seeds), []).append(row)
    lines = []
    for (arguments, seeds), rows in ways.items():
        first = rows[0].first
        words = ["teabench", "run", "--suite", first.suite, *first.dataset.arguments]
        words += ["--folds", str(first.protocol.folds)] if first.protocol.folds else []
        words += ["--seeds", str(seeds), *arguments]
        words += ["--rank-by", standings.metric.name] if standings.metric != first.task.headline else []
        for file in sorted({row.about.plugin for row in rows if row.about.plugin.endswith(".py")}):
            words += ["--plugin", file]
        lines.append(shlex.join([*words, "--models", ",".join(_FOLDERS.sub("", row.name) for row in rows)]))
    return lines
