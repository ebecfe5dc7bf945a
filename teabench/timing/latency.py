"""Measuring latency and throughput.

Models take turns, so that a busy moment hurts them all alike. Other work on the machine, or on the
host under a virtual one, only ever adds time, so each model is judged by its fastest turns.
"""

import itertools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from torch import Tensor

from teabench.backend.devices import synchronize
from teabench.backend.graphs import no_collection

Predict = Callable[[Tensor], object]
Turn = list[float]
"""The seconds that each of a short series of calls took."""
NOISY = 0.05
"""With a larger spread between the turns that count, timing goes on, and is flagged if that stays."""
_TURN_SECONDS, _REST_SECONDS = 0.12, 0.1
_MIN_ROUNDS, _MIN_CALLS = 5, 3
_COUNTED_SHARE, _MIN_COUNTED = 0.1, 3


@dataclass(frozen=True)
class Latency:
    median_ms: float
    p90_ms: float
    spread: float


def _turn(predict: Predict, batches: Iterator[Tensor], least: int) -> Turn:
    seconds: Turn = []
    while len(seconds) < least or sum(seconds) < _TURN_SECONDS:
        pixels = next(batches)
        synchronize(pixels.device)
        start = time.perf_counter()
        predict(pixels)
        synchronize(pixels.device)
        seconds.append(time.perf_counter() - start)
    return seconds


def single_images(predict: Predict, pixels: Tensor) -> Callable[[], Turn]:
    """Takes a turn at batch 1, after a call that warms the caches. Each goes on with the next test images."""
    images = itertools.cycle(pixels.split(1))

    def turn() -> Turn:
        predict(pixels[:1])
        return _turn(predict, images, _MIN_CALLS)

    return turn


def _rounds(takers: Sequence[Callable[[], Turn]], least: int, seconds: float) -> list[list[Turn]]:
    """Rounds of one turn each: `least` of them, and more until `seconds` have passed."""
    deadline = time.perf_counter() + seconds
    with no_collection():
        rounds = [[take() for take in takers] for _ in range(least)]
        while time.perf_counter() < deadline:
            time.sleep(_REST_SECONDS)  # lets the system move the threads off a contended core
            rounds.append([take() for take in takers])
    return rounds


def _latency(turns: Sequence[Turn]) -> Latency:
    fastest = sorted(turns, key=lambda turn: float(np.median(turn)))
    counted = fastest[: max(_MIN_COUNTED, round(_COUNTED_SHARE * len(turns)))]
    median, p90 = np.percentile(np.concatenate(counted), [50, 90])
    low, high = np.percentile([np.median(turn) for turn in counted], [25, 75])
    return Latency(round(1e3 * median, 3), round(1e3 * p90, 3), round((high - low) / median, 4))


def latencies(models: Mapping[str, Predict], pixels: Tensor, seconds: float) -> dict[str, Latency]:
    takers = [single_images(predict, pixels) for predict in models.values()]
    rounds: list[list[Turn]] = []
    for _ in range(2):
        rounds += _rounds(takers, _MIN_ROUNDS, seconds)
        measured = [_latency(turns) for turns in zip(*rounds, strict=True)]
        if all(latency.spread <= NOISY for latency in measured):
            break
    return dict(zip(models, measured, strict=True))


def throughputs(models: Mapping[str, Predict], pixels: Tensor, seconds: float) -> dict[str, float]:
    """Images a second in each model's fastest turn, for a batch shape that it has already seen."""
    takers = [partial(_turn, predict, itertools.repeat(pixels), 1) for predict in models.values()]
    return {
        name: round(len(pixels) / min(float(np.median(turn)) for turn in turns), 2)
        for name, *turns in zip(models, *_rounds(takers, 2, seconds), strict=True)
    }
