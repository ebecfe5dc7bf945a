"""Outcomes from any framework's table of predicted classes."""

from pathlib import Path

from teabench.console import warn
from teabench.data.names import parts
from teabench.data.readers.sheets import read_sheet
from teabench.display.spreadsheet import unguarded
from teabench.errors import TeabenchError, some
from teabench.tasks.classification.outcomes import ClassificationOutcomes
from teabench.tasks.pairing import pair


def _labels(path: Path, encoding: str | None) -> dict[str, str]:
    sheet = read_sheet(path, encoding)
    if sheet is None or "label" not in sheet.columns or not sheet.rows:
        raise TeabenchError(f"{path} needs the headings 'file' and 'label', and at least one row.")
    labels: dict[str, str] = {}
    for number, cells in sheet.rows:
        if "label" not in cells:
            raise TeabenchError(f"{path}, row {number}: the label is blank.")
        file, label = "/".join(parts(unguarded(cells["file"]))), unguarded(cells["label"])
        if labels.setdefault(file, label) != label:
            raise TeabenchError(f"{path}, row {number}: an earlier row gives {file} another label.")
    return labels


def classification_outcomes(truth: Path, predictions: Path, encoding: str | None) -> ClassificationOutcomes:
    true, predicted = _labels(truth, encoding), _labels(predictions, encoding)
    pairs = pair(predicted, true, predictions)
    if absent := [file for file in true if file not in pairs]:
        raise TeabenchError(f"{predictions} has no prediction for {some(absent)}.")
    guesses = [predicted[pairs[file]] for file in true]
    if strangers := sorted(set(guesses) - set(true.values())):
        warn(f"Predicted, but never in the truth: {some(map(repr, strangers))}. Check the spelling.")
    numbers = {name: number for number, name in enumerate(sorted({*true.values(), *guesses}))}
    return ClassificationOutcomes(
        classes=tuple(numbers),
        groups=tuple(range(len(true))),
        truth=tuple(numbers[label] for label in true.values()),
        predicted=tuple(numbers[label] for label in guesses),
    )
