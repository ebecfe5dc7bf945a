"""The foot of a leaderboard: how it was made, and how to make it again."""

import shlex
from collections.abc import Mapping, Sequence

from teabench.display.table import Cell, Table, number, plural
from teabench.report.standings import timings_of
from teabench.results.result import DatasetInfo, Failure, Result
from teabench.results.row import Row
from teabench.results.timing import Timing


def cautions(data: DatasetInfo) -> list[str]:
    """What a reader must know before reading any score."""
    found = []
    if data.synthetic:
        found.append("Synthetic data: these scores show how teabench works, not how the models do on real photos.")
    if data.expected_fingerprint not in (None, data.fingerprint):
        found.append(
            f"The data's fingerprint, {data.fingerprint}, differs from its spec's, {data.expected_fingerprint}. "
            "The photos, labels or split are not those of other leaderboards on this dataset."
        )
    if data.leaked:
        found.append(f"Left out of scoring for leaking across the given split: {plural(data.leaked, 'image')}.")
    if data.unreadable:
        found.append(f"Skipped as unreadable: {plural(data.unreadable, 'image')}.")
    return found


def missing(failures: Sequence[Failure]) -> Table:
    rows = [[f.model, "unavailable" if f.seed is None else f"seed {f.seed} failed", f.cause] for f in failures]
    return Table("Missing from the ranking", ["Model", "Status", "Cause"], rows)


def timing_table(timings: Mapping[str, Timing]) -> Table:
    """The timings of several models on one piece of hardware."""
    rows: list[list[Cell]] = []
    for title, t in timings.items():
        form = t.precision + ", BatchNorm folded" * t.folded + ", CUDA graph" * t.cuda_graph
        spread = f"{100 * t.spread:.1f}{' (noisy)' * t.noisy}"
        speed, memory = number(t.images_per_second, 1), number(t.peak_memory_mb, 0)
        rows.append([title, number(t.median_ms), number(t.p90_ms), spread, speed, memory, form])
    sizes = " or ".join(map(str, sorted({timing.batch_size for timing in timings.values()})))
    note = (
        "Latency is for one test image, from pixels on the device to predictions on the host. Models take turns, "
        "and each one's fastest turns count. Spread is the interquartile range between those. "
        f"Images/s is for batches of {sizes}."
    )
    columns = ["Model", "Median (ms)", "p90 (ms)", "Spread (%)", "Images/s", "Peak memory (MB)", "Timed as"]
    return Table(f"Timing on {next(iter(timings.values())).column}", columns, rows, note)


def timing_tables(rows: Sequence[Row]) -> list[Table]:
    """One table for each piece of hardware, so that no column mixes two."""
    timings = {row.title: timings_of(row.results) for row in rows}
    return [
        timing_table({title: found[hardware] for title, found in timings.items() if hardware in found})
        for hardware in sorted({column for found in timings.values() for column in found})
    ]


def protocol_table(result: Result) -> Table:
    protocol, data = result.protocol, result.dataset
    shares = ":".join(f"{share:g}" for share in protocol.split)
    split = "the dataset's own" if data.own_split else f"stratified {shares}, seed {protocol.split_seed}"
    rows: list[list[Cell]] = [
        ["Split", f"{split}; copies and groups stay together"],
        ["Images", ", ".join(f"{data.images[part]:,} {part}" for part in ("train", "val", "test"))],
        ["Image size", f"{protocol.image_size} px"],
        ["Epochs", str(protocol.epochs)],
        ["Batch size", str(protocol.batch_size)],
        ["Augmentation", ", ".join(protocol.augmentation) or "none"],
        ["Weights scored", "those of the epoch with the best validation score, run in fp32"],
    ]
    return Table("Protocol", ["Setting", "Value"], rows)


def recipe_table(rows: Sequence[Row]) -> Table:
    cells = []
    for row in rows:
        recipe = row.first.recipe
        optimiser = {"adamw": "AdamW", "sgd": "SGD"}[recipe.optimizer] + " with EMA" * recipe.ema
        kept = ", ".join(str(result.training.best_epoch) for result in row.results)
        rate, decay = f"{recipe.learning_rate:g}", f"{recipe.weight_decay:g}"
        cells.append([row.title, optimiser, rate, decay, kept, row.about.plugin, row.about.citation])
    columns = ["Model", "Optimiser", "Learning rate", "Weight decay", "Epoch kept", "Plugin", "Source"]
    return Table("Recipes", columns, cells)


def credit_table(result: Result) -> Table:
    data = result.dataset
    facts = {
        "Dataset": (data.title or data.name) + " (synthetic)" * data.synthetic,
        "Classes": ", ".join(result.outcomes.classes),
        "Source": data.source,
        "Licence": data.licence,
        "Citation": data.citation,
        "Fingerprint": data.fingerprint,
    }
    return Table("Data", ["Item", "Value"], [[name, value] for name, value in facts.items() if value])


def hardware_table(rows: Sequence[Row]) -> Table:
    trained: dict[tuple[str, str], dict[str, None]] = {}
    for row in rows:
        for result in row.results:
            versions = ", ".join(f"{name} {version}" for name, version in sorted(result.versions.items()))
            trained.setdefault((result.hardware, versions), {})[row.title] = None
    cells = [
        [*key, "all" if len(models) == len(rows) else ", ".join(models)] for key, models in sorted(trained.items())
    ]
    return Table("Hardware", ["Trained on", "Software", "Models"], cells)


def command(rows: Sequence[Row]) -> str:
    first = rows[0].first
    seeds = 1 + max(result.seed for row in rows for result in row.results)
    files = sorted({row.about.plugin for row in rows if row.about.plugin.endswith(".py")})
    words = ["teabench", "run", "--suite", first.suite, *first.dataset.arguments, "--seeds", str(seeds)]
    words += [word for file in files for word in ("--plugin", file)]
    return shlex.join([*words, "--models", ",".join(sorted(row.name for row in rows))])
