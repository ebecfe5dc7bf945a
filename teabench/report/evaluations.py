"""What the trained models score on other test sets and in other runtimes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from teabench.display.table import Best, Cell, Table, best_of, number, plural
from teabench.errors import some
from teabench.files import digest
from teabench.metrics import uncertainty
from teabench.metrics.counts import mean
from teabench.metrics.metric import Metric
from teabench.report.ranking import interval_cell
from teabench.report.standings import Standings, timings_of
from teabench.report.verdicts import Comparison
from teabench.results.result import Evaluation, OtherData, Result
from teabench.results.row import Row
from teabench.results.timing import RUNTIMES, Timing

LARGE_LOSS = 0.02
"""Of the task's headline score. A runtime that loses this much is named at the top of the page."""
Pair = tuple[Result, Evaluation]


@dataclass(frozen=True)
class Evaluated:
    """Those runs of a row that have one evaluation."""

    row: Row
    pairs: Sequence[Pair]

    @property
    def first(self) -> Evaluation:
        return self.pairs[0][1]

    @cached_property
    def _repeats(self) -> list[tuple[Pair, ...]]:
        by_fold: dict[int | None, list[Pair]] = defaultdict(list)
        for pair in self.pairs:
            by_fold[pair[0].fold].append(pair)
        return list(zip(*by_fold.values(), strict=False))  # an unfinished repeat waits for its other folds

    @cached_property
    def before(self) -> Row:
        """The runs on their own test images, in PyTorch."""
        return Row([[result for result, _ in folds] for folds in self._repeats], self.row.title, None)

    @cached_property
    def after(self) -> Row:
        """The same runs as they were evaluated. On another test set, all are repeats on the same photos."""
        repeats = [(pair,) for folds in self._repeats for pair in folds] if self.first.data else self._repeats
        results = [
            [r.model_copy(update={"outcomes": e.outcomes, "metrics": e.metrics}) for r, e in folds] for folds in repeats
        ]
        return Row(results, self.row.title, None)

    @cached_property
    def loss(self) -> float:
        """Of the task's headline score."""
        headline = self.row.first.task.headline
        return round((self.before.score(headline) or 0) - (self.after.score(headline) or 0), 12)


def _pairs(row: Row) -> Iterator[Pair]:
    return ((result, evaluation) for result in row.results for evaluation in result.evaluations)


def _drop(metric: Metric, own: float | None, other: float | None) -> Cell:
    if own is None or other is None:
        return None
    return metric.shown(own - other if metric.higher_is_better else other - own)


def _other_note(data: OtherData, first: Evaluation, metric: Metric) -> str:
    outcomes = first.outcomes
    images = plural(len(outcomes.groups), "synthetic image" if data.synthetic else "image")
    note = (
        f"Measured on {images} of {data.name} in {plural(len(set(outcomes.groups)), 'independent group')}, with no "
        "further training, and averaged over runs. The drop is how much worse that is than the same runs on their "
        f"own test images in PyTorch{', in points' if metric.percent else ''}. "
        f"Left out for leaking from the training data: {plural(data.leaked, 'photo')}. "
        f"Classes left out as unknown to the models: {len(data.unknown_classes)}"
    )
    note += f" ({some(data.unknown_classes, 10)})." if data.unknown_classes else "."
    shown = {label for image in outcomes.class_counts() for label, _ in image}
    if absent := [name for label, name in enumerate(outcomes.classes) if label not in shown]:
        note += f" No image there shows {some(absent, 10)}, so the two scores are not over the same classes."
    return note


def _other_table(data: OtherData, models: Sequence[Evaluated], metric: Metric) -> Table:
    cells: list[list[Cell]] = []
    for model in models:
        own, other = model.before.score(metric), model.after.score(metric)
        bounds = None if other is None else uncertainty.interval(model.after.estimate(metric))
        scores = [metric.shown(other), interval_cell(metric, bounds), metric.shown(own), _drop(metric, own, other)]
        cells.append([model.row.title, len(model.after.results), *scores])
    first, own_heading = models[0].first, f"Own test {metric.heading}"
    title = f"Tested on {data.name}" + (" (synthetic)" if data.synthetic else "")
    title += f" in {RUNTIMES[first.runtime]}" if first.runtime != "torch" else ""
    columns = ["Model", "Runs", metric.heading, "95% interval", own_heading, "Drop"]
    best = dict.fromkeys([metric.heading, own_heading], best_of(metric.higher_is_better)) | {"Drop": min}
    return Table(title, columns, cells, _other_note(data, first, metric), best=best, caption=f"{title} after training")


