"""Intervals and paired tests that allow for both the choice of test images and the choice of seeds.

The images' share of the variance comes from a jackknife over whole groups, which needs no random
numbers; the seeds' share comes from the spread of their scores.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import stdtr, stdtrit

from teabench.metrics.metric import Metric, Runs
from teabench.metrics.outcomes import Outcomes

LEVEL = 0.05
_MAX_BLOCKS = 200


def _jackknife(left_out: np.ndarray) -> np.ndarray:
    return (left_out.shape[-1] - 1) * left_out.var(-1)


@dataclass(frozen=True)
class Estimate:
    """A model's headline score, averaged over its seeds."""

    score: float
    left_out: np.ndarray
    """The same average with each block of test images left out in turn."""
    seeds: int
    seed_variance: float
    """What the seeds add to the variance of the average, beyond what the jackknife already holds."""
    observed_variance: float
    """The variance of the average that the seeds' scores suggest by themselves."""
    groups: int
    metric: Metric


@dataclass(frozen=True)
class Change:
    value: float
    interval: tuple[float, float] | None
    p: float


@dataclass(frozen=True)
class Remedy:
    """About how much would settle a gap of the size seen."""

    runs: int | None
    photos: int | None


def estimate(metric: Metric, runs: Runs) -> Estimate:
    outcomes = [Outcomes.joined(folds) for folds in runs]
    scores = [metric.over([folds]) or 0.0 for folds in runs]
    _, groups = np.unique(outcomes[0].groups, return_inverse=True)
    count, seeds = int(groups.max()) + 1, len(scores)
    if count < 2:
        return Estimate(float(np.mean(scores)), np.zeros(1), seeds, 0.0, 0.0, count, metric)
    left_out = np.nan_to_num([metric.left_out(seed, groups % _MAX_BLOCKS) for seed in outcomes])
    average, added, observed = left_out.mean(0), 0.0, 0.0
    if seeds > 1:
        # Seeds also differ just by erring on different images, and the jackknife counts that part.
        counted = _jackknife(left_out - average).sum() / (seeds - 1)
        observed = float(np.var(scores, ddof=1)) / seeds
        added = max(0.0, observed - float(counted) / seeds)
    return Estimate(float(np.mean(scores)), average, seeds, added, observed, count, metric)


def _spread(left_out: np.ndarray, *models: Estimate) -> tuple[float, float]:
    """The total variance, and its degrees of freedom by Satterthwaite's rule."""
    images = float(_jackknife(left_out))
    variance = images + sum(model.seed_variance for model in models)
    if variance < 1e-18:
        return 0.0, len(left_out) - 1
    # The seeds' share is a difference of two estimates, and as unsure as the larger of them.
    doubt = images**2 / (len(left_out) - 1)
    doubt += sum(model.observed_variance**2 / (model.seeds - 1) for model in models if model.seed_variance)
    return variance, variance**2 / doubt


def interval(model: Estimate) -> tuple[float, float] | None:
    """A 95% interval: Wilson's, at the sample size that gives the estimated variance. None for one group."""
    if model.groups < 2:
        return None
    variance, freedom = _spread(model.left_out, model)
    p = model.score
    if model.metric.range != (0, 1):
        half = stdtrit(freedom, 1 - LEVEL / 2) * math.sqrt(variance)
        return p - half, p + half
    size = p * (1 - p) / variance if variance and 0 < p < 1 else model.groups
    k = stdtrit(freedom, 1 - LEVEL / 2) ** 2 / size
    centre, half = (p + k / 2) / (1 + k), math.sqrt(k * p * (1 - p) + k**2 / 4) / (1 + k)
    return max(0.0, centre - half), min(1.0, centre + half)


def change(before: Estimate, after: Estimate) -> Change:
    """The difference between two models on the same test images."""
    value = after.score - before.score
    if before.groups < 2:
        return Change(value, None, 1.0)
    variance, freedom = _spread(after.left_out - before.left_out, before, after)
    if not variance:
        # Every group shows the same difference, so all that can be used is how many groups there are.
        reach = 1 - (LEVEL / 2) ** (1 / before.groups)
        return Change(value, (value - reach, value + reach), 2.0 ** (1 - before.groups) if value else 1.0)
    error = math.sqrt(variance)
    half = float(stdtrit(freedom, 1 - LEVEL / 2)) * error
    return Change(value, (value - half, value + half), float(2 * stdtr(freedom, -abs(value) / error)))


def remedy(before: Estimate, after: Estimate) -> Remedy:
    step = change(before, after)
    if not step.value or not step.interval:
        return Remedy(None, None)
    return Remedy(None, math.ceil(before.groups * ((step.interval[1] - step.value) / step.value) ** 2))


def wins(models: Sequence[Estimate]) -> set[tuple[int, int]]:
    """The pairs (better, worse) that are told apart, with Holm's correction for testing every pair."""
    tests = {(a, b): change(models[b], models[a]) for a, b in combinations(range(len(models)), 2)}
    found = set()
    for place, ((a, b), test) in enumerate(sorted(tests.items(), key=lambda item: item[1].p)):
        if test.p > LEVEL / (len(tests) - place):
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
