"""A classifier's predictions and truth as CSV."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from teabench.data.readers.sheets import SHEET_SUFFIXES
from teabench.data.records import Record
from teabench.display.spreadsheet import csv_text
from teabench.metrics.outcomes import Outcomes
from teabench.tasks.answers import Answers
from teabench.tasks.classification.external import classification_outcomes, read_answers
from teabench.tasks.classification.layouts import folders
from teabench.tasks.task import Exchange, Prediction

_COLUMNS = ("file", "label", "confidence")


class CsvExchange(Exchange):
    suffix, format = ".csv", "CSV"
    truth_suffixes = SHEET_SUFFIXES

    layouts = MappingProxyType({"folders": folders})

    def rows(self, predictions: Mapping[str, Prediction], classes: Sequence[str], threshold: float | None) -> list[Any]:
        return [
            {"file": file, "label": classes[found.argmax()], "confidence": round(float(found.max()), 4)}
            for file, found in predictions.items()
        ]

    def text(self, rows: Sequence[Mapping[str, Any]]) -> str:
        return csv_text([_COLUMNS, *([row[column] for column in _COLUMNS] for row in rows)])

    def counts(self, prediction: Prediction, classes: Sequence[str], threshold: float) -> list[int]:
        return [int(number == prediction.argmax()) for number in range(len(classes))]

    def described(self, prediction: Prediction, classes: Sequence[str], threshold: float) -> dict[str, Any]:
        return {
            "label": classes[prediction.argmax()],
            "confidence": float(prediction.max()),
            "probabilities": dict(zip(classes, prediction.tolist(), strict=True)),
        }

    def truth(self, records: Sequence[Record], classes: Sequence[str]) -> str:
        return csv_text([("file", "label"), *((record.file, record.label) for record in records)])

    def answers(self, truth: Path, encoding: str | None) -> Answers:
        return read_answers(truth, encoding)

    def outcomes(self, answers: Answers, predictions: Path, encoding: str | None, threshold: float | None) -> Outcomes:
        return classification_outcomes(answers, predictions, encoding)
