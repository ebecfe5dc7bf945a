"""The plugin author's path, and plugins that go wrong."""

import ast
import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

import teabench
from helpers import ROOT, TINY, cli, command, run, write
from teabench import TeabenchError
from teabench.extensions.registry import Registry
from teabench.training import conformance

TUTORIAL = (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
CODE = {name: code for code, name in re.findall(r"```python\n(# (\w+\.py)\n.*?)```", TUTORIAL, re.S)}
SESSIONS = re.findall(r"```sh\n(.*?)```", TUTORIAL, re.S)


@pytest.mark.parametrize(("number", "name", "lines"), [(0, "leafnet", 15), (1, "budnet", 40)])
def test_the_tutorial_leads_to_a_published_row(tmp_path, monkeypatch, number, name, lines):
    monkeypatch.chdir(tmp_path)
    assert len(CODE[f"{name}.py"].splitlines()) <= lines
    write(tmp_path / f"{name}.py", CODE[f"{name}.py"])
    for line in SESSIONS[number].splitlines():
        words = shlex.split(line)[1:]
        quick = ["--epochs=1", "--image-size=64", "--tile-size=0"] if words[0] == "run" else []
        command(*words, *quick)
    (page,) = tmp_path.glob("leaderboards/*/*/README.md")
    assert re.search(rf"\| +1 \| {name} ", page.read_text(encoding="utf-8"))


def test_the_tutorial_leads_to_an_ablation_table_in_15_lines(tmp_path, monkeypatch, buds):
    monkeypatch.chdir(tmp_path)
    own = [node for node in ast.parse(CODE["study.py"]).body if getattr(node, "name", "") in ("Gate", "corner_loss")]
    assert len(CODE["study.py"].splitlines()) - sum(node.end_lineno - node.lineno + 1 for node in own) <= 15
    write(tmp_path / "study.py", CODE["study.py"])
    quick = ["--data", buds, "--epochs=1", "--image-size=64", "--tile-size=0", "--seeds=1", "--no-figures"]
    command(*shlex.split(SESSIONS[2])[1:], *quick)
    page = (tmp_path / "runs/study/README.md").read_text(encoding="utf-8")
    table = re.search(r"(?sm)^#[^\n]*Gated buds.*?(^\|.*?)\n\n", page)[1]
    head, _, *rows = [[cell.strip() for cell in line.split("|")[1:4]] for line in table.splitlines()]
    assert head[1:] == ["Gate", "Corners"]
    assert [row[1:] for row in rows] == [["", ""], ["✓", ""], ["✓", "✓"]]


def test_each_step_of_an_ablation_keeps_the_changes_before_it():
    slow = teabench.Recipe(learning_rate=1e-5)
    base = teabench.Model("net", "cultivar", lambda setup, **options: options, citation="Theirs", modules=("Old",))
    steps = [
        teabench.Step("Wide stem", {"width": 2}),
        teabench.Step("Slow", recipe=slow),
        teabench.Step("Deep", {"depth": 3, "width": 4}, name="ours"),
    ]
    wide, slowed, ours = teabench.ablation("Mine", base, steps)
    assert [model.build(None) for model in (wide, slowed, ours)] == [{"width": 2}] * 2 + [{"width": 4, "depth": 3}]
    assert [(model.name, model.extends, model.role, model.recipe) for model in (wide, slowed, ours)] == [
        ("net-wide-stem", "net", "ablation", base.recipe),
        ("net-wide-stem-slow", "net-wide-stem", "ablation", slow),
        ("ours", "net-wide-stem-slow", "proposed", slow),
    ]
    assert (ours.study, ours.modules, ours.citation) == ("Mine", ("Wide stem", "Slow", "Deep"), None)
    assert ours.title == "net + Wide stem + Slow + Deep"


def test_a_plugins_metric_reader_and_suite_all_take_part(tmp_path, photos):
    (tmp_path / "flat").mkdir()
    for path in photos.rglob("*.png"):
        shutil.copy(path, tmp_path / "flat" / f"{path.parent.name}={path.name}")
    plugins = [TINY, write(tmp_path / "extras.py", CODE["extras.py"])]
    (result,) = run(tmp_path / "flat", tmp_path / "out", "disease", plugins=plugins).results
    page = (tmp_path / "out/README.md").read_text(encoding="utf-8")
    assert result.extra_metrics["Worst recall"].value == min(c["recall"] for c in result.metrics["classes"].values())
    assert result.protocol.split == (8, 1, 1)
    assert "Worst recall (%)" in page
    assert "### Sizes" in page


def test_a_scaffolded_plugin_installs_passes_its_test_and_gets_a_row(tmp_path, photos):
    project = teabench.new_plugin("leaf-net", tmp_path)
    assert len((project / "teabench_leaf_net.py").read_text().splitlines()) <= 15
    install = ["install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", tmp_path / "site"]
    subprocess.run([sys.executable, "-m", "pip", *install, project], check=True)
    there = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=project, check=True, **there)
    listed = {model["name"]: model["plugin"] for model in json.loads(cli("models", "--json", **there).stdout)}
    assert listed["leaf-net"] == "teabench_leaf_net"
    options = [
        "--data",
        photos,
        "--out",
        tmp_path / "out",
        "--seeds=1",
        "--epochs=1",
        "--image-size=32",
        "--no-figures",
    ]
    assert cli("run", "--suite=cultivar", "--models=leaf-net", *options, **there).returncode == 0
    assert "| leaf-net " in (tmp_path / "out/README.md").read_text(encoding="utf-8")
    for name in ("leaf-net", "../up", "vgg16"):
        with pytest.raises(TeabenchError):
            teabench.new_plugin(name, tmp_path)


