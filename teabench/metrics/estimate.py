"""A model's score over its folds and repeats, with the evidence of how far chance moves it.

There are three kinds of evidence: how the score changes when blocks of test images are left out (a
jackknife), how folds differ, and how repeats differ. `uncertainty` turns them into intervals and tests.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from teabench.metrics.metric import Metric, Runs
from teabench.metrics.outcomes import Outcomes

_MAX_BLOCKS = 200
"""Bounds the jackknife's cost, over all folds together."""


@dataclass(frozen=True)
class Estimate:
    """One model's score by one metric, averaged over its repeats."""

    metric: Metric
    score: float
    images: int
    groups: int
    folds: int
    """Those in which the metric is defined."""
    repeats: int
    by_block: np.ndarray
    """How far each block of test images pulls the score. The squares sum to the jackknife's variance."""
    block_freedom: int
    """The degrees of freedom of that variance."""
    by_fold: np.ndarray
    """How far each fold pulls the score. The squares sum to the variance that the folds' spread suggests."""
    repeat_variance: float
    """The variance of the score that the spread of its repeats suggests. 0 with one repeat."""
    repeat_variance_in_blocks: float
    """The part of it that the jackknife also holds, since repeats differ by erring on different images."""


@lru_cache
def _shuffled(count: int) -> np.ndarray:
    """NumPy keeps RandomState's numbers the same in every version, and so published intervals stay the same."""
    return np.random.RandomState(0).permutation(count)


def _blocks(groups: Sequence[int] | np.ndarray, most: int) -> np.ndarray:
    """Each image's block, whatever numbers its groups bear.

    Groups stay whole, and are shuffled so that blocks do not follow the files' order.
    """
    _, first_image, group = np.unique(groups, return_index=True, return_inverse=True)
    appearance = first_image.argsort().argsort()
    return _shuffled(len(appearance))[appearance[group]] % most


def _centred(values: np.ndarray) -> np.ndarray:
    """The values less their mean along the last axis, and 0 where they are undefined."""
    defined = np.isfinite(values)
    values = np.where(defined, values, 0.0)
    mean = values.sum(-1, keepdims=True) / np.maximum(defined.sum(-1, keepdims=True), 1)
    return np.where(defined, values - mean, 0.0)


def _pulls(metric: Metric, outcomes: Outcomes, blocks: np.ndarray) -> np.ndarray:
    """How far each block pulls the score, scaled so that the squares sum to the jackknife's variance."""
    count = int(blocks.max()) + 1
    if count == 1:
        return np.zeros(1)
    return -_centred(np.asarray(metric.left_out(outcomes, blocks), float)) * math.sqrt((count - 1) / count)


def _pooled(metric: Metric, folds: Sequence[Outcomes], blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For one repeat: a score for each fold, whose mean is the score of all folds joined, and the blocks' pulls.

    A fold's score is its jackknife pseudo-value, which allows for folds that differ in size or lack a class.
    """
    count = len(folds)
    joined = Outcomes.joined(folds)
    fold_of = np.repeat(np.arange(count), [len(fold.groups) for fold in folds])
    score = np.array(metric.value(joined), float)
    return score + _pulls(metric, joined, fold_of) * math.sqrt(count * (count - 1)), _pulls(metric, joined, blocks)


def _averaged(metric: Metric, folds: Sequence[Outcomes], blocks: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """For one repeat: each fold's own score, and the pulls of all folds' blocks on the mean of those."""
    measured = [(metric.value(fold), _pulls(metric, fold, own)) for fold, own in zip(folds, blocks, strict=True)]
    scores, pulls = np.array([score for score, _ in measured], float), np.concatenate([own for _, own in measured])
    return scores, pulls / max(np.isfinite(scores).sum(), 1)


def estimate(metric: Metric, runs: Runs) -> Estimate:
    """The score of `runs[repeat][fold]`, where one split is one fold and every repeat has the same test images.

    Folds and repeats in which the metric is undefined do not count. If it is undefined in all, the score is NaN.
    Folds that were all tested on the same images, as on another test set, count as repeats.
    """
    score = metric.over(runs)
    if all(np.array_equal(fold.groups, runs[0][0].groups) for fold in runs[0]):
        runs = [[fold] for repeat in runs for fold in repeat]
    repeats, folds = len(runs), len(runs[0])
    groups = np.concatenate([fold.groups for fold in runs[0]])
    if metric.pooled:
        blocks = _blocks(groups, _MAX_BLOCKS)
        measured = [_pooled(metric, repeat, blocks) for repeat in runs]
    else:
        fold_blocks = [_blocks(fold.groups, max(2, _MAX_BLOCKS // folds)) for fold in runs[0]]
        measured = [_averaged(metric, repeat, fold_blocks) for repeat in runs]
    scores = np.array([own for own, _ in measured])
    pulls = np.array([own for _, own in measured])

    scored_folds = max(int(np.isfinite(scores).any(0).sum()), 1)
    repeat_pairs = max(repeats * (repeats - 1), 1)
    return Estimate(
        metric=metric,
        score=math.nan if score is None else score,
        images=len(groups),
        groups=len(np.unique(groups)),
        folds=scored_folds,
        repeats=repeats,
        by_block=pulls.mean(0),
        block_freedom=max(pulls.shape[1] - (1 if metric.pooled else folds), 1),
        by_fold=_centred(scores).mean(0) / math.sqrt(max(scored_folds * (scored_folds - 1), 1)),
        repeat_variance=float(np.square(_centred(scores.T)).sum()) / repeat_pairs / scored_folds**2,
        repeat_variance_in_blocks=float(np.square(_centred(pulls.T)).sum()) / repeat_pairs,
    )
