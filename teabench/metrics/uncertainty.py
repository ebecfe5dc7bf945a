"""Intervals, paired tests and ranks that allow for the test photos, for groups and for luck in training.

They are about the score on new photos when trained on the training photos at hand, on average over folds
and seeds. Every figure is continuous in the outcomes' scores. docs/statistics.md gives the reasons.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.special import stdtr, stdtrit

from teabench.metrics.estimate import Estimate, estimate

__all__ = ["LEVEL", "Change", "Estimate", "Remedy", "change", "estimate", "interval", "ranks", "remedy", "wins"]

LEVEL = 0.05
_LEAST_STEPS = 5.0
"""The least variance of a difference, in squared steps. With it, as in the exact test, a model must win
six images and lose none to be told apart."""
_SHARING = 1.15
"""Widens a difference's variance for folds, each of which trains on the others' test photos. No unbiased
estimate of that effect exists, so this is set by simulation."""
_ROUNDING = 1e-24
"""A variance far above that of rounding errors, and far below any that matters."""


@dataclass(frozen=True)
class Change:
    """One model's score less another's. The interval excludes 0 exactly when `p` is below `LEVEL`."""

    value: float
    interval: tuple[float, float] | None
    p: float


@dataclass(frozen=True)
class Remedy:
    """About what it would take to tell two models apart, if the gap between them stayed as it is."""

    runs: int | None
    """Repeats of each model in all. None if no number would do, or if `runs_known` is false."""
    photos: int | None
    """Test photos in all. None if there is no gap, or only one group to judge by."""
    runs_known: bool = True
    """False if a model has one repeat, which cannot show how much of the doubt is luck in training."""


@dataclass(frozen=True)
class _Doubt:
    """The variance of a score or a difference in three shares, each with its degrees of freedom."""

    photos: float
    """From the jackknife. It includes the luck in training that differs from image to image."""
    photo_freedom: float
    repeats: float
    """What the spread of repeats shows beyond that: luck that moves a whole training."""
    repeat_freedom: float
    folds: float
    """What the spread of folds shows beyond both."""
    fold_freedom: float
    step: float = 0.0
    """For a difference, how far one image or group moves it."""

    def spread(self) -> tuple[float, float]:
        """The standard error, and the degrees of freedom of its t distribution.

        Each share brings its own degrees of freedom in proportion to its size, much as in Cochran and
        Cox's test, so a share that vanishes has no effect. A few runs often hide the luck that is
        there, so the luck that they do show counts for more, the fewer they are.
        """
        photos = math.hypot(self.photos, _LEAST_STEPS * self.step**2) + _ROUNDING
        repeats = self.repeats * (1 + 2 / self.repeat_freedom)
        folds = self.folds * (1 + 2 / self.fold_freedom)
        variance = photos + repeats + folds
        weighted = photos / self.photo_freedom + repeats / self.repeat_freedom + folds / self.fold_freedom
        return math.sqrt(variance), variance / weighted

    def p(self, gap: float) -> float:
        error, freedom = self.spread()
        return float(2 * stdtr(freedom, -abs(gap) / error))

    def reach(self) -> float:
        """Half the width of the t interval."""
        error, freedom = self.spread()
        return float(stdtrit(freedom, 1 - LEVEL / 2)) * error


def _doubt(by_block: np.ndarray, by_fold: np.ndarray, *models: Estimate) -> _Doubt:
    """The doubt about one model's score or two models' difference, given its blocks' and folds' pulls."""
    photos = float(by_block @ by_block)
    repeats = max(0.0, sum(model.repeat_variance - model.repeat_variance_in_blocks for model in models))
    folds = max(0.0, float(by_fold @ by_fold) - photos - repeats)
    repeat_freedom = 1.0
    if repeats > _ROUNDING:  # by Satterthwaite's rule
        spreads = [(model.repeat_variance, model.folds * (model.repeats - 1)) for model in models if model.repeats > 1]
        repeat_freedom = sum(own for own, _ in spreads) ** 2 / sum(own**2 / freedom for own, freedom in spreads)
    fold_freedom = max(min(model.folds for model in models) - 1, 1)
    return _Doubt(photos, models[0].block_freedom, repeats, repeat_freedom, folds, fold_freedom)


def _room(model: Estimate) -> tuple[float, float, float]:
    """How the variance of a score shrinks towards its metric's bounds: p(1 - p) for a fraction, x for a count.

    Gives that function's value, slope and curvature at the score, for a metric with at least one bound.
    """
    low, high = model.metric.range
    below, above = max(model.score - low, 0.0), max(high - model.score, 0.0)
    if math.isinf(high):
        return below, 1.0, 0.0
    if math.isinf(low):
        return above, -1.0, 0.0
    return below * above / (high - low), (above - below) / (high - low), 1 / (high - low)


def _span(model: Estimate) -> float:
    """The width of the metric's range, or 1 if that is infinite."""
    low, high = model.metric.range
    return high - low if math.isfinite(high - low) else 1.0


def _bounded(model: Estimate) -> bool:
    return any(map(math.isfinite, model.metric.range))


def _grain(model: Estimate, variance: float) -> float:
    """How far one independent observation moves a bounded score: 1/n for the accuracy on n separate photos.

    Next to a bound there are too few errors to show whether they come singly or in whole groups, so the
    answer passes smoothly to the worse case. The floor is for a few groups that happen to score alike.
    """
    room, whole_group = _room(model)[0], _span(model) / model.groups
    unseen = math.exp(-model.images * room / _span(model))
    seen = variance / room if room else 0.0
    return max(unseen * whole_group + (1 - unseen) * seen, whole_group / model.images)


