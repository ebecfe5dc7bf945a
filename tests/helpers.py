"""Builders of small datasets, and shortcuts for running teabench on them."""

import json
import pickle
import subprocess
import sys
import zlib
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from lxml import html
from markdown_it import MarkdownIt
from PIL import Image

import teabench
from teabench.cli.commands import app
from teabench.data.split import make_splits
from teabench.extensions.registry import Registry
from teabench.results.store import Store
from teabench.runs.inputs import resolve
from teabench.runs.plan import Effort, Planner
from teabench.workers.calls import Done, Failed
from teabench.workers.process import Worker

ROOT = Path(__file__).parents[1]
TINY = Path(__file__).with_name("plugins") / "tiny.py"
TEABENCH = [sys.executable, "-m", "teabench"]
START, REPLIES = Worker.start, Worker._replies


def picture(seed, size=(64, 48)):
    """Smooth blobs, different for each seed."""
    rng = np.random.default_rng(zlib.crc32(str(seed).encode()))
    return Image.fromarray(rng.integers(0, 256, (5, 6, 3), np.uint8)).resize(size, Image.Resampling.BICUBIC)


def save(path, image=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (image or picture(path.parts[-3:])).save(path, **options)
    return path


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def class_folder(root, classes=("red", "green", "blue"), per_class=5):
    for channel, name in enumerate(classes):
        for number in range(per_class):
            pixels = np.array(picture((root.name, name, number))) // 2
            pixels[..., channel % 3] += 45
            save(root / name / f"{number}.png", Image.fromarray(pixels))
    return root


def bud_folder(root, count=10):
    """Bright tall patches with YOLO labels, and a table of conditions."""
    rng, rows = np.random.default_rng(0), ["file,angle,weather"]
    for number in range(count):
        pixels, lines = np.array(picture(number, (96, 72))) // 3, []
        for x in rng.choice([6, 36, 66], rng.integers(1, 4), replace=False):
            y, width, height = rng.integers(4, 30), rng.integers(14, 22), rng.integers(26, 38)
            pixels[y : y + height, x : x + width] = 240
            lines.append(f"0 {(x + width / 2) / 96} {(y + height / 2) / 72} {width / 96} {height / 72}")
        save(root / "images" / f"{number}.png", Image.fromarray(pixels))
        write(root / "labels" / f"{number}.txt", "\n".join(lines))
        rows.append(f"{number}.png,{('level', 'overhead')[number % 2]},{('sun', 'rain')[number % 3 == 0]}")
    write(root / "classes.txt", "bud\n")
    write(root / "metadata.csv", "\n".join(rows))
    return root


def load(root, suite="cultivar", size=32, tile_size=0, **options):
    return resolve(Registry(), suite, root, options, image_size=size, tile_size=tile_size).load()


def splits_of(dataset, **settings):
    """One split, unless the settings name folds."""
    protocol = Registry().suite(dataset.spec.suite).protocol.with_(dataset.spec.protocol)
    return make_splits(dataset.records, protocol.model_copy(update={"seeds": 1} | settings))


def parts_of(dataset):
    """Each file's part in the one split."""
    (split,) = splits_of(dataset).each
    return {record.file: part for record, part in zip(dataset.records, split.parts, strict=True)}


def by_file(dataset):
    return {record.file: record for record in dataset.records}


def run(data, out, suite="cultivar", **settings):
    quick = {"models": "tiny", "seeds": 1, "epochs": 3, "image_size": 32, "batch_size": 8, "figures": False}
    return teabench.run(suite, data, out=out, **quick | {"plugins": [TINY], "device": "cpu"} | settings)


def planner(data, out, suite="cultivar", models=("tiny",), plugins=(TINY,), **settings):
    inputs = resolve(Registry(plugins), suite, data, {}, **{"image_size": 32, "batch_size": 8} | settings)
    (dataset, splits), registry = inputs.for_training(), inputs.registry
    codes = {name: registry.code_of(registry.model(name)) for name in models}
    return Planner(inputs, dataset, splits, Effort(), codes, Store(out))


def edit(path, change):
    document = json.loads(path.read_text(encoding="utf-8"))
    change(document)
    write(path, json.dumps(document))


def rendered(folder, name="README.md"):
    return html.fromstring(MarkdownIt("commonmark").enable("table").render((folder / name).read_text(encoding="utf-8")))


def table(page, title):
    (heading,) = [h for h in page.xpath("//h2 | //h3") if h.text_content().startswith(title)]
    return [[cell.text_content() for cell in row] for row in heading.getnext().iter("tr")]


def cli(*arguments, **options):
    return subprocess.run([*TEABENCH, *map(str, arguments)], capture_output=True, encoding="utf-8", **options)


def command(*arguments):
    """The command line in the test's own process. It must succeed."""
    assert not app([*map(str, arguments)], standalone_mode=False)


def snapshot(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}


@contextmanager
def workers_in_process():
    """Workers answer in the test's own process, which saves starting torch. The list collects their calls."""
    from teabench.workers.handlers import answer

    made = []

    def replies(call):
        made.append(call)
        events = []
        try:
            last = Done(answer(pickle.loads(pickle.dumps(call)), events.append))
        except teabench.TeabenchError as error:
            last = Failed(str(error), "a trace")
        return iter([*events, last])

    with pytest.MonkeyPatch.context() as patch:
        # A function of ours put into teabench would count as a patch, and change every model's key.
        patch.setattr(Worker, "start", Mock())
        patch.setattr(Worker, "_replies", Mock(side_effect=replies))
        yield made


@contextmanager
def workers_as_processes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Worker, "start", START)
        patch.setattr(Worker, "_replies", REPLIES)
        yield
