"""What counts as the same code, and the modules beside a plugin file."""

import os
import random
import shutil
import subprocess
import sys

import pytest
import torch

from helpers import write
from teabench import Setup, TeabenchError
from teabench.extensions.registry import Registry

PLUGIN = '''
import functools, logging, os, random, time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
import yaml
from torch import nn

import teabench
import parts
from parts import GAIN

HERE = Path(__file__).parent
STARTED, NOISE = time.time(), torch.randn(3)
RUN = f"run-{STARTED}"
LOG = logging.getLogger(__name__)
CACHE = {}
KINDS = {"relu", "gelu", "tanh"}
UNUSED = 70
CRITERION = nn.CrossEntropyLoss(label_smoothing=0.1)
BLOCKS = {}
width = 71


def register(function):
    BLOCKS[function.__name__] = function
    return function


@register
def block():
    return nn.Dropout(0.2)


@dataclass
class Options:
    depth: int = 2


OPTIONS = Options(depth=3)


class Base(nn.Module):
    slope = 0.3

    def forward(self, x):
        return x * self.slope


class Net(Base):
    """A network."""

    built = 0

    def __init__(self):
        super().__init__()
        type(self).built += 1


@functools.cache
def cached():
    return 11


def build(setup, width=8, shift=12, then=None):
    from lazy.inner import head

    CACHE[width] = yaml.safe_load((HERE / "configs" / "net.yaml").read_text())  # a comment
    with open(HERE / "builds.txt", "a") as stream:
        stream.write(RUN)
    LOG.debug("%s", (NOISE, KINDS, CRITERION, OPTIONS, GAIN, parts.used(), cached(), BLOCKS["block"]))
    return nn.Sequential(Net(), head(width))


def other(setup):
    return parts.unused(UNUSED)


def wide(setup):
    return getattr(parts, "un" + "used")()


def evaluated(setup):
    return eval("UNU" + "SED")


def imported(setup):
    import importlib

    return importlib.import_module("hid" + "den").SIZE


def closing(size):
    return lambda setup: build(setup, size)


@teabench.hookimpl
def teabench_models():
    first, second = (lambda: 13), (lambda: 72)
    models = [teabench.Model("mine", "cultivar", partial(build, width=14, then=first), title="Mine")]
    for name, size in [("closure", 15), ("next", 73)]:
        models.append(teabench.Model(name, "cultivar", closing(size)))
        models.append(teabench.Model(f"{name}-default", "cultivar", lambda setup, size=size: build(setup, size)))
    models.append(teabench.Model("opaque", "cultivar", partial(other, nn.Dropout(0.4))))
    return models + [teabench.Model(f.__name__, "cultivar", f) for f in (other, wide, evaluated)]
'''
FILES = {
    "mine.py": PLUGIN,
    "parts.py": "GAIN = 16\ndef used(): return 17\ndef unused(): return 74\n",
    "lazy/__init__.py": "",
    "lazy/inner.py": "from torch import nn\nfrom .sizes import OUT\ndef head(width): return nn.Linear(width, OUT)\n",
    "lazy/sizes.py": "OUT = 18\n",
    "configs/net.yaml": "rate: 19\n",
    "hidden.py": "SIZE = 75\n",
    "notes.md": "76",
}


def lay_out(folder, old="", new="", files=FILES):
    assert not old or sum(text.count(old) for text in files.values()) == 1
    for name, text in files.items():
        write(folder / name, text.replace(old, new))
    return folder / "mine.py"


def code(plugins, name="mine"):
    registry = Registry(plugins)
    assert not registry.problems
    return registry.code_of(registry.model(name))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    registry = Registry([lay_out(tmp_path_factory.mktemp("original"))])
    return {name: registry.code_of(m) for name, m in registry.models.items() if registry.plugin_of(m) == "mine.py"}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("mine", "# a comment", "# another\n\n"),
        ("mine", "A network.", "The network."),
        ("mine", "nn.Sequential(Net(), head(width))", "nn.Sequential(\n  Net(),\n  (head(width)),\n)"),
        ("mine", "def cached():", "def cached() -> int:"),
        ("mine", '"Mine"', '"Ours", citation="We, 2027"'),
        ("mine", "def other(", "def extra(): return 1\ndef other("),
        *(("mine", str(number), "99") for number in range(70, 77)),
        ("closure", '("next", 73)', '("next", 99), ("third", 5)'),
        ("closure-default", '("next", 73)', '("next", 99), ("third", 5)'),
    ],
)
def test_an_edit_that_the_model_does_not_reach_keeps_its_hash(tmp_path, original, name, old, new):
    assert code([lay_out(tmp_path, old, new)], name) == original[name]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        *(("mine", str(number), "99") for number in (11, 12, 13, 14, 16, 17, 18, 19, 0.1, 0.2, 0.3)),
        ("mine", "depth=3", "depth=4"),
        ("mine", '"tanh"', '"silu"'),
        ("mine", "randn(3)", "randn(4)"),
        ("mine", "x * self.slope", "x + self.slope"),
        ("mine", "width = 71", "parts.used = lambda: 5"),
        ("mine", "def other(", "Base.slope = 5\ndef other("),
        ("mine", "width = 71", "CACHE[3] = 5"),
        ("mine", "width = 71", "CRITERION.reduction = 'sum'"),
        ("closure", "15", "99"),
        ("closure-default", "15", "99"),
        ("opaque", "0.4", "0.5"),
        ("wide", "74", "99"),
        ("evaluated", "70", "99"),
    ],
)
def test_an_edit_that_the_model_reaches_changes_its_hash(tmp_path, original, name, old, new):
    assert code([lay_out(tmp_path, old, new)], name) != original[name]


