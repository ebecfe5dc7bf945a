"""Outcomes from any framework's table of predicted classes."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from teabench.console import warn
from teabench.data.names import class_name, parts, words
from teabench.data.readers.sheets import Sheet, read_sheet, with_label
from teabench.data.records import Record
from teabench.display.spreadsheet import unguarded
from teabench.errors import TeabenchError, some
from teabench.tasks.answers import Answers
from teabench.tasks.classification.outcomes import ClassificationOutcomes
from teabench.tasks.pairing import all_among, pair

_PREDICTION = re.compile(r"\b(pred(s|ict|icted|ictions?)?|y ?(pred|hat)|top 1|guess)\b|预测")
_CONFIDENCE = re.compile(r"\b(prob\w*|conf\w*|scores?|logits?|time|correct)\b|概率|置信")


def _sheet(path: Path, encoding: str | None) -> Sheet:
    sheet = read_sheet(path, encoding)
    if sheet is None or not sheet.rows:
        raise TeabenchError(f"{path} needs the headings 'file' and 'label', and at least one row.")
    return sheet


def _labels(sheet: Sheet, path: Path) -> dict[str, str]:
    if "label" not in sheet.columns:
        raise TeabenchError(f"{path} needs a heading 'label' beside 'file'.")
    labels: dict[str, str] = {}
    for number, cells in sheet.rows:
        if "label" not in cells:
            raise TeabenchError(f"{path}, row {number}: the label is blank.")
        file, label = _file(cells), class_name(unguarded(cells["label"]))
        if labels.setdefault(file, label) != label:
            raise TeabenchError(f"{path}, row {number}: an earlier row gives {file} another label.")
    return labels


def _file(cells: Mapping[str, str]) -> str:
    return "/".join(parts(unguarded(cells["file"])))


def read_answers(path: Path, encoding: str | None) -> Answers:
    """The truth in a table, whose photos need not be there."""
    labels = _labels(with_label(_sheet(path, encoding), str(path)), path)
    return Answers([Record(file, "", 0, 0, label) for file, label in labels.items()], sorted(set(labels.values())))


def _prediction_column(sheet: Sheet, path: Path) -> str | None:
    spelt = {column: " ".join(words(column)) for column in sheet.columns}
    found = [column for column, text in spelt.items() if _PREDICTION.search(text) and not _CONFIDENCE.search(text)]
    if len(found) > 1:
        raise TeabenchError(f"{path} has predictions under both {some(map(repr, found))}. Keep one of the columns.")
    return found[0] if found else None


def _refuse_truth_as_prediction(sheet: Sheet, classes: Sequence[str], path: Path) -> None:
    """For a table whose labels are all right: another column of classes would be the real predictions."""
    for column in sheet.columns:
        pairs = [(cells.get(column), cells["label"]) for _, cells in sheet.rows]
        if all(other in classes for other, _ in pairs) and any(other != label for other, label in pairs):
            raise TeabenchError(
                f"{path}: its labels equal the truth, and '{column}' holds classes too. Head the column "
                "that is to be scored 'prediction'."
            )


def _check_names(guesses: Sequence[str], truth: Sequence[str], classes: Sequence[str], path: Path) -> None:
    """Refuse classes that are written or numbered otherwise than the truth's."""
    strangers = sorted(set(guesses) - set(classes))
    if not strangers:
        return
    folded = {name.casefold() for name in classes}
    misfit = set(guesses).isdisjoint(classes) or any(name.casefold() in folded for name in strangers)
    if all(name.isdecimal() for name in (*guesses, *truth)):
        gaps = [int(guess) - int(true) for guess, true in zip(guesses, truth, strict=True)]
        misfit |= max(gaps.count(1), gaps.count(-1)) > max(gaps.count(0), len(gaps) / 2)
    if misfit:
        raise TeabenchError(
            f"{path} predicts {some(map(repr, strangers))}, but the truth's classes are {some(map(repr, classes))}. "
            "Write or number the classes as the truth does."
        )
    warn(f"Predicted, but never in the truth: {some(map(repr, strangers))}. Check the spelling.")


def classification_outcomes(answers: Answers, predictions: Path, encoding: str | None) -> ClassificationOutcomes:
    """Score a table's prediction column, or else its labels. Every true image needs a row."""
    sheet = _sheet(predictions, encoding)
    column = _prediction_column(sheet, predictions)
    sheet = sheet.renamed(column, "label") if column else with_label(sheet, str(predictions))
    predicted = _labels(sheet, predictions)
    answers = answers.meant(lambda part: all_among(predicted, (r.file for r in part.records), predictions), predictions)
    true = {record.file: str(record.label) for record in answers.records}
    pairs = pair(predicted, true, predictions)
    if absent := [file for file in true if file not in pairs]:
        raise TeabenchError(f"{predictions} has no prediction for {some(absent)}.")
    truth = list(true.values())
    guesses = [answers.named(predicted[pairs[file]]) or predicted[pairs[file]] for file in true]
    if column is None and guesses == truth:
        _refuse_truth_as_prediction(sheet, answers.classes, predictions)
    _check_names(guesses, truth, answers.classes, predictions)
    classes = tuple(sorted({*answers.classes, *guesses}))
    numbers = {name: number for number, name in enumerate(classes)}
    return ClassificationOutcomes(
        classes=classes,
        groups=tuple(range(len(true))),
        truth=tuple(numbers[label] for label in truth),
        predicted=tuple(numbers[label] for label in guesses),
    )
