"""A paragraph for a paper's methods section. It says only what the result files hold."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from teabench.display import formats, latex
from teabench.display.table import listing, plural
from teabench.report.references import Reference, reference
from teabench.report.standings import Standings
from teabench.results.result import Result
from teabench.results.row import Row
from teabench.results.training import Training
from teabench.suites.suite import Paper

OPTIMISERS = {"adamw": "AdamW", "sgd": "SGD", "muon": "Muon and AdamW"}
_MOST_CLASSES = 12


@dataclass(frozen=True)
class Cite:
    citation: str


Words = Iterator[str | Cite]


def _cited(name: str, citation: str | None) -> Words:
    yield name
    if citation:
        yield Cite(citation)


def _trainings(row: Row) -> list[Training]:
    return [result.training for result in row.results if result.training]


def _by_model(rows: Sequence[Row], fact: Callable[[Row], str]) -> str:
    """The fact that all rows share, or else each with its models, of which the largest set is `the others`."""
    titles: dict[str, list[str]] = {}
    for row in rows:
        titles.setdefault(fact(row), []).append(row.title)
    *rarer, (usual, most) = sorted(titles.items(), key=lambda item: len(item[1]))
    if not rarer:
        return usual
    parts = [f"{text} for {listing(names)}" for text, names in rarer]
    return f"{', '.join(parts)}, and {usual} for {'the others' if len(most) > 1 else most[0]}"


def _data(first: Result) -> Words:
    data, classes = first.dataset, first.outcomes.classes
    yield from _cited(f"We used the dataset {data.title or data.name}", data.citation)
    images = plural(sum(data.images.values()), "synthetic image" if data.synthetic else "image")
    names = f" ({', '.join(classes)})" if len(classes) <= _MOST_CLASSES else ""
    if first.protocol.folds and data.spare_copies:  # a fold's count lacks the copies of its own test images
        images = f"at least {images}"
    yield f", with {images} of {len(classes)} {'class' if len(classes) == 1 else 'classes'}{names}. "


def _split(row: Row) -> Words:
    first, ranked = row.first, len(row.repeats[0])
    protocol, data = first.protocol, first.dataset
    train, val, test = data.images["train"], data.images["val"], data.images["test"]
    sizes = f"{train:,} training, {val:,} validation and {test:,} test images"
    if protocol.folds:
        yield (
            f"The images were dealt into {protocol.folds} stratified folds (seed {protocol.split_seed}). Each fold "
            f"was the test set in turn, and the rest was split {protocol.split[0]:g}:{protocol.split[1]:g} for "
            f"training and validation, which gave {sizes} for the first. "
        )
        if ranked < protocol.folds:
            yield f"Only {ranked} of the folds had been run. "
    elif data.own_split:
        yield f"The split followed the dataset's own, and had {sizes}. "
    else:
        shares = ":".join(f"{share:g}" for share in protocol.split)
        yield f"A stratified {shares} split (seed {protocol.split_seed}) gave {sizes}. "
    yield "Images of one group, and those found to be copies, were kept within one part of the split. "
    left_out = {"for leaking across the split": data.leaked, "as copies of a scored image": data.spare_copies}
    reasons = [f"{plural(count, 'image')} {why}" for why, count in left_out.items() if count]
    reasons += [f"{plural(data.unreadable, 'image')} as unreadable"] if data.unreadable else []
    if reasons:
        yield f"We left out {listing(reasons)}. "


def _models(rows: Sequence[Row]) -> Words:
    yield "We compared " if len(rows) > 1 else "We evaluated "
    for place, row in enumerate(rows):
        if place:
            yield " and " if place == len(rows) - 1 else ", "
        yield from _cited(row.title, row.about.citation)
    yield ". "
    if elsewhere := [row.title for row in rows if row.first.training is None]:
        yield f"The training of {listing(elsewhere)} was done outside teabench, which only scored the predictions. "


def _first_weights(row: Row) -> str:
    usual = {"none": "random", "not stated": "of unstated origin"}
    return usual.get(row.pretraining, f"pretrained ({row.pretraining})")


def _optimiser(row: Row) -> str:
    recipe = row.first.recipe
    assert recipe
    return OPTIMISERS[recipe.optimizer] + (" with a moving average of the weights" if recipe.ema else "")


def _training(rows: Sequence[Row], subject: str) -> Words:
    protocol, headline = rows[0].first.protocol, rows[0].first.task.headline
    augmentation = f"the augmentations {listing(protocol.augmentation)}" if protocol.augmentation else "no augmentation"
    each = " on each fold" if protocol.folds else ""
    yield (
        f"{subject} used inputs of {protocol.image_size} px, batches of {protocol.batch_size} and {augmentation}. "
        f"It was run{each} with {_by_model(rows, lambda row: plural(len(row.repeats), 'seed'))}, and lasted "
        f"{_by_model(rows, lambda row: plural(row.epochs or 0, 'epoch'))}. "
        f"The first weights were {_by_model(rows, _first_weights)}. "
        f"The optimiser was {_by_model(rows, _optimiser)}. "
    )
    yield from _tuning(rows)
    curves = [training.curve for row in rows for training in _trainings(row)]
    if any(epoch.val_score is None for curve in curves for epoch in curve):
        yield "The last quarter of the epochs were validated, and every third before them. "
    yield f"The weights with the best validation {headline.label} were scored on the test images in fp32. "


def _inputs(rows: Sequence[Row]) -> Words:
    protocol = rows[0].first.protocol
    if protocol.tile_size:
        yield (
            f"Each input was a window of {protocol.tile_size:,} photo pixels. Training drew windows at random, and "
            "whole photos were scored and timed, from overlapping windows merged across their seams. "
        )
    if own := [row.title for row in rows if row.first.training and not row.first.recipe]:
        yield f"We left {listing(own)} to a fitting method of the model's own, on unaugmented images. "


def _rate(row: Row) -> str:
    tuning = row.tunings[0]
    return "searched" if tuning.stated is None else f"{tuning.stated:g}"


def _head_rate(row: Row) -> str:
    return f"{row.head_rate:g}"


def _tuning(rows: Sequence[Row]) -> Words:
    warms_up = all(row.first.recipe and row.first.recipe.warmup for row in rows)
    schedule = "followed a linear warm-up and a cosine decay" if warms_up else "followed a cosine decay"
    yield f"The learning rate {schedule}, and its peak was {_by_model(rows, _rate)}. "
    if raised := [row for row in rows if row.head_rate]:
        yield f"A new last layer started at zero, and its rate was at least {_by_model(raised, _head_rate)}. "
    tunings = [tuning for row in rows for tuning in row.tunings]
    if search := next((tuning for tuning in tunings if tuning.trials), None):
        yield (
            f"A search took the best on validation of {len(search.trials)} short trainings at "
            f"{search.trial_image_size} px, on each run's own training images. "
        )
    if collapsed := sum(bool(tuning.collapsed) for tuning in tunings):
        yield f"We repeated at a lower rate {plural(collapsed, 'run')} that had collapsed. "


def _statistics(standings: Standings) -> Words:
    rows, metric = standings.rows, standings.metric
    steps = []
    if len(rows[0].repeats[0]) > 1:
        steps.append("pooled over folds" if metric.pooled else "averaged over folds")
    if any(len(row.repeats) > 1 for row in rows):
        steps.append("averaged over seeds")
    yield f"The main score was {metric.label}" + (f", {listing(steps)}. " if steps else ". ")
    yield f"Here, {rows[0].first.task.views.definitions} "
    yield "The variance of a score was taken from a jackknife over whole groups of test images"
    repeated = [row for row in rows if len(row.results) > 1]
    if len(repeated) == len(rows):
        yield " and from the spread between runs. "
    elif repeated:
        yield " and, for models with several runs, from the spread between those. "
    else:
        yield ", and does not allow for luck in training. "
    if repeated:
        folded = len(rows) > 1 and len(rows[0].repeats[0]) > 1
        reasons = "for the small number of runs" + (" and for folds that share training images" if folded else "")
        yield f"It was widened {reasons}, by factors set by simulation. "
    method = "Wilson's" if any(map(math.isfinite, metric.range)) else "Student's"
    yield f"Its 95% interval is {method} at that variance, and is for new images from the same source. "
    if len(rows) > 1:
        yield (
            "Models were compared on the same images by paired t-tests at the 5% level, with a least variance where "
            "few images differ. Ranks use Holm's correction, and the intervals of single differences use none. "
        )


def _versions(trainings: Iterable[Training]) -> dict[str, str]:
    found: dict[str, set[str]] = {}
    for training in trainings:
        for name, version in training.versions.items():
            found.setdefault(name, set()).add(version)
    return {name: " or ".join(sorted(found[name])) for name in sorted(found)}


def _hardware(rows: Sequence[Row], trained: Sequence[Row]) -> Words:
    trainings = [training for row in trained for training in _trainings(row)]
    versions = _versions(trainings)
    own = f"teabench {versions.pop('teabench', '')}".strip()
    if trainings:
        machines = " and on ".join(sorted({training.hardware for training in trainings}))
        precisions = " or ".join(sorted({training.precision for training in trainings}))
        yield f"Training ran in {precisions} on {machines}. "
    if timing := next((row.timing for row in rows if row.timing), None):
        yield f"Latency is the median time for one image on {timing.column}. "
    yield from _cited(f"The software was {own}", f"{own}: train, score and time image models. Software")
    yield f" with {listing([f'{name} {version}' for name, version in versions.items()])}." if versions else "."


class Methods:
    """The paragraph in Markdown and LaTeX, and what it cites."""

    def __init__(self, standings: Standings, papers: Sequence[Paper]) -> None:
        rows = standings.rows
        trained = [row for row in rows if row.first.training]
        words = [*_data(rows[0].first), *_split(rows[0]), *_models(rows)]
        words += _inputs(rows)
        if looped := [row for row in rows if row.tunings]:
            words += _training(looped, "Training" if len(looped) == len(rows) else "All other training")
        words += [*_statistics(standings), *_hardware(rows, trained)]
        self._parts = [reference(word.citation, papers) if isinstance(word, Cite) else word for word in words]

    @property
    def references(self) -> list[Reference]:
        return [part for part in self._parts if isinstance(part, Reference)]

    def _text(self, escape: Callable[[str], str], cite: Callable[[str], str]) -> str:
        pieces = []
        for part in self._parts:
            if isinstance(part, Reference):
                pieces.append(cite(part.key))
            else:  # escaping strips a text
                pieces.append(part.replace(part.strip(), escape(part), 1))
        return "".join(pieces)

    def markdown(self) -> str:
        return self._text(formats.escape, lambda key: rf" \[{key}\]")

    def latex(self) -> str:
        return latex.snippet(
            [r"\begin{sloppypar}", self._text(latex.prose, r"~\cite{{{}}}".format), r"\end{sloppypar}"]
        )