@pytest.mark.parametrize(
    "text",
    [
        "class E(enum.Enum):\n A = SIZE\ndef build(s): return E.A",
        "class B:\n def __init__(s, n): s.n = n\n def go(s, x): return s.n\nbuild = B(SIZE).go",
        "def make(n):\n class N:\n  k = n\n return N\nbuild = make(SIZE)",
        "class build:\n def f(s): return s._k\nbuild._k = SIZE",
        "@torch.no_grad()\ndef build(s): return SIZE",
        "def f(): return 1\ng = functools.lru_cache(SIZE)(f)\ndef build(s): return g()",
        "@functools.singledispatch\ndef build(s): return 1\n@build.register(int)\ndef _(s): return SIZE",
        "exec('def f(): return SIZE')\ndef build(s): return f()",
        "random.seed(SIZE)\nX = random.random()\ndef build(s): return X",
    ],
)
def test_a_value_counts_however_it_gets_to_the_model(tmp_path, text):
    text = f"import enum, functools, random, torch, teabench\n{text}\n"
    text += "@teabench.hookimpl\ndef teabench_models(): return [teabench.Model('mine', 'bud', build)]"
    assert len({code([write(tmp_path / "mine.py", text.replace("SIZE", size))]) for size in "34"}) == 2


def test_a_module_that_is_imported_by_a_computed_name_counts(tmp_path):
    files = FILES | {"mine.py": PLUGIN.replace("(other, wide, evaluated)", "[imported]")}
    before = code([lay_out(tmp_path, files=files)], "imported")
    assert code([lay_out(tmp_path, "75", "99", files)], "imported") != before


def test_the_hash_changes_exactly_when_a_random_programs_answer_may(tmp_path):
    """The oracle is the program itself: each function returns its own number and those of all that it calls."""
    rng = random.Random(0)
    for _ in range(10):
        calls = [rng.sample(range(n + 1, 8), min(7 - n, rng.randint(0, 2))) for n in range(8)]
        found = []
        for edited in (None, rng.randrange(8)):
            lines = ["import teabench"]
            for n, callees in enumerate(calls):
                body = " + ".join([f"[{n + 100 * (n == edited)}]", *(f"f{callee}(s)" for callee in callees)])
                lines.append(rng.choice(["", "# note\n"]) + f"def f{n}(s): return {body}")
            lines.append("@teabench.hookimpl\ndef teabench_models(): return [teabench.Model('mine', 'bud', f0)]")
            registry = Registry([write(tmp_path / "mine.py", "\n".join(lines))])
            found.append((registry.model("mine").build(None), registry.code_of(registry.model("mine"))))
        assert (found[0][0] == found[1][0]) == (found[0][1] == found[1][1])


def test_building_changes_no_hash_and_the_local_files_give_the_same_ones_elsewhere(tmp_path, original):
    registry = Registry([lay_out(tmp_path / "here")])
    assert set(registry.local_files()) == set(FILES) - {"notes.md"}
    names = ["mine", "closure", "ghostnet-yolov5", "efficientnet-cbam"]
    before = [registry.code_of(registry.model(name)) for name in names]
    assert before[:2] == [original["mine"], original["closure"]]
    for name in names:
        registry.model(name).build(Setup(2, 64))
    assert [registry.code_of(registry.model(name)) for name in names] == before

    for name, path in registry.local_files().items():
        (tmp_path / "node" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / "node" / name)
    script = "import sys; from teabench.extensions.registry import Registry; r = Registry(sys.argv[1:2])\n"
    script += "print(*(r.code_of(r.model(name)) for name in sys.argv[:1:-1]))"
    command = [sys.executable, "-c", script, tmp_path / "node/mine.py", *names]
    assert subprocess.check_output(command, text=True, env=os.environ | {"PYTHONHASHSEED": "1"}).split() == before[::-1]


