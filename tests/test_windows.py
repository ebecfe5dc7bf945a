"""Small objects in large photos: choosing windows, training on them, and merging what they find."""

import shutil

import numpy as np
import pytest
from PIL import Image

import teabench
from helpers import TINY, load, picture, run, save, write
from teabench.data.images import Resize
from teabench.data.records import Box, Record
from teabench.results.store import Store
from teabench.tasks.detection.matching import Found, overlaps
from teabench.tasks.detection.windows import merged, most_in_window, tile_size


def apart(rng, width, height, largest):
    """Random boxes that do not touch."""
    boxes = np.empty((0, 4))
    for _ in range(60):
        sides = rng.uniform(6, largest, 2)
        corner = rng.uniform(0, [width, height] - sides)
        box = np.concatenate([corner, corner + sides])[None]
        if not overlaps(box + np.array([-3, -3, 3, 3]), boxes).any():
            boxes = np.vstack([boxes, box])
    return boxes


@pytest.mark.parametrize("seed", range(30))
def test_a_perfect_detector_of_windows_gives_each_object_once_and_whole(seed):
    """Objects of up to twice a window's side lie across seams, where each window reports the piece that it sees."""
    rng = np.random.default_rng(seed)
    width, height = rng.integers(210, 500, 2)
    truth, windows = apart(rng, width, height, (15, 60, 200)[seed % 3]), Resize(100, True).overlapping(height, width)
    labels, parts = rng.integers(0, 2, len(truth)), []
    for window in windows:
        pieces = (truth - np.tile(window[:2], 2)).clip(0, 100)
        seen = (pieces[:, 2:] > pieces[:, :2]).all(1)
        parts.append(Found(pieces[seen], rng.uniform(0.3, 1, seen.sum()), labels[seen]))
    found = merged(parts, windows, 300)
    agreement = overlaps(truth, found.boxes)
    assert len(found.boxes) == len(truth)
    assert agreement.max(1).min() > 0.85
    assert found.labels[agreement.argmax(1)].tolist() == labels.tolist()


def test_windows_cover_a_photo_and_overlap():
    for length in range(100, 700, 7):
        starts = Resize(100, True).overlapping(100, length)[:, 0]
        assert (starts[0], starts[-1]) == (0, length - 100)
        assert np.diff(starts).max(initial=0) <= 80


@pytest.mark.parametrize("seed", range(5))
def test_no_window_holds_more_boxes_than_it_has_places_for(seed):
    rng = np.random.default_rng(seed)
    boxes = apart(rng, 400, 300, 25)
    corners = rng.uniform(0, [340, 240], (2000, 2))
    fullest = (overlaps(np.hstack([corners, corners + 60]), boxes) > 0).sum(1).max()
    assert fullest <= most_in_window(boxes, 60) <= 3 * fullest


