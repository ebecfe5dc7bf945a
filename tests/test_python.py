"""teabench from a script or a notebook: loaded models, finished runs and wrong arguments."""

import inspect
import io
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

import teabench
from helpers import TINY
from teabench import TeabenchError
from teabench.extensions.registry import Registry
from teabench.report.board import load_page
from teabench.results.result import Failure
from teabench.results.store import Store
from teabench.runs.finished import Run

FUNCTIONS = [name for name in teabench.__all__ if inspect.isfunction(getattr(teabench, name))]


def test_a_loaded_model_takes_paths_images_and_arrays(classified, photos):
    model, paths = teabench.load(classified, plugins=[TINY], device="cpu"), sorted(photos.glob("*/0.png"))
    rows = {row["file"]: row for row in teabench.predict(classified, photos, plugins=[TINY], device="cpu")}
    found = model(paths)
    for path, one in zip(paths, found, strict=True):
        row = rows[path.relative_to(photos).as_posix()]
        assert (one["label"], one["confidence"]) == (row["label"], pytest.approx(row["confidence"], abs=1e-4))
        assert sum(one["probabilities"].values()) == pytest.approx(1)
    images = [Image.open(path) for path in paths]
    assert model(images) == model(map(str, paths)) == model.predict(np.stack(images)) == found
    assert model(paths[0]) == model(images[0].convert("RGBA")) == model(np.array(images[0]))
    assert model([]) == []


def test_a_loaded_detector_turns_an_image_upright(detected, buds):
    model, upright = teabench.load(detected, plugins=[TINY], device="cpu"), Image.open(buds / "images/0.png")
    exif, stream = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(stream, "PNG", exif=exif)
    found = model(Image.open(stream))
    assert found == model(buds / "images/0.png")
    assert found["counts"] == {"bud": len(found["boxes"])} and min(found["scores"]) >= model.threshold


def test_what_is_not_a_photo_is_explained(classified, photos):
    model = teabench.load(classified, plugins=[TINY], device="cpu")
    for wrong, message in (
        (np.zeros((8, 8, 3)), "of uint8, not .* float64"),
        (np.zeros((3, 8, 8), np.uint8), "height x width x 3"),
        ([photos / "red/0.png", None], "photo 2: .* not a NoneType"),
        ("absent.jpg", r"absent\.jpg"),
        (photos, "is a folder"),
    ):
        with pytest.raises(TeabenchError, match=message):
            model(wrong)


def test_a_run_is_short_gives_rows_and_shows_as_escaped_html(folded, tmp_path):
    store = Store(shutil.copytree(folded, tmp_path / "<i>"))
    for result in store.results().values():
        store.save(result.model_copy(update={"about": result.about.model_copy(update={"title": "<script>"})}))
    page = load_page(store, Registry([TINY]), store.results())
    done = Run(store.root, page.results, [Failure(model="m", cause="<img>")], standings=page.standings)
    assert len(repr(done)) < len(str(store.root)) + 80 and "10 results, 1 failed" in repr(done)
    assert "<table" in done._repr_html_() and "&lt;script&gt;" in done._repr_html_()
    assert not any(tag in done._repr_html_() for tag in ("<script", "<img", "<i>"))
    assert done.rows[0]["oa"] >= done.rows[1]["oa"]
    for row in done.rows:
        outcomes = [result.outcomes for result in done.results if result.model == row["model"]]
        hits = np.concatenate([np.equal(fold.truth, fold.predicted) for fold in outcomes])
        assert row["low"] <= row["score"] == row["oa"] == pytest.approx(hits.mean())
        assert all(isinstance(value, str | int | float | None) for value in row.values())


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_public_function_refuses_wrong_arguments(name):
    function = getattr(teabench, name)
    assert pickle.loads(pickle.dumps(function)) is function
    parameters = inspect.signature(function).parameters.values()
    required = {p.name: object() for p in parameters if p.default is p.empty and p.kind is not p.VAR_KEYWORD}
    with pytest.raises(TeabenchError, match="too many positional"):
        function(*[None] * 30)
    for parameter in parameters:
        if parameter.kind is not parameter.VAR_KEYWORD:
            with pytest.raises(TeabenchError, match=f"`{parameter.name}` must be"):
                function(**{parameter.name: object()} | required)


def test_wrong_arguments_are_named():
    for call, message in (
        (lambda: teabench.run("cultivar", epoch=3), "no keyword 'epoch'. Did you mean 'epochs'"),
        (lambda: teabench.run("cultivar", epochs=2.5), "`epochs` must be a whole number or None, not 2.5"),
        (lambda: teabench.run("cultivar", group_pattern=7), "`group_pattern` must be text"),
        (lambda: teabench.models(plugins="mine.py"), r"`plugins` must be a list \(each a path or text\)"),
        (lambda: teabench.models(plugins=Path("mine.py")), "`plugins` must be a list"),
        (lambda: teabench.predict("out"), "missing a required argument: 'photos'"),
    ):
        with pytest.raises(TeabenchError, match=message):
            call()
    assert "tiny" in [model["name"] for model in teabench.models(plugins=(path for path in [TINY]))]
    assert teabench.scores_from_counts({"a": np.array([3, 1, 0, 0])})["oa"] == 0.75
