"""The one type that both halves of a task speak of."""

from typing import Any

Prediction = Any
"""Of one image: its class probabilities, or its detections."""