def other_test_sets(standings: Standings) -> list[Table]:
    """A table for each other test set and runtime. Evaluations that scored different photos never share one."""
    found: dict[tuple[str, ...], dict[str, list[Pair]]] = defaultdict(lambda: defaultdict(list))
    for row in standings.rows:
        for result, evaluation in _pairs(row):
            if evaluation.data:
                photos = digest([evaluation.data.model_dump(), evaluation.outcomes.test_set()])
                found[(*evaluation.place, photos)][row.name].append((result, evaluation))
    tables = []
    for _, pairs in sorted(found.items()):
        models = [Evaluated(row, pairs[row.name]) for row in standings.rows if row.name in pairs]
        assert models[0].first.data
        tables.append(_other_table(models[0].first.data, models, standings.metric))
    return tables


def in_runtimes(rows: Sequence[Row]) -> list[Evaluated]:
    """Each row in each runtime that has scored its own test images."""
    found = []
    for row in rows:
        for runtime in RUNTIMES:
            if pairs := [pair for pair in _pairs(row) if pair[1].place == ("", runtime)]:
                found.append(Evaluated(row, pairs))
    return found


def _timings(model: Evaluated) -> dict[str, Timing]:
    """In the runtime that it was evaluated in, by hardware."""
    return {t.hardware: t for t in timings_of(model.row.results).values() if t.runtime == model.first.runtime}


def _latency(timing: Timing | None) -> Cell:
    if timing is None:
        return None
    return f"{timing.median_ms:.1f}" + (" (noisy)" if timing.noisy else "")


def _runtime_cells(model: Evaluated, metric: Metric, hardware: str) -> list[Cell]:
    before, after = model.before.score(metric), model.after.score(metric)
    change: list[Cell] = [None, None]
    verdict = None
    if before is not None and after is not None:
        step = Comparison(model.after, model.before, metric)
        change, verdict = step.cells, step.verdict("gains", "loses")
    if model.loss >= LARGE_LOSS:
        verdict = "LARGE LOSS" if verdict == "loses" else "large loss, not certain"
    size = mean(evaluation.file_bytes for _, evaluation in model.pairs)
    return [
        *(model.row.title, RUNTIMES[model.first.runtime], len(model.after.results)),
        *(metric.shown(before), metric.shown(after), *change, verdict),
        *(number(size and size / 1e6), _latency(_timings(model).get(hardware))),
    ]


def runtime_table(standings: Standings) -> Table:
    """Each exported file against PyTorch, on the runs that have both. It has no rows if none was scored."""
    models, metric = in_runtimes(standings.rows), standings.metric
    timed = Counter(hardware for model in models for hardware in _timings(model))
    hardware = max(sorted(timed), key=timed.__getitem__, default="")
    columns = ["Model", "Runtime", "Runs", f"PyTorch {metric.heading}", metric.heading, "Change", "95% interval"]
    columns += ["Verdict", "File (MB)", "Latency (ms)"]
    unit = ", in points" if metric.percent else ""
    note = (
        f"The exported file against PyTorch, with the same runs and test images{unit}. Each interval stands alone, "
        f"without correction. A large loss is {100 * LARGE_LOSS:g} points of "
        f"{standings.rows[0].first.task.headline.label} or more."
    )
    note += f" Latency is the median for one image in that runtime on {hardware}." if hardware else ""
    cells = [_runtime_cells(model, metric, hardware) for model in models]
    best: dict[str, Best] = {metric.heading: best_of(metric.higher_is_better), "File (MB)": min}
    return Table("Exported models", columns, cells, note, best=best)


def large_losses(rows: Sequence[Row]) -> list[str]:
    """A caution for each runtime in which a model loses much."""
    losses = defaultdict(list)
    for model in in_runtimes(rows):
        if model.loss >= LARGE_LOSS:
            losses[model.first.runtime].append(f"{model.row.title} {100 * model.loss:.1f}")
    label = rows[0].first.task.headline.label
    return [
        f"Points of {label} lost in {RUNTIMES[runtime]}: {', '.join(models)}. The ranking is of PyTorch's scores."
        for runtime, models in losses.items()
    ]
