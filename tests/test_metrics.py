"""The metrics of probabilities, sizes and counts against independent oracles, and the algebra of outcomes."""

import contextlib
import io
import json
import pickle

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn import metrics as oracle

from teabench.data.records import Box, Record
from teabench.metrics.outcomes import Outcomes, keeping_last
from teabench.tasks.classification.outcomes import ClassificationOutcomes
from teabench.tasks.detection import columns
from teabench.tasks.detection.matching import Found
from teabench.tasks.detection.scores import confusion
from teabench.tasks.registry import TASKS
from teabench.tasks.task import Scored

CLASSIFY, DETECT = TASKS["classification"], TASKS["detection"]


def classified(seed, images=120):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(images) % 6
    logits = rng.normal(0, 1.5, (images, 6)) + 2 * np.eye(6)[truth]
    probabilities = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    return Scored([Record("", "", 9, 9, "abcdef"[label]) for label in truth], list(probabilities), "abcdef")


def detected(seed, images=10):
    """Boxes of every size, some of exactly 32 x 32, that crowd each other."""
    rng, records, predictions = np.random.default_rng(seed), [], []
    for _ in range(images):
        count = rng.integers(1, 12)
        corners, sides = rng.integers(0, 60, (count, 2)), rng.choice([20, 28, 32, 32, 36, 90, 104], (count, 1))
        boxes, labels = np.concatenate([corners, corners + sides], 1).astype(float), rng.integers(0, 2, count)
        objects = [
            Box(*box, "ab"[label], rng.random() < 0.05) for box, label in zip(boxes.tolist(), labels, strict=True)
        ]
        records.append(Record("", "", 200, 200, boxes=tuple(objects)))
        of = rng.integers(0, count, 2 * count)
        moved = boxes[of] + rng.integers(-3, 4, (len(of), 4)) * (rng.random((len(of), 1)) < 0.8)
        predictions.append(Found(moved, rng.random(len(of)).round(3), labels[of] ^ (rng.random(len(of)) < 0.2)))
    return Scored(records, predictions, "ab", threshold=0.3 + 0.1 * (seed % 3))


@pytest.mark.parametrize("seed", range(8))
def test_the_metrics_of_probabilities_equal_scikit_learns(seed):
    scored = classified(seed)
    outcomes, exact = CLASSIFY.outcomes(scored), np.array(scored.predictions)
    scores, truth = CLASSIFY.scores(outcomes), np.array(outcomes.truth)
    assert outcomes.probabilities == pytest.approx(exact, rel=5e-3)
    assert len(outcomes.log_probabilities) < 3 * exact.size
    assert scores["auroc"] == pytest.approx(oracle.roc_auc_score(truth, exact, multi_class="ovr"), abs=2e-4)
    for k in (2, 3, 5):
        assert scores[f"top{k}"] == pytest.approx(oracle.top_k_accuracy_score(truth, exact, k=k), abs=1.1 / len(truth))
    confidence, right, gap = outcomes.probabilities.max(1), exact.argmax(1) == truth, 0
    for low in np.arange(15) / 15:
        if (inside := (low < confidence) & (confidence <= low + 1 / 15)).any():
            gap += inside.mean() * abs(confidence[inside].mean() - right[inside].mean())
    assert scores["ece"] == pytest.approx(gap)


@pytest.mark.parametrize("seed", range(15))
def test_ap_by_size_equals_pycocotools(seed):
    scored, truth = detected(seed), COCO()
    truth.dataset = json.loads(DETECT.exchange.truth(scored.records, scored.classes))
    with contextlib.redirect_stdout(io.StringIO()):
        truth.createIndex()
        results = DETECT.exchange.rows(dict(enumerate(scored.predictions)), scored.classes, None)
        evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
        evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    scores = DETECT.scores(DETECT.outcomes(scored))
    assert [scores[f"ap_{size}"] for size in ("small", "medium", "large")] == pytest.approx(
        evaluation.stats[3:6].tolist()
    )


