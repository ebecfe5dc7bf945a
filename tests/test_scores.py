"""Scores against scikit-learn, pycocotools and the first paper's printed tables."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn import metrics as oracle

import teabench
from helpers import write
from teabench import TeabenchError
from teabench.tasks.detection import external
from teabench.tasks.detection import scores as detection
from teabench.tasks.detection.matching import Found, Truth, match
from teabench.tasks.registry import TASKS
from teabench_cultivar.reported import PAPER


def score_labels(folder, truth, predicted):
    for name, labels in (("t.csv", truth), ("p.csv", predicted)):
        lines = [f"{n}.jpg,{label}" for n, label in enumerate(labels)]
        write(folder / name, "\n".join(["file,label", *(lines if name == "t.csv" else reversed(lines))]))
    return teabench.score("cultivar", folder / "t.csv", folder / "p.csv")


@pytest.mark.parametrize("seed", range(20))
def test_classification_scores_equal_scikit_learns(tmp_path, seed):
    rng = np.random.default_rng(seed)
    names = list("abcdefg"[: rng.integers(2, 8)])
    truth = rng.choice(names, rng.integers(10, 200))
    predicted = np.where(rng.random(len(truth)) < rng.random(), truth, rng.choice(names[1:], len(truth)))
    scores = score_labels(tmp_path, truth, predicted)
    assert scores["oa"] == pytest.approx(oracle.accuracy_score(truth, predicted))
    assert scores["kappa"] == pytest.approx(oracle.cohen_kappa_score(truth, predicted))
    assert scores["macro_f1"] == pytest.approx(oracle.f1_score(truth, predicted, average="macro"))
    assert scores["confusion"] == oracle.confusion_matrix(truth, predicted).tolist()
    expected = oracle.precision_recall_fscore_support(truth, predicted, average=None, zero_division=np.nan)
    counts = oracle.multilabel_confusion_matrix(truth, predicted)
    for number, (name, found) in enumerate(scores["classes"].items()):
        assert [found[key] for key in ("tn", "fp", "fn", "tp")] == counts[number].ravel().tolist()
        assert found["accuracy"] == pytest.approx(oracle.accuracy_score(truth == name, predicted == name))
        for key, values in zip(("precision", "recall", "f1"), expected, strict=False):
            assert found[key] == (None if np.isnan(values[number]) else pytest.approx(values[number]))


def test_all_35_rows_of_the_papers_tables_follow_from_their_counts():
    misprints = {
        ("VGG16", "Ganshi 84-8"): "69.91",
        ("ResNet50", "Changlin 53"): "74.52",
        ("BA-EfficientNet", "Gan 447"): "90.85",
    }
    ours = {}
    for table in PAPER.tables()[1:]:
        for row in table.rows:
            if row[0]:
                model, overall = row[0], row[-2:]
            ours[model, row[1]] = [*row[2:-2], *overall]
    printed = list(csv.DictReader(Path(__file__).with_name("paper_tables.csv").read_text().splitlines()))
    assert len(printed) == len(ours) == 35
    for row in printed:
        key = row.pop("model"), row.pop("cultivar")
        row["f1"] = misprints.get(key, row["f1"])
        assert list(map(float, ours[key])) == list(map(float, row.values())), key


def test_undefined_scores_are_none_never_nan(tmp_path):
    assert score_labels(tmp_path, "ab", "aa")["classes"]["b"]["precision"] is None
    assert score_labels(tmp_path, "aa", "aa")["kappa"] is None


def test_a_missing_prediction_is_an_error_not_a_smaller_test_set(tmp_path):
    with pytest.raises(TeabenchError, match=r"no prediction for 2\.jpg"):
        score_labels(tmp_path, "aba", "ab")
    truth = write(tmp_path / "t.csv", "file,label\na/1.jpg,a\nb/1.jpg,b")
    with pytest.raises(TeabenchError, match="fits several"):
        teabench.score("cultivar", truth, write(tmp_path / "p.csv", "file,label\n1.jpg,a"))


def coco_files(folder, objects, results, images=(0,), categories=(1,)):
    truth = {
        "info": {},
        "images": [{"id": key} for key in images],
        "categories": [{"id": key, "name": f"c{key}"} for key in categories],
        "annotations": [{"iscrowd": 0, "area": 1, "id": n, **item} for n, item in enumerate(objects)],
    }
    return write(folder / "t.json", json.dumps(truth)), write(folder / "p.json", json.dumps(results))


def outcomes_of(truth, predictions):
    return external.detection_outcomes(external.read_answers(truth, None), predictions, None, None)


def random_scene(folder, seed):
    rng = np.random.default_rng(seed)
    images, categories = rng.permutation(50)[:12].tolist(), [2, 5, 9]
    digits, objects, results = (0 if seed % 2 else 3), [], []  # whole pixels and coarse scores make ties
    for image in images:
        for _ in range(rng.integers(0, 12)):
            box = np.concatenate([rng.uniform(0, 60, 2), rng.uniform(4, 30, 2)]).round(digits)
            where = {"image_id": image, "category_id": int(rng.choice(categories[:2]))}
            objects.append({**where, "id": len(objects) + 1, "bbox": box.tolist(), "iscrowd": int(rng.random() < 0.08)})
            for _ in range(rng.integers(0, 4)):
                moved = (box + rng.normal(0, rng.choice([0.5, 3]), 4)).clip(1).round(digits)
                other = {"category_id": int(rng.choice(categories))} if rng.random() < 0.15 else {}
                results.append({**where, **other, "bbox": moved.tolist(), "score": round(rng.random(), digits + 1)})
    return coco_files(folder, objects, results, images, categories)


@pytest.mark.parametrize("seed", range(30))
def test_ap_equals_pycocotools(tmp_path, seed):
    files = random_scene(tmp_path, seed)
    truth = COCO(files[0])
    evaluation = COCOeval(truth, truth.loadRes(str(files[1])), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    scores = teabench.score("bud", *files)
    assert [scores["ap50_95"], scores["ap50"]] == pytest.approx(evaluation.stats[:2].tolist(), abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_leaving_images_out_gives_the_area_under_pycocotools_curve_of_the_rest(tmp_path, seed):
    files = random_scene(tmp_path, seed)
    fast, truth = detection.SortedDetections(outcomes_of(*files)).ap_without(np.arange(12) % 4, level=0), COCO(files[0])
    for block in range(4):
        evaluation = COCOeval(truth, truth.loadRes(str(files[1])), "bbox")
        settings = evaluation.params
        settings.imgIds = sorted(set(settings.imgIds) - set(settings.imgIds[block::4]))
        settings.iouThrs, settings.areaRng, settings.maxDets = np.array([0.5]), settings.areaRng[:1], [100]
        settings.recThrs = (np.arange(10_000) + 0.5) / 10_000
        evaluation.evaluate()
        evaluation.accumulate()
        precision = evaluation.eval["precision"]
        assert fast[block] == pytest.approx(precision[precision >= 0].mean(), abs=1e-4)


def row_of_boxes(count):
    return [{"image_id": 0, "category_id": 1, "bbox": [20 * n, 0, 10, 10], "score": 0.9} for n in range(count)]


@pytest.mark.parametrize(("objects", "found", "ap"), [(200, 200, 1.0), (2, 2, 1.0), (2, 0, 0.0), (4, 2, 51 / 101)])
def test_the_cases_that_other_scorers_get_wrong(tmp_path, objects, found, ap):
    scores = teabench.score("bud", *coco_files(tmp_path, row_of_boxes(objects), row_of_boxes(found)))
    assert (scores["ap50"], scores["ap50_95"]) == pytest.approx((ap, ap))


def test_false_alarms_on_background_images_count(tmp_path):
    results = [*row_of_boxes(1), {**row_of_boxes(1)[0], "image_id": 1, "score": 0.95}]
    scores = teabench.score("bud", *coco_files(tmp_path, row_of_boxes(1), results, (0, 1)), threshold=0.5)
    assert (scores["ap50"], scores["precision"], scores["recall"]) == (0.5, 0.5, 1.0)


def test_results_for_unknown_classes_are_refused(tmp_path):
    with pytest.raises(TeabenchError, match="category 0"):
        teabench.score("bud", *coco_files(tmp_path, row_of_boxes(1), [{**row_of_boxes(1)[0], "category_id": 0}]))


@pytest.mark.parametrize("seed", range(5))
def test_the_chosen_threshold_has_the_best_f1(tmp_path, seed):
    outcomes = outcomes_of(*random_scene(tmp_path, seed))

    def f1(threshold):
        return TASKS["detection"].scores(outcomes.model_copy(update={"threshold": threshold}))["f1"]

    assert f1(detection.SortedDetections(outcomes).best_threshold()) == max(map(f1, set(outcomes.scores)))


def test_no_detections_at_all_give_zero_and_a_dash():
    nothing = Found(np.zeros((0, 4)), np.zeros(0), np.zeros(0, int))
    outcomes = match([nothing], [Truth(np.array([[0.0, 0, 5, 5]]), np.array([0]), np.array([False]))], ["bud"])
    scores = TASKS["detection"].scores(
        outcomes.model_copy(update={"threshold": detection.SortedDetections(outcomes).best_threshold()})
    )
    assert (scores["ap50"], scores["precision"], scores["recall"], scores["f1"]) == (0, None, 0, 0)