HOOK = "import teabench\n@teabench.hookimpl\n"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import no_such_package", "No module named 'no_such_package'"),
        ("raise SystemExit(3)", "SystemExit"),
        ("def (", "SyntaxError"),
        (HOOK + "def teabench_model(): return []", "Did you mean 'teabench_models'?"),
        ("def teabench_models(): return []", "@teabench.hookimpl"),
        (HOOK + "def teabench_models(): return 1 / 0", "ZeroDivisionError"),
        (HOOK + "def teabench_models(): return ['a']", "not a teabench.Model"),
        (
            HOOK + "def teabench_models(): return [teabench.Model('vgg16', 'cultivar', id)]",
            "taken by 'teabench_cultivar'",
        ),
        (HOOK + "def teabench_models(): return [teabench.Model('a', 'buds', id)]", "Did you mean 'bud'?"),
    ],
)
def test_a_faulty_plugin_is_named_and_stops_nothing_else(tmp_path, capsys, code, message):
    registry = Registry([write(tmp_path / "faulty.py", code), TINY])
    warning = capsys.readouterr().err
    assert "Plugin 'faulty.py'" in warning
    assert message in warning
    assert "tiny" in registry.models
    assert registry.plugin_of(registry.model("vgg16")) == "teabench_cultivar"


def test_a_faulty_reader_or_metric_stops_nothing_else(tmp_path, photos, capsys):
    code = HOOK + "def teabench_readers(): return [teabench.Reader('odd', 'classification', lambda *_: 1 / 0)]\n"
    code += HOOK + "def teabench_metrics(): return [teabench.Metric('Odd', 'classification', lambda _: 1 / 0)]\n"
    plugins, labels = [write(tmp_path / "odd.py", code)], write(tmp_path / "t.csv", "file,label\n1.jpg,a")
    assert len(teabench.list_data(photos, "cultivar", plugins=plugins)) == 45
    assert teabench.score("cultivar", labels, labels, plugins=plugins)["oa"] == 1
    assert re.search(r"(?s)reader 'odd' failed.*metric 'Odd' failed", capsys.readouterr().err)


NETWORK = """
import time, torch, teabench
class Net(torch.nn.Linear):
    def forward(self, images):
        logits = super().forward(images.mean((2, 3)) * 10)
        return {}
def build(setup):
    net = Net(3, setup.num_classes)
    net.unsaved = torch.randn(()).item()
    return net
@teabench.hookimpl
def teabench_models():
    return [teabench.Model("net", "cultivar", build, teabench.Recipe(learning_rate=0.05))]
"""


@pytest.mark.parametrize(
    ("output", "failed", "advice"),
    [
        ("logits[:, :2]", "shapes", "setup.num_classes"),
        ("logits + (0 * logits).abs().sqrt()", "finite gradients", "square root"),
        ("0 * logits", "learns a tiny batch", "learning rate"),
        ("logits * (3 + self.unsaved)", "save and reload", "register_buffer"),
        ("logits + torch.zeros(3)", "no stray CPU tensors", "device=images.device"),
    ],
)
def test_the_check_says_what_to_fix(tmp_path, output, failed, advice):
    checks = teabench.check_plugin(write(tmp_path / "net.py", NETWORK.format(output)))
    (check,) = [check for check in checks if not check.passed]
    assert check.name == failed
    assert advice in check.advice


def test_a_slow_machine_does_not_fail_the_check(tmp_path, monkeypatch):
    monkeypatch.setattr(conformance, "_MAX_SECONDS", 0)
    checks = teabench.check_plugin(write(tmp_path / "net.py", NETWORK.format("logits")))
    assert [check.name for check in checks if not check.passed] == []


def test_without_opencv_only_faster_rcnn_is_unavailable(monkeypatch):
    pytest.importorskip("mmengine")
    monkeypatch.setitem(sys.modules, "cv2", None)
    (missing,) = [model for model in teabench.models() if not model["available"]]
    assert missing["name"] == "faster-rcnn"
    assert "libgl1" in missing["reason"]
