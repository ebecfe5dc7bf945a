"""What a classifier's result keeps of each test image."""

import base64
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from teabench.metrics.outcomes import Count, Outcomes, concatenated, picked

_HALF = "<f2"
_LEAST_PROBABILITY = 1e-30


def _text(logarithms: np.ndarray) -> str:
    return base64.b64encode(logarithms.astype(_HALF).tobytes()).decode()


def pack_probabilities(probabilities: np.ndarray) -> str:
    """Images x classes, as `ClassificationOutcomes.log_probabilities` holds them."""
    return _text(np.log(probabilities.astype(float).clip(_LEAST_PROBABILITY, 1)))


class ClassificationOutcomes(Outcomes):
    """For each test image, the number of its true class and of the predicted one, in `classes`."""

    task: Literal["classification"] = "classification"
    truth: tuple[Count, ...]
    predicted: tuple[Count, ...]
    log_probabilities: str = ""
    """Images x classes: natural logarithms as little-endian 16-bit floats, in base64. Empty if not known."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._check([len(self.truth), len(self.predicted)], max(self.truth + self.predicted, default=0))
        if self.log_probabilities and not (self._logarithms() <= 0).all():
            raise ValueError("a probability is above 1, or not a number")
        return self

    def _logarithms(self) -> np.ndarray:
        values = np.frombuffer(base64.b64decode(self.log_probabilities), _HALF)
        return values.reshape(len(self.truth), len(self.classes))

    @property
    def probabilities(self) -> np.ndarray | None:
        """Images x classes, to about three digits. None if the result does not hold them."""
        return np.exp(self._logarithms().astype(float)) if self.log_probabilities else None

    def class_counts(self) -> list[list[tuple[int, int]]]:
        return [[(label, 1)] for label in self.truth]

    def _selected(self, places: list[int]) -> dict[str, Any]:
        return {
            "truth": picked(self.truth, places),
            "predicted": picked(self.predicted, places),
            "log_probabilities": _text(self._logarithms()[places]) if self.log_probabilities else "",
        }

    def _joined(self, parts: Sequence[Self]) -> dict[str, Any]:
        known = all(part.log_probabilities for part in parts)
        return {
            "truth": concatenated(parts, "truth"),
            "predicted": concatenated(parts, "predicted"),
            "log_probabilities": _text(np.concatenate([part._logarithms() for part in parts])) if known else "",
        }