@pytest.mark.parametrize(
    ("photo", "box", "tile"), [(640, 43, 0), (640, 8, 0), (4000, 200, 0), (4000, 45, 1280), (4000, 12, 640)]
)
def test_windows_are_chosen_only_where_they_make_small_objects_larger(photo, box, tile):
    assert tile_size([Record("", "", photo, photo * 3 // 4, boxes=(Box(0, 0, box, box, "bud"),))], 640) == tile


def orchard(seed, width, height):
    """A photo with one bright square of about 14 px in some of its 32 px cells, and their YOLO labels."""
    rng, pixels, lines = np.random.default_rng(seed), np.array(picture(seed, (width, height))) // 3, []
    for row, column in np.argwhere(rng.random((height // 32, width // 32)) < 0.4):
        side, (x, y) = rng.integers(12, 17), 32 * np.array([column, row]) + rng.integers(2, 14, 2)
        pixels[y : y + side, x : x + side] = 240
        lines.append(f"0 {(x + side / 2) / width} {(y + side / 2) / height} {side / width} {side / height}")
    return Image.fromarray(pixels), lines


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    root = tmp_path_factory.mktemp("large") / "orchard"
    for number in range(20):
        image, lines = orchard(number, *((256, 192), (192, 256))[number % 3 == 0])
        save(root / "images" / f"{'abcdefghijklmnopqrst'[number]}.png", image)
        write(root / "labels" / f"{'abcdefghijklmnopqrst'[number]}.txt", "\n".join(lines))
    write(root / "classes.txt", "fruit\n")
    return root


@pytest.fixture(scope="module")
def tiled(tmp_path_factory, large):
    return run(large, tmp_path_factory.mktemp("tiled"), "bud", models="tiny-yolo", image_size=64, epochs=10)


def test_small_objects_are_found_by_default_and_the_page_says_how(tiled):
    (result,) = tiled.results
    assert result.protocol.tile_size == 64
    assert result.metrics["ap50"] > 0.8
    assert "a window of 64 photo pixels" in (tiled.out / "README.md").read_text(encoding="utf-8")


def test_predict_keeps_the_scale_of_training_on_a_far_larger_photo_and_says_so(tiled, capsys):
    image, lines = orchard(99, 1280, 960)
    found = teabench.load(tiled.out, plugins=[TINY], device="cpu")(image)
    assert len(found["boxes"]) == pytest.approx(len(lines), rel=0.2)
    assert len(lines) > 300  # more than a training photo may get
    assert "--tile-size 320" in " ".join(capsys.readouterr().err.split())
    whole = teabench.load(tiled.out, plugins=[TINY], device="cpu", tile_size=0)(image)
    assert len(whole["boxes"]) < len(lines) / 4


def test_a_model_of_whole_photos_reads_many_of_them_side_by_side_at_their_scale(detected, buds):
    model, photos = teabench.load(detected, device="cpu"), [Image.open(buds / f"images/{n}.png") for n in range(16)]
    together = np.vstack([np.hstack(photos[start : start + 4]) for start in range(0, 16, 4)])
    separately = sum(len(found["boxes"]) for found in model(photos))
    assert separately > 16
    assert len(model(together)["boxes"]) == pytest.approx(separately, rel=0.35)


def test_other_photos_at_another_resolution_are_scored_in_the_windows_that_are_named(tiled, tmp_path, capsys):
    for number in range(4):
        image, lines = orchard(50 + number, 256, 192)
        save(tmp_path / f"sharp/images/{'wxyz'[number]}.png", image.resize((1024, 768), Image.Resampling.NEAREST))
        write(tmp_path / f"sharp/labels/{'wxyz'[number]}.txt", "\n".join(lines))
    write(tmp_path / "sharp/classes.txt", "fruit\n")
    out, settings = shutil.copytree(tiled.out, tmp_path / "out"), {"plugins": [TINY], "figures": False, "device": "cpu"}
    teabench.evaluate(out, tmp_path / "sharp", name="as trained", **settings)
    assert "--tile-size 256" in " ".join(capsys.readouterr().err.split())
    teabench.evaluate(out, tmp_path / "sharp", name="as named", tile_size=256, **settings)
    (result,) = Store(out).results().values()
    scores = {one.data.tile_size: one.metrics["ap50"] for one in result.evaluations}
    assert scores[None] < 0.3 < 0.7 < scores[256]


def test_a_tiled_model_scores_alike_as_onnx(tiled, tmp_path):
    pytest.importorskip("onnxruntime")
    out = shutil.copytree(tiled.out, tmp_path / "out")
    teabench.evaluate(out, runtime="onnx", plugins=[TINY], seconds=0)
    (result,) = Store(out).results().values()
    assert result.evaluations[0].metrics["ap50"] == pytest.approx(result.metrics["ap50"], abs=0.005)


def test_the_cache_holds_photos_at_the_scale_of_their_windows_only(large, empty_cache):
    dataset = load(large, "bud", 32, tile_size=64)
    assert {dataset.pack.photo(record.digest).shape for record in dataset.records} == {(96, 128, 3), (128, 96, 3)}
    assert sum(path.stat().st_size for path in empty_cache.rglob("*.pixels")) == 20 * 96 * 128 * 3


@pytest.mark.parametrize(("suite", "size", "words"), [("cultivar", 64, "detection only"), ("bud", -1, "at least 32")])
def test_a_tile_size_that_cannot_be_meant_is_refused(suite, size, words, large, tmp_path):
    with pytest.raises(teabench.TeabenchError, match=words):
        run(large, tmp_path, suite, tile_size=size)
