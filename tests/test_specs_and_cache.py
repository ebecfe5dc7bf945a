import hashlib
import http.server
import os
import shutil
import subprocess
import threading
from functools import partial

import numpy as np
import pytest
from PIL import Image

import teabench
from helpers import TEABENCH, by_file, class_folder, load, picture, save, write
from teabench import TeabenchError
from teabench.data.cache import index, pixels
from teabench.data.spec import bundled_names, named_spec
from teabench.extensions.registry import Registry
from teabench.runs.inputs import resolve


@pytest.mark.parametrize("name", bundled_names())
def test_bundled_specs_are_valid_and_say_where_their_data_is(name):
    spec = named_spec(name)
    assert spec.name == name
    assert spec.synthetic == bool(spec.generator)
    if not spec.generator and not spec.url:
        with pytest.raises(TeabenchError, match=r"(?s)Source: .+--data FOLDER"):
            load(None, spec.suite, dataset=name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("licnece: MIT", "line 3, licnece: unknown key"),
        ("protocol:\n  epochs: 3\n  image-size: 9", "line 5, protocol.image-size: unknown key"),
        ("protocol: {epochs: many}", "line 3, protocol.epochs: .*integer"),
        ("url: http://127.0.0.1/a.zip", "go together"),
        ("name: twice", "line 3: repeated"),
        ("title: [", "not valid YAML"),
    ],
)
def test_a_faulty_spec_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(TeabenchError, match=message):
        load(write(tmp_path / "s.yaml", f"name: s\nsuite: cultivar\n{text}\n"))


def test_flags_beat_the_spec_which_beats_the_suite(tmp_path):
    spec = write(
        tmp_path / "s.yaml", "name: s\nsuite: cultivar\nprotocol: {epochs: 7, seeds: 5, epochs_by_model: {a: 1}}"
    )
    protocol = resolve(Registry(), "cultivar", spec, {}, epochs=2).protocol
    assert (protocol.epochs_of("a"), protocol.seeds, protocol.image_size) == (2, 5, 224)


def test_a_spec_downloads_its_data_once_and_checks_it(tmp_path, photos, empty_cache, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    packed = shutil.make_archive(tmp_path / "served/a", "zip", photos)
    checksum = hashlib.sha256((tmp_path / packed).read_bytes()).hexdigest()
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def spec(name, sha256, key="sha256"):
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            return write(tmp_path / "s.yaml", f"name: s\nsuite: cultivar\nurl: {url}\n{key}: '{sha256}'")

        with pytest.raises(TeabenchError, match="does not have the spec's sha256"):
            load(spec("a.zip", "0" * 64))
        with pytest.raises(TeabenchError, match="Cannot download"):
            load(spec("gone.zip", checksum))
        assert load(spec("a.zip", checksum)).fingerprint == load(photos).fingerprint

        sums = sorted(hashlib.sha256(path.read_bytes()).hexdigest() + "\n" for path in photos.rglob("*.*"))
        content = hashlib.sha256("".join(sums).encode()).hexdigest()
        with pytest.raises(TeabenchError, match=f"have the content_sha256 {content}"):
            load(spec("a.zip", "0" * 64, "content_sha256"))
        write(tmp_path / "served/b.zip", "a page that asks to log in")
        with pytest.raises(TeabenchError, match="not a folder or a zip"):
            load(spec("b.zip", content, "content_sha256"))
        shutil.make_archive(tmp_path / "served/b", "zip", photos.parent, photos.name)  # packed another way
        assert load(spec("b.zip", content, "content_sha256")).fingerprint == load(photos).fingerprint
        server.shutdown()
    assert len(load(tmp_path / "s.yaml").records) == 45


def test_a_spec_finds_conditions_in_names(tmp_path):
    for number in range(12):
        save(tmp_path / f"photos/{'ab'[number % 2]}/{('north', 'south', '')[number % 3]}{number}x.png")
    spec = write(tmp_path / "s.yaml", "name: s\nsuite: cultivar\npath: photos\nconditions: {camera: '^([a-z]+)'}")
    dataset = load(spec)
    assert dataset.slices == ("camera",)
    assert [by_file(dataset)[file].tags for file in ("b/south1x.png", "a/2x.png")] == [{"camera": "south"}, {}]


def test_photos_are_decoded_once_whatever_they_are_called(tmp_path, empty_cache, monkeypatch):
    decoded, examine = [], pixels.examine
    monkeypatch.setattr(pixels, "examine", lambda path, fit: decoded.append(path.name) or examine(path, fit))
    load(class_folder(tmp_path / "a"))
    (tmp_path / "a").rename(tmp_path / "b")
    save(tmp_path / "b/red/new.png")
    dataset = load(tmp_path / "b")
    assert (len(decoded), decoded[-1]) == (16, "new.png")
    for record in dataset.records:
        expected = Image.open(dataset.root / record.file).resize((32, 32), Image.Resampling.BILINEAR)
        assert np.array_equal(dataset.pack.read([record.digest])[0], expected)


def test_an_edit_that_keeps_the_length_and_the_time_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "_SETTLED_NS", 0)
    path = save(class_folder(tmp_path) / "red/a.bmp", picture(1))
    before, stat = load(tmp_path), path.stat()
    save(path, Image.new("RGB", (64, 48), "red"))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    after = load(tmp_path)
    assert path.stat().st_size == stat.st_size
    assert after.fingerprint != before.fingerprint
    assert (after.pack.read([by_file(after)["red/a.bmp"].digest]) == (255, 0, 0)).all()


def test_two_processes_can_fill_the_cache_at_once(tmp_path, empty_cache):
    folders = [class_folder(tmp_path / name, per_class=60) for name in "ab"]
    script = "import sys; sys.path.insert(0, sys.argv[2]); import helpers; helpers.load(sys.argv[1])"
    running = [subprocess.Popen([TEABENCH[0], "-c", script, f, os.path.dirname(__file__)]) for f in folders]
    assert [process.wait() for process in running] == [0, 0]
    for dataset in map(load, folders):
        for record in dataset.records:
            expected = Image.open(dataset.root / record.file).resize((32, 32), Image.Resampling.BILINEAR)
            assert np.array_equal(dataset.pack.read([record.digest])[0], expected)


def test_the_cache_is_listed_and_cleared_without_touching_other_files(photos, empty_cache):
    dataset = load(photos)
    mine = write(empty_cache / "thesis.tex", "mine")
    assert 45 * 32 * 32 * 3 in [item.bytes for item in teabench.list_cache()]
    assert teabench.clear_cache() > 0
    assert teabench.list_cache() == []
    assert mine.exists()
    load(photos)
    with pytest.raises(TeabenchError, match="cache was cleared"):
        dataset.pack.read([dataset.records[0].digest])


def test_a_damaged_cache_says_how_to_recover(photos, empty_cache):
    load(photos)
    write(next(empty_cache.rglob("*.sqlite")), "not a database" * 100)
    with pytest.raises(TeabenchError, match="teabench cache clear"):
        load(photos)
    teabench.clear_cache()
    assert len(load(photos).records) == 45


@pytest.mark.parametrize("suite", ["cultivar", "bud"])
def test_demo_data_is_the_same_every_time_and_called_synthetic(suite, request):
    first = load(None, suite)
    request.getfixturevalue("empty_cache")
    assert load(None, suite).fingerprint == first.fingerprint
    assert all("synthetic" in text.lower() for text in [*first.classes, first.spec.title, first.records[0].file])
    assert len({record.group for record in first.records}) == len(first.records)