def interval(model: Estimate) -> tuple[float, float] | None:
    """The 95% interval of a score, within its metric's range. None for one group or an undefined score.

    It is Wilson's, at the sample size that gives the estimated variance; for a metric without bounds, Student's.
    """
    if model.groups < 2 or math.isnan(model.score):
        return None
    doubt = _doubt(model.by_block, model.by_fold, model)
    if not _bounded(model):
        return model.score - doubt.reach(), model.score + doubt.reach()
    error, freedom = doubt.spread()
    room, slope, curvature = _room(model)
    weight = float(stdtrit(freedom, 1 - LEVEL / 2)) ** 2 * _grain(model, error**2)
    # The ends are at the distances d from the score with d² = weight (room + slope d - curvature d²).
    square = 1 + weight * curvature
    centre = model.score + weight * slope / (2 * square)
    half = math.sqrt((weight * slope) ** 2 + 4 * square * weight * room) / (2 * square)
    low, high = model.metric.range
    return max(low, min(centre - half, model.score)), min(high, max(centre + half, model.score))


def _step(before: Estimate, after: Estimate) -> float:
    """The size of the steps in which a difference moves. A t-test is too sure of one made of few steps."""
    squares = np.square(after.by_block - before.by_block)
    variance = float(squares.sum())
    typical = float(squares @ squares) / (variance + _ROUNDING)
    squared_steps = [
        typical - 3 * float(squares.mean()),  # a few groups stand out: 0 if the pulls are normal
        ((after.score - before.score) / before.groups) ** 2,  # there are few groups, and they agree
    ]
    for model in filter(_bounded, (before, after)):
        image = min(_grain(model, float(model.by_block @ model.by_block)), _span(model) / model.images) ** 2
        squared_steps.append(min(typical, image))  # a few images differ
        squared_steps.append(image * math.exp(-variance / image))  # none does, but a new one might
    return math.sqrt(max(squared_steps))


def _paired_doubt(before: Estimate, after: Estimate) -> _Doubt:
    sharing = _SHARING if len(before.by_fold) > 1 else 1.0
    by_block = (after.by_block - before.by_block) * math.sqrt(sharing)
    return replace(_doubt(by_block, after.by_fold - before.by_fold, before, after), step=_step(before, after))


def change(before: Estimate, after: Estimate) -> Change:
    """`after` less `before`, which must have the same metric, folds and test images.

    With one group or an undefined score there is no interval, and `p` is 1.
    """
    value = after.score - before.score
    if before.groups < 2 or math.isnan(value):
        return Change(value, None, 1.0)
    doubt = _paired_doubt(before, after)
    reach, (low, high) = doubt.reach(), before.metric.range
    return Change(value, (max(value - reach, low - high), min(value + reach, high - low)), doubt.p(value))


def _least(more_than: int, suffices: Callable[[int], bool], at_most: int) -> int | None:
    """The least number that suffices, given that any larger one does too."""
    numbers = range(more_than + 1, at_most + 1)
    place = bisect_left(numbers, True, key=suffices)
    return numbers[place] if place < len(numbers) else None


def remedy(before: Estimate, after: Estimate) -> Remedy:
    """For two models that are not told apart: what would bring `p` below `LEVEL`, at the gap seen.

    More repeats shrink only the luck in training. More photos are taken to shrink every share of the variance.
    """
    gap, models = after.score - before.score, (before, after)
    if before.groups < 2 or math.isnan(gap) or gap**2 < _ROUNDING:
        return Remedy(None, None)
    doubt = _paired_doubt(before, after)

    def photos_suffice(photos: int) -> bool:
        part = before.images / photos
        projected = replace(
            doubt,
            photos=doubt.photos * part,
            photo_freedom=doubt.photo_freedom / part,
            repeats=doubt.repeats * part,
            folds=doubt.folds * part,
            step=doubt.step * part,
        )
        return projected.p(gap) < LEVEL

    def runs_suffice(runs: int) -> bool:
        in_blocks = sum(model.repeat_variance_in_blocks for model in models)
        in_blocks_then = sum(model.repeat_variance_in_blocks * model.repeats / runs for model in models)
        luck_then = sum(model.repeat_variance * model.repeats / runs for model in models)
        projected = replace(
            doubt,
            photos=max(doubt.photos - in_blocks, 0.0) + in_blocks_then,
            repeats=max(luck_then - in_blocks_then, 0.0),
            repeat_freedom=doubt.repeat_freedom * (runs - 1) / (most - 1),
        )
        return projected.p(gap) < LEVEL

    photos = _least(before.images, photos_suffice, at_most=10**18)
    fewest, most = sorted(model.repeats for model in models)
    if fewest == 1:
        return Remedy(None, photos, runs_known=False)
    return Remedy(_least(max(fewest, most - 1), runs_suffice, at_most=10**6), photos)


def wins(models: Sequence[Estimate]) -> set[tuple[int, int]]:
    """The pairs (better, worse) that are told apart, with Holm's correction for testing every pair."""
    tests = {(a, b): change(models[b], models[a]) for a, b in combinations(range(len(models)), 2)}
    found = set()
    for place, ((a, b), test) in enumerate(sorted(tests.items(), key=lambda item: item[1].p)):
        if test.p >= LEVEL / (len(tests) - place):
            break
        found.add((a, b) if (test.value > 0) == models[a].metric.higher_is_better else (b, a))
    return found


def ranks(count: int, told_apart: set[tuple[int, int]]) -> list[int]:
    """For models in order of score: each shares the rank above unless a model of that rank beats it."""
    found: list[int] = []
    for model in range(count):
        beaten = any((above, model) in told_apart for above in range(model) if found[above] == found[-1])
        found.append(model + 1 if beaten or not found else found[-1])
    return found
