"""Exporting a split for another framework, and adding its predictions as a row."""

import json
import shutil

import pytest
from PIL import Image

import teabench
from helpers import TINY, class_folder, cli, picture, rendered, snapshot, table, write
from teabench import TeabenchError
from teabench.results.store import Store


def labelled(lines):
    return sorted((line["split"], line["width"], line.get("label"), line.get("boxes")) for line in lines)


@pytest.mark.parametrize(("suite", "layout"), [("cultivar", "folders"), ("bud", "yolo"), ("bud", "coco")])
def test_an_export_reads_back_as_the_same_split(suite, layout, photos, buds, tmp_path):
    data = photos if suite == "cultivar" else buds
    teabench.export_data(data, suite, tmp_path, layout=layout, folds=2)
    assert sorted(path.name for path in tmp_path.glob("fold*")) == ["fold0", "fold1"]
    mine = write(tmp_path / "notes.md", "mine")
    teabench.export_data(data, suite, tmp_path, layout=layout)  # nothing of the folds may stay
    assert labelled(teabench.list_data(tmp_path, suite)) == labelled(teabench.list_data(data, suite))
    assert mine.read_text() == "mine"


def test_exported_photos_are_upright_and_nobody_elses_files_are_replaced(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    picture("turned", (48, 64)).save(class_folder(tmp_path / "set") / "red/turned.jpg", exif=exif.tobytes())
    teabench.export_data(tmp_path / "set", "cultivar", tmp_path / "out")
    assert [Image.open(path).size for path in tmp_path.glob("out/*/red/turned*")] == [(64, 48)]
    (tmp_path / "out/.generated").unlink()
    with pytest.raises(TeabenchError, match="--force"):
        teabench.export_data(tmp_path / "set", "cultivar", tmp_path / "out")
    with pytest.raises(TeabenchError, match="Known: folders"):
        teabench.export_data(tmp_path / "set", "cultivar", tmp_path / "other", layout="yolo")


def test_predictions_for_each_fold_become_a_row_with_paired_tests(folded, photos, tmp_path):
    out, files = shutil.copytree(folded, tmp_path / "out"), []
    for fold in sorted(teabench.export_data(photos, "cultivar", tmp_path / "set", folds=5).glob("fold*")):
        lines = [f"{path.name},{path.parent.name.replace('blue', 'red')}" for path in fold.glob("test/*/*")]
        files.append(write(tmp_path / f"{fold.name}.csv", "\n".join(["file,prediction", *lines])))
    before = snapshot(out)
    for wrong, message in ((files[:1], "has 5 folds"), (files[::-1], "For fold 0: .*share no file")):
        with pytest.raises(TeabenchError, match=message):
            teabench.add(out, "rival", wrong)
    with pytest.raises(TeabenchError, match="not added there"):
        teabench.add(out, "tiny", files, force=True)
    assert snapshot(out) == before

    done = cli("add", out, "--name", "rival", "--predictions", *files, "--plugin", TINY)
    assert done.returncode == 0, done.stderr
    scores = {row[1]: float(row[2]) for row in table(rendered(out), "Ranking")[1:]}
    assert scores["rival"] == 66.67
    assert "Trained elsewhere: rival" in rendered(out).text_content().partition("Ranking")[0]
    assert 100 * teabench.compare(out, "tiny", "rival")["difference"] == pytest.approx(
        scores["tiny"] - 200 / 3, abs=0.01
    )
    assert teabench.leaderboard(out, check=True, plugins=[TINY]).exists()


@pytest.mark.parametrize("ids", ["coco", "ultralytics"])
def test_a_detectors_results_must_cover_the_test_images(detected, buds, tmp_path, ids):
    out = shutil.copytree(detected, tmp_path / "out")
    teabench.export_data(buds, "bud", tmp_path / "set", layout="coco")
    truth = json.loads((tmp_path / "set/annotations/instances_test.json").read_text())
    stems = {image["id"]: int(image["file_name"].partition(".")[0]) for image in truth["images"]}
    results = [
        {"image_id": item["image_id"] if ids == "coco" else stems[item["image_id"]], "score": 0.9}
        | {key: item[key] for key in ("category_id", "bbox")}
        for item in truth["annotations"]
    ]
    with pytest.raises(TeabenchError, match="has nothing for"):
        teabench.add(out, "rival", write(tmp_path / "half.json", json.dumps(results[: len(results) // 2])))
    teabench.add(out, "rival", write(tmp_path / "all.json", json.dumps(results)), threshold=0.5)
    (added,) = [result for result in Store(out).results().values() if result.model == "rival"]
    assert (added.metrics["ap50_95"], added.metrics["f1"], added.training) == (1, 1, None)
