"""What limits a leaderboard's scores. It stands at the top of the page."""

from collections.abc import Iterator, Sequence

from teabench.display.table import percent, plural
from teabench.errors import some
from teabench.metrics import uncertainty
from teabench.metrics.outcomes import Outcomes
from teabench.results.result import DatasetInfo, Result
from teabench.results.row import Row


def _of_data(data: DatasetInfo) -> Iterator[str]:
    if data.synthetic:
        yield "Synthetic data: these scores show how teabench works, not how the models do on real photos."
    if data.expected_fingerprint not in (None, data.fingerprint):
        yield (
            f"The data's fingerprint, {data.fingerprint}, differs from its spec's, {data.expected_fingerprint}. "
            "The photos or labels are not those of other leaderboards on this dataset."
        )
    counts = {
        "Left out of scoring for leaking across the given split": data.leaked,
        "Left out of scoring as copies of a scored image": data.spare_copies,
        "Skipped as unreadable": data.unreadable,
        "Taken as background for having no label file, so any object found there is a false alarm": data.background,
    }
    yield from (f"{what}: {plural(count, 'image')}." for what, count in counts.items() if count)


def _of_classes(row: Row) -> Iterator[str]:
    results = row.repeats[0]
    classes, where = results[0].outcomes.classes, " in at least one fold" if len(results) > 1 else ""
    tested = {label for result in results for image in result.outcomes.class_counts() for label, _ in image}
    if untested := [name for label, name in enumerate(classes) if label not in tested]:
        yield f"No test image shows {some(untested, 10)}, so the scores say nothing about that."
    if untrained := sorted({name for result in results for name in result.dataset.untrained}):
        yield f"No training image shows {some(untrained, 10)}{where}, so no model could learn that."
    if unvalidated := sorted({name for result in results for name in result.dataset.unvalidated} - {*untrained}):
        yield f"No validation image shows {some(unvalidated, 10)}{where}, so the choice of weights ignores that."


def _of_folds(rows: Sequence[Row], results: Sequence[Result]) -> Iterator[str]:
    ranked, folds = len(rows[0].repeats[0]), rows[0].first.protocol.folds
    if folds and ranked < folds:
        yield f"Unfinished: the ranking uses {ranked} of the {folds} folds, which are those that every row has."
    if absent := sorted({result.model for result in results} - {row.name for row in rows}):
        yield f"Not ranked, for lack of those folds: {some(absent, 10)}."


def _is_at_chance(row: Row) -> bool:
    """Whether it scores no more than chance, or has an interval that reaches it and is not far above."""
    task = row.first.task
    chance, estimate = task.chance(Outcomes.joined(row.runs[0])), row.estimate(task.headline)
    low, _ = uncertainty.interval(estimate) or (estimate.score, None)
    return low <= chance and estimate.score <= chance + (1 - chance) / 4


def _of_rows(rows: Sequence[Row]) -> Iterator[str]:
    if at_chance := [row.title for row in rows if _is_at_chance(row)]:
        yield (
            f"At or near chance: {some(at_chance, 10)}. Such a row says that the training failed or was too short, "
            "and little about the model."
        )
    if retried := [row.title for row in rows if any(tuning.collapsed for tuning in row.tunings)]:
        yield f"Trained again at a lower learning rate after a run collapsed on validation: {some(retried, 10)}."
    if elsewhere := [row.title for row in rows if row.first.training is None]:
        yield (
            f"Trained elsewhere: {some(elsewhere, 10)}. teabench scored the predictions, and cannot vouch for the "
            "training or for what it saw."
        )


def cautions(rows: Sequence[Row], results: Sequence[Result]) -> list[str]:
    """What a reader must know before reading any score."""
    return [*_of_data(rows[0].first.dataset), *_of_classes(rows[0]), *_of_folds(rows, results), *_of_rows(rows)]


def of_single_runs(rows: Sequence[Row]) -> list[str]:
    """What the intervals leave out, if a row has only one run."""
    if any(len(row.results) == 1 for row in rows):
        return ["With one run, intervals and ranks allow for the test images only, not for luck in training."]
    return []


def border_control(rows: Sequence[Row]) -> str | None:
    """What the photos' borders alone score, if the task has that control."""
    row = next((row for row in rows if row.first.dataset.border_score is not None), None)
    if row is None:
        return None
    score, chance = row.first.dataset.border_score or 0, row.first.task.chance(Outcomes.joined(row.runs[0]))
    return control_sentence(score, chance)


def control_sentence(score: float, chance: float) -> str:
    text = (
        f"Control: the photos' border pixels alone score {percent(score, 0)}%, where always naming the largest "
        f"class scores {percent(chance, 0)}%."
    )
    if score > chance + (1 - chance) / 5:
        return f"{text} The background gives the class away, so a model's score is not all about the subject."
    return f"{text} The background tells little."