def test_counting_error_and_confusion_in_a_worked_example():
    objects = [Box(0, 0, 10, 10, "a"), Box(20, 0, 30, 10, "a"), Box(40, 0, 50, 10, "b")]
    boxes = np.array([[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10], [60, 0, 70, 10], [80, 0, 90, 10]], float)
    found = Found(boxes, np.array([0.9, 0.8, 0.1, 0.7, 0.6]), np.array([0, 1, 1, 0, 0]))
    records = [Record("", "", 99, 99, boxes=tuple(objects)), Record("", "", 99, 99)]
    outcomes = DETECT.outcomes(Scored(records, [found, found], "ab", threshold=0.5))
    assert DETECT.scores(outcomes)["count_error"] == ((4 - 3) + (4 - 0)) / 2
    assert confusion(outcomes).tolist() == [[1, 1, 0], [0, 0, 1], [2 + 3, 1, 0]]


def part_of(scored, places):
    return Scored(
        [scored.records[p] for p in places], [scored.predictions[p] for p in places], scored.classes, scored.threshold
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("task", "make"), [(CLASSIFY, classified), (DETECT, detected)])
def test_selecting_and_leaving_out_equal_scoring_the_rest_afresh(task, make, seed):
    scored = make(seed)
    outcomes, blocks = task.outcomes(scored), np.arange(len(scored.records)) % 3
    for block in range(3):
        rest = np.flatnonzero(blocks != block)
        afresh = task.outcomes(part_of(scored, rest))
        assert outcomes.select(rest).model_dump(exclude={"groups", "ignored"}) == afresh.model_dump(
            exclude={"groups", "ignored"}
        )
        for metric in task.metrics:
            slack = 1 / 101 if metric.name.startswith("ap") else 1e-9  # a falling curve's area against its 101 points
            found = metric.left_out(outcomes, blocks)[block]
            assert found == pytest.approx(metric.value(afresh), abs=slack), metric.name


def test_compressed_columns_read_as_plain_ones(monkeypatch):
    plain = DETECT.outcomes(detected(0))
    monkeypatch.setattr(columns, "_LONG", 0)
    compressed = type(plain).model_validate_json(plain.model_dump_json())
    assert isinstance(compressed.scores, columns.Compressed)
    assert compressed == plain == pickle.loads(pickle.dumps(compressed)) != DETECT.outcomes(detected(1))
    assert compressed.model_dump_json() == plain.model_dump_json()
    assert (compressed.scores[3], compressed.select([1, 4])) == (plain.scores[3], plain.select([1, 4]))
    assert DETECT.scores(Outcomes.joined([compressed] * 2)) == DETECT.scores(Outcomes.joined([plain] * 2))


def test_ap_is_averaged_over_folds_and_counts_are_pooled_at_each_folds_own_threshold():
    folds = [DETECT.outcomes(detected(seed, images)) for seed, images in ((0, 4), (1, 12), (2, 8))]
    each = [DETECT.scores(outcomes) for outcomes in folds]
    assert DETECT.metric("ap50").over([folds]) == pytest.approx(np.mean([scores["ap50"] for scores in each]))
    objects = [np.sum(outcomes.objects) for outcomes in folds]
    assert DETECT.metric("recall").over([folds]) == pytest.approx(
        np.average([s["recall"] for s in each], weights=objects)
    )
    errors = [scores["count_error"] for scores in each]
    assert DETECT.metric("count_error").over([folds]) == pytest.approx(np.average(errors, weights=[4, 12, 8]))
    assert (confusion(Outcomes.joined(folds)) == sum(map(confusion, folds))).all()


def test_the_last_answer_is_kept_only_for_the_very_same_outcomes():
    calls = []
    count = keeping_last(lambda *parts: calls.append(parts) or len(calls))
    first, equal = (ClassificationOutcomes(classes=("a", "b"), groups=[0], truth=[0], predicted=[1]) for _ in range(2))
    assert [count(first), count(first), count(equal), count(first, equal), count(first)] == [1, 1, 2, 3, 4]
