"""Scores of a classifier's probabilities. Each is None for outcomes that hold none."""

from collections.abc import Sequence

import numpy as np

from teabench.metrics.counts import mean
from teabench.tasks.classification.outcomes import ClassificationOutcomes

_CALIBRATION_BINS = 15


def _area(scores: np.ndarray, positive: np.ndarray) -> float | None:
    """The chance that a positive outscores a negative, with a tie counting half."""
    positives, negatives = scores[positive], np.sort(scores[~positive])
    if not len(positives) or not len(negatives):
        return None
    below = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(below.mean() / (2 * len(negatives)))


def auroc(outcomes: ClassificationOutcomes) -> float | None:
    """The area under the ROC curve of each class against the rest, averaged over classes."""
    if (probabilities := outcomes.probabilities) is None:
        return None
    truth = np.array(outcomes.truth)
    return mean(_area(scores, truth == label) for label, scores in enumerate(probabilities.T))


def top_k(k: int, outcomes: ClassificationOutcomes) -> float | None:
    """How often the true class is among the k likeliest. A tie counts against it. None for k classes or fewer."""
    if (probabilities := outcomes.probabilities) is None or k >= len(outcomes.classes):
        return None
    true = np.take_along_axis(probabilities, np.array(outcomes.truth)[:, None], 1)
    return float(np.mean((probabilities >= true).sum(1) <= k))


def calibration_error(outcomes: ClassificationOutcomes) -> float | None:
    """The gap between confidence and accuracy, averaged over 15 equal bins of confidence (Guo et al., 2017)."""
    if (probabilities := outcomes.probabilities) is None:
        return None
    confidence = probabilities.max(1)
    bins = np.ceil(confidence * _CALIBRATION_BINS).astype(int)
    gaps = np.bincount(bins, confidence - np.equal(outcomes.truth, outcomes.predicted))
    return float(np.abs(gaps).sum() / len(confidence))


def loss(probabilities: np.ndarray, truth: Sequence[int]) -> float:
    """The mean cross-entropy."""
    return float(-np.log(probabilities[np.arange(len(truth)), truth].clip(1e-12)).mean())


def tempered_loss(probabilities: np.ndarray, truth: Sequence[int]) -> float:
    """The least cross-entropy that scaling all the logits alike can give."""
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    logits, rows = np.log(probabilities.clip(1e-12)), np.arange(len(truth))

    def at(power: float) -> float:
        return -log_softmax(logits * 10**power, 1)[rows, truth].mean()

    return float(minimize_scalar(at, bounds=(-1, 3.5), method="bounded").fun)
