"""teabench replaces and removes only what it wrote."""

import shutil

import pytest
from PIL import Image

import teabench
from helpers import TINY, class_folder, run, snapshot, write
from teabench import TeabenchError

PLUGINS = {"plugins": [TINY]}


def test_clearing_a_cache_in_a_shared_folder_keeps_everything_else(tmp_path, monkeypatch):
    monkeypatch.setenv("TEABENCH_CACHE", str(tmp_path))
    class_folder(tmp_path / "photos")
    for name in ("downloads/a.zip", "sheets/a.xlsx", "demo/a", "photos.lock", "teabench-cache/notes/a.txt"):
        write(tmp_path / name, "mine")
    mine = snapshot(tmp_path)
    teabench.check_data(tmp_path / "photos", "cultivar")
    assert teabench.clear_cache() > 0
    assert teabench.list_cache() == []
    assert mine.items() <= snapshot(tmp_path).items()


@pytest.mark.parametrize("name", ["README.md", "photos.md", "tables/ranking.csv", "figures/curves.png"])
def test_a_users_page_table_or_figure_is_replaced_only_by_force(classified, photos, tmp_path, name):
    mine = write(tmp_path / name, "mine")
    for command in (lambda: run(photos, tmp_path), lambda: teabench.publish(classified, tmp_path, photos=True)):
        with pytest.raises(TeabenchError, match=rf"{name} would be lost.*--force"):
            command()
    assert snapshot(tmp_path) == {name: b"mine"}
    teabench.publish(classified, tmp_path, photos=True, force=True)
    assert mine.read_bytes() != b"mine"


def test_files_that_a_user_adds_to_an_output_folder_outlive_everything(classified, photos, tmp_path):
    out = shutil.copytree(classified, tmp_path / "out")
    names = ["tables/mine.csv", "figures/mine.png", "models/a/.tmp_notes", "models/tiny-seed0/pictures/best.jpg"]
    mine = [write(out / name, "mine") for name in [*names, "models/tiny-seed0/notes.txt", "leaderboard.json"]]
    run(photos, out, epochs=1)
    run(photos, out, models="tiny,tiny-wide", seeds=2)
    assert [path.read_text() for path in mine] == ["mine"] * len(mine)

    write(out / "figures/curves.png", "mine")  # the last command drew no figures
    with pytest.raises(TeabenchError, match=r"curves\.png would be lost"):
        teabench.leaderboard(out)


def test_a_run_never_sets_aside_results_that_were_published_to_its_folder(classified, photos, tmp_path):
    teabench.publish(classified, tmp_path)
    before = snapshot(tmp_path)
    with pytest.raises(TeabenchError, match=r"not trained there.*epochs \(3 against 1\).*--force"):
        run(photos, tmp_path, epochs=1)
    assert snapshot(tmp_path) == before


def test_nothing_is_written_into_the_dataset_even_by_force(classified, photos, buds):
    before = snapshot(photos)
    for place in (photos, photos / "board"):
        with pytest.raises(TeabenchError, match="inside the dataset"):
            teabench.publish(classified, place, force=True)
    for option, name in {"to": "a.csv", "counts": "a.csv", "pictures": "drawn"}.items():
        with pytest.raises(TeabenchError, match=f"inside the dataset.*--{option}"):
            teabench.predict(classified, buds, force=True, **{option: photos / name})
    assert snapshot(photos) == before


@pytest.fixture(params=["predictions", "sheet"])
def output(request, classified, photos):
    """A suffix, and a command that writes one named file."""
    if request.param == "sheet":
        return ".png", lambda path, **more: teabench.check_data(photos, "cultivar", sheet=path, **more)
    return ".csv", lambda path, **more: teabench.predict(classified, photos / "red", to=path, **PLUGINS, **more)


def test_a_named_file_is_replaced_only_if_it_is_still_as_teabench_wrote_it(empty_cache, output, tmp_path):
    suffix, command = output
    path = write(tmp_path / f"a{suffix}", "mine")
    with pytest.raises(TeabenchError, match="--force"):
        command(path)
    assert path.read_text() == "mine"
    command(path, force=True)
    teabench.clear_cache()
    command(path)
    path.write_bytes(corrected := path.read_bytes() + b"corrected by hand")
    with pytest.raises(TeabenchError, match="--force"):
        command(path)
    assert path.read_bytes() == corrected


def test_a_folder_or_a_wrong_suffix_for_a_file_gets_a_message(output, tmp_path):
    suffix, command = output
    with pytest.raises(TeabenchError, match="is a folder"):
        command(tmp_path, force=True)
    with pytest.raises(TeabenchError, match=r"Use --\w+ .*a\.(csv|jpg)"):
        command(tmp_path / "a.txt")
    with pytest.raises(TeabenchError, match="needs a folder there"):
        command(write(tmp_path / "file", "mine") / f"a{suffix}")


def test_content_matches_the_suffix(classified, photos, tmp_path):
    for name, kind in (("a.png", "PNG"), ("a.JPG", "JPEG")):
        assert Image.open(teabench.check_data(photos, "cultivar", sheet=tmp_path / name).sheet).format == kind
    with pytest.raises(TeabenchError, match=r"--to .*m\.onnx"):
        teabench.export(classified, to=tmp_path / "m.tflite", **PLUGINS)


def test_the_photo_being_read_is_never_drawn_over(classified, photos, tmp_path):
    Image.open(photos / "red/0.png").save(photo := tmp_path / "a.jpg")
    before = photo.read_bytes()
    with pytest.raises(TeabenchError, match="never writes there"):
        teabench.predict(classified, photo, pictures=tmp_path, force=True, **PLUGINS)
    assert photo.read_bytes() == before