HOOK = "\nimport teabench\n@teabench.hookimpl\ndef teabench_models(): return []\n"
WATCHED = ("yolov5s", "resnet50")


@pytest.fixture(scope="module")
def unpatched():
    return {name: code([], name) for name in WATCHED}


@pytest.mark.parametrize(
    ("target", "value", "changed"),
    [
        ("teabench_yolo.loss.MAX_RATIO", "8.0", {"yolov5s"}),
        ("teabench_yolo.loss.assign", "lambda *arguments: old(*arguments)", {"yolov5s"}),
        ("teabench_yolo.head.Head.decode", "lambda self, raw: raw", {"yolov5s"}),
        ("teabench_cultivar.cbam.CBAM.forward", "lambda self, x: x", set()),
        ("timm.models.resnet.Bottleneck.forward", "lambda self, x: x", {"resnet50"}),
        ("torch.nn.functional.batch_norm", "lambda *arguments: old(*arguments)", set(WATCHED)),
        ("torch.nn.ReLU", "torch.nn.GELU", set(WATCHED)),
    ],
)
def test_a_patch_changes_the_models_that_reach_it(tmp_path, monkeypatch, unpatched, target, value, changed):
    from pkgutil import resolve_name

    monkeypatch.setattr(target, resolve_name(target))  # so that it is put back
    text = f"import {target.partition('.')[0]}\nold = {target}\n{target} = {value}{HOOK}"
    plugins = [write(tmp_path / "patch.py", text)]
    patched = {name: code(plugins, name) for name in WATCHED}
    assert {name for name in WATCHED if patched[name] != unpatched[name]} == changed
    assert code(plugins, "yolov5s") == patched["yolov5s"]  # a further Registry does not patch again


def test_a_patch_that_a_build_left_behind_shows(monkeypatch, unpatched):
    monkeypatch.setattr(torch.nn.Conv2d, "reset_parameters", lambda self: None)
    assert code([], "resnet50") != unpatched["resnet50"]


def test_hashing_applies_no_patch_that_only_a_build_would_apply(tmp_path, unpatched):
    text = (
        "import teabench, teabench_yolo\ndef build(setup):\n    import middle\n    return teabench_yolo.build(setup)\n"
    )
    text += "@teabench.hookimpl\ndef teabench_models(): return [teabench.Model('mine', 'bud', build)]"
    files = {"mine.py": text, "middle.py": "import patch", "sizes.py": "RATIO = 8.0"}
    files["patch.py"] = "import sizes\nfrom teabench_yolo import loss\nloss.MAX_RATIO = 1 * sizes.RATIO"
    edits = [("", ""), ("8.0", "9.0"), ("1 *", "2 *")]
    assert len({code([lay_out(tmp_path, old, new, files)]) for old, new in edits}) == 3
    assert code([tmp_path / "mine.py"], "yolov5s") == unpatched["yolov5s"]


def test_code_on_the_path_is_followed_and_an_installed_library_is_not(tmp_path, monkeypatch):
    text = "import teabench\ndef build(setup):\n    import shelf\n    return shelf.size()\n"
    text += "@teabench.hookimpl\ndef teabench_models(): return [teabench.Model('mine', 'bud', build)]"
    plugins = [write(tmp_path / "plugin/mine.py", text)]
    for folder, count in [("src", 2), ("site-packages", 1)]:
        hashes = set()
        for size in (1, 2):
            monkeypatch.syspath_prepend(write(tmp_path / f"{size}/{folder}/shelf.py", f"size = lambda: {size}").parent)
            hashes.add(code(plugins))
            del sys.modules["shelf"]
        assert len(hashes) == count


def test_an_edited_neighbour_is_reloaded_even_with_its_old_size_and_time(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    plugin, sizes = lay_out(tmp_path), tmp_path / "lazy/sizes.py"
    for size in (18, 19, 20):
        os.utime(write(sizes, f"OUT = {size}\n"), (0, 0))
        assert Registry([plugin]).model("mine").build(Setup(2, 32))[1].out_features == size


def test_neighbours_hide_no_library_and_two_of_one_name_are_refused(tmp_path):
    write(tmp_path / "a/colorsys.py", "raise SystemExit")
    first = write(tmp_path / "a/first.py", "import colorsys" + HOOK)
    assert (Registry([first]).problems, list(Registry([first]).local_files())) == ([], ["first.py"])
    with pytest.raises(TeabenchError, match="two files of one name"):
        Registry([first, write(tmp_path / "b/first.py", HOOK)])


def test_a_familys_model_has_its_plugin_before_it_is_looked_up():
    assert Registry().plugin_of(Registry().model("timm/resnet18")) == "teabench_cultivar"
