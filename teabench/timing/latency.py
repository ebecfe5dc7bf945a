"""Measuring latency and throughput. Models take turns, so that a busy moment hurts them all alike."""

import gc
import itertools
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from teabench.training.devices import synchronize

Predict = Callable[[Tensor], object]
NOISY = 0.05
"""A larger spread between rounds is measured again, and flagged if it stays."""
_TURN_SECONDS, _MIN_CALLS = 0.12, 3


@dataclass(frozen=True)
class Latency:
    median_ms: float
    p90_ms: float
    spread: float


def _clock(predict: Predict, pixels: Tensor) -> float:
    synchronize(pixels.device)
    start = time.perf_counter()
    predict(pixels)
    synchronize(pixels.device)
    return time.perf_counter() - start


def turn(predict: Predict, pixels: Tensor, first: int = 0) -> list[float]:
    """The seconds for each of a short series of single images, after one that warms the caches."""
    images = itertools.islice(itertools.cycle(pixels.split(1)), first, None)
    predict(pixels[:1])
    seconds: list[float] = []
    while len(seconds) < _MIN_CALLS or sum(seconds) < _TURN_SECONDS:
        seconds.append(_clock(predict, next(images)))
    return seconds


def _rounds(models: Mapping[str, Predict], pixels: Tensor, rounds: int) -> dict[str, Latency]:
    turns: dict[str, list[list[float]]] = {name: [] for name in models}
    gc.disable()
    try:
        for _ in range(rounds):
            for name, predict in models.items():
                turns[name].append(turn(predict, pixels, sum(map(len, turns[name]))))
    finally:
        gc.enable()
    measured = {}
    for name, seconds in turns.items():
        median, p90 = np.percentile(np.concatenate(seconds), [50, 90])
        low, high = np.percentile([np.median(series) for series in seconds], [25, 75])
        measured[name] = Latency(round(1e3 * median, 3), round(1e3 * p90, 3), round((high - low) / median, 4))
    return measured


def latencies(models: Mapping[str, Predict], pixels: Tensor, rounds: int) -> dict[str, Latency]:
    measured = _rounds(models, pixels, rounds)
    noisy = {name: models[name] for name in models if measured[name].spread > NOISY}
    for name, again in _rounds(noisy, pixels, 2 * rounds).items():
        measured[name] = min(measured[name], again, key=lambda latency: latency.spread)
    return measured


def throughput(predict: Predict, pixels: Tensor, rounds: int) -> float:
    """Images a second, for a batch shape that `predict` has already seen."""
    seconds = [_clock(predict, pixels)]
    while sum(seconds) < rounds * _TURN_SECONDS:
        seconds.append(_clock(predict, pixels))
    return round(len(pixels) / float(np.median(seconds)), 2)
