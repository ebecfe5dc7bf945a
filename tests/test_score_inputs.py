"""`score` on truth and predictions as other frameworks write them."""

import json

import pytest

import scenes
import teabench
from helpers import save, write
from scenes import fill
from teabench import TeabenchError

SCENE = {
    name: ((90, 60), [(scenes.NAMES[(n + k) % 3], 5 + 28 * k, 4 + 9 * n, 25 + 28 * k, 12 + 9 * n) for k in range(2)])
    for n, name in enumerate(["a.b", "007", "茶 1", "12", "p4"])
}


def results(folder, image=lambda n, name: 10 + n, first_class=1, box=lambda x, y, w, h: [x, y, w, h], **more):
    """Perfect detections. By default they have the ids of `scenes.coco`."""
    listed = [
        {"image_id": image(n, name), "category_id": scenes.NAMES.index(label) + first_class, "score": 0.9}
        | {"bbox": box(x1, y1, x2 - x1, y2 - y1)}
        | {key: value(name, label) for key, value in more.items()}
        for n, (name, (_, boxes)) in enumerate(SCENE.items())
        for label, x1, y1, x2, y2 in boxes
    ]
    return write(folder / "found.json", json.dumps(listed))


def by_stem(_, name):
    return int(name) if name.isdigit() else name


@pytest.mark.parametrize("first_class", [0, 1])
@pytest.mark.parametrize("truth", ["coco file", "coco folder", "yolo folder"])
@pytest.mark.parametrize("more", [{}, {"file_name": lambda name, _: f"{name}.png"}])
def test_ultralytics_ids_are_matched(tmp_path, truth, first_class, more):
    file = (scenes.yolo if "yolo" in truth else scenes.coco)(tmp_path / "d", SCENE)
    found = results(tmp_path, by_stem, first_class, **more)
    assert teabench.score("bud", file if "file" in truth else tmp_path / "d", found)["ap50_95"] == 1


@pytest.mark.parametrize("writer", [scenes.voc, scenes.labelme, scenes.cvat])
def test_a_truth_without_ids_needs_class_names(tmp_path, writer):
    writer(tmp_path / "d", SCENE)
    with pytest.raises(TeabenchError, match="category_name"):
        teabench.score("bud", tmp_path / "d", results(tmp_path, by_stem))
    found = results(tmp_path, by_stem, category_name=lambda _, label: label)
    assert teabench.score("bud", tmp_path / "d", found)["ap50_95"] == 1


def test_a_folder_scores_as_its_coco_file_does(tmp_path):
    file = scenes.coco(tmp_path / "d", SCENE)
    found = results(tmp_path, box=lambda x, y, w, h: [x + y / 4, y, w, h])
    scores = teabench.score("bud", file, found, threshold=0.5)
    assert 0 < scores["ap50"] < 1
    from_folder = teabench.score("bud", tmp_path / "d", found, threshold=0.5)
    assert [from_folder[key] for key in ("ap50", "ap50_95", "f1")] == pytest.approx(
        [scores[key] for key in ("ap50", "ap50_95", "f1")]
    )


def test_where_both_numberings_fit_the_boxes_decide(tmp_path):
    scenes.yolo(tmp_path / "d", SCENE)
    for first_class in (0, 1):
        found = results(tmp_path, by_stem, first_class)
        write(found, json.dumps([r for r in json.loads(found.read_text()) if r["category_id"] == 1]))
        scores = teabench.score("bud", tmp_path / "d", found)["classes"]
        assert [name for name, own in scores.items() if own["ap50"] == 1] == [scenes.NAMES[1 - first_class]]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"box": lambda x, y, w, h: [x / 90, y / 60, w / 90, h / 60]}, "fractions"),
        ({"box": lambda x, y, w, h: [x, y, x + w, y + h]}, "two corners"),
        ({"box": lambda x, y, w, h: [x + w / 2, y + h / 2, w, h]}, "centre and size"),
        ({"image": lambda n, _: 11 + n}, "-1 added to each image id"),
        ({"first_class": 0}, r"\+1 added to each category id"),
        ({"category_id": lambda *_: 0}, "only the category 0, which has no objects"),
    ],
)
def test_detections_that_cannot_be_meant_are_refused(tmp_path, mistake, message):
    file = scenes.coco(tmp_path / "d", SCENE | {"blank": ((90, 60), [])})
    document = json.loads(file.read_text())
    document["categories"].append({"id": 0, "name": "parent"})
    write(file, json.dumps(document))
    assert teabench.score("bud", file, results(tmp_path))["ap50"] == 1
    with pytest.raises(TeabenchError, match=message):
        teabench.score("bud", file, results(tmp_path, **mistake))


def test_a_bad_model_is_scored_and_a_threshold_in_percent_is_refused(tmp_path):
    file = scenes.coco(tmp_path / "d", SCENE)
    assert teabench.score("bud", file, results(tmp_path, box=lambda *_: [70, 50, 9, 9]))["ap50"] == 0
    with pytest.raises(TeabenchError, match="between 0 and 1"):
        teabench.score("bud", file, results(tmp_path), threshold=50)


def test_predictions_for_one_part_of_a_split_are_scored_on_it(tmp_path):
    scenes.yolo(tmp_path / "d/test", SCENE)
    for part in ("test", "train"):
        save(tmp_path / f"d/{part}/images/{part}.png")
        write(tmp_path / f"d/{part}/labels/{part}.txt", "0 .5 .5 .2 .2")
    scores = teabench.score("bud", tmp_path / "d", results(tmp_path, by_stem), threshold=0.5)
    assert (scores["precision"], scores["recall"]) == (1, pytest.approx(10 / 11))


def test_class_folders_are_a_truth(tmp_path):
    fill(tmp_path / "d", "train/a train/b test/a test/b", 1)
    found = write(tmp_path / "found.csv", "file,label\ntest/a/0.png,a\ntest/b/0.png,a")
    assert teabench.score("cultivar", tmp_path / "d", found)["oa"] == 0.5
    with pytest.raises(TeabenchError, match="train or its test part"):
        teabench.score("cultivar", tmp_path / "d", write(found, "file,label\na/0.png,a\nb/0.png,a"))


def score_table(folder, header, rows, classes="abab"):
    truth = write(folder / "t.csv", "file,label\n" + "".join(f"{n}.jpg,{name}\n" for n, name in enumerate(classes)))
    lines = [f"{n}.jpg,{row}" for n, row in enumerate(rows.split())]
    return teabench.score("cultivar", truth, write(folder / "p.csv", "\n".join([f"file,{header}", *lines])))


@pytest.mark.parametrize("header", ["label,prediction", "y_true,y_pred", "Class,Predicted class", "标签,预测类别"])
def test_the_prediction_is_scored_and_not_the_truth_beside_it(tmp_path, header):
    assert score_table(tmp_path, f"{header},pred_prob", "a,b,1 b,a,1 a,b,1 b,b,1")["oa"] == 0.25


@pytest.mark.parametrize(
    ("header", "rows", "classes", "message"),
    [
        ("label,resnet", "a,b b,a a,a b,b", "abab", "'resnet' holds classes too"),
        ("pred_1,pred_2", "a,b b,a a,a b,b", "abab", "both 'pred_1', 'pred_2'"),
        ("label", "0 1 0 1", "abab", "Write or number"),
        ("label", "A b A b", "abab", "Write or number"),
        ("label", "1 2 1 2", "0101", "Write or number"),
    ],
)
def test_classes_that_cannot_be_meant_are_refused(tmp_path, header, rows, classes, message):
    with pytest.raises(TeabenchError, match=message):
        score_table(tmp_path, header, rows, classes)
