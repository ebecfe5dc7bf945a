"""The package as a whole: its wheel, its imports and its manual."""

import ast
import os
import re
import subprocess
import sys
from graphlib import TopologicalSorter

import pytest
import typer

import teabench
from helpers import ROOT
from teabench.cli.commands import app

SOURCES = sorted((ROOT / "teabench").rglob("*.py"))
LAYERS = """
    display data metrics interface tasks results suites extensions backend inference training timing report
    workers runs commands cli
"""


def test_a_wheel_works_outside_the_checkout(tmp_path):
    install = ["install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", tmp_path / "site"]
    subprocess.run([sys.executable, "-m", "pip", *install, ROOT], check=True)
    script = (
        "import teabench, teabench_yolo; teabench.new_plugin('fresh')\n"
        "print(teabench.__file__, teabench_yolo.__file__, len(teabench.list_data(None, 'bud')), sep='\\n')"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    *paths, count = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True
    ).splitlines()
    assert all(path.startswith(str(tmp_path)) for path in paths)
    assert count == "200"
    assert (tmp_path / "site/teabench_hf").exists()
    assert list((tmp_path / "site").rglob("*ultralytics*")) == []  # it is under the AGPL
    assert (tmp_path / "fresh/teabench_fresh.py").exists()


@pytest.mark.parametrize(
    ("code", "heavy"),
    [("import teabench.cli", "numpy"), ("teabench.models()", "torch"), ("teabench.list_data(None, 'bud')", "torch")],
)
def test_quick_commands_import_nothing_heavy(code, heavy):
    script = f"import sys, teabench; {code}; print({heavy!r} in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_every_public_name_resolves_and_says_what_it_is():
    assert len(teabench.__all__) > 40
    assert [name for name in teabench.__all__ if not getattr(teabench, name).__doc__] == []


TASK_NAMES = {"classification", "detection"}
OF_ONE_TASK = {"ClassificationOutcomes", "DetectionOutcomes", "Found", "Detector", "DenseDetector", "Classifier"}
TELLTALES = {*TASK_NAMES, "oa", "ap50", "cultivar", "bud"}


def questions_about_the_task(source):
    """Lines that compare with, or choose by, something that only one task has."""

    def constants(nodes):
        return {n.value for node in nodes if node for n in ast.walk(node) if isinstance(n, ast.Constant)}

    for node in ast.walk(ast.parse(source)):
        tested = [node.test] if isinstance(node, ast.If | ast.IfExp) else []
        is_isinstance = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "isinstance"
        is_word_in_prose = isinstance(node, ast.Compare) and ast.unparse(node).endswith(".lower()")
        if (
            (isinstance(node, ast.Compare) and constants([node]) & TELLTALES and not is_word_in_prose)
            or (isinstance(node, ast.Dict) and constants(node.keys) & TASK_NAMES)
            or (isinstance(node, ast.MatchValue) and constants([node]) & TELLTALES)
            or (is_isinstance and {getattr(n, "id", "") for n in ast.walk(node.args[1])} & OF_ONE_TASK)
            or any(getattr(n, "attr", "") == "pad" and "task" in ast.unparse(n) for t in tested for n in ast.walk(t))
        ):
            yield node.lineno


def test_no_code_outside_the_tasks_asks_which_task_it_has():
    for question in (
        "a = task == 'detection'",
        "a = {'classification': 1}[task]",
        "a = 'oa' in scores",
        "a = isinstance(outcomes, DetectionOutcomes)",
        "a = 1 if task.resize.pad else 2",
    ):
        assert list(questions_about_the_task(question)), question
    outside = [path for path in SOURCES if not path.is_relative_to(ROOT / "teabench/tasks")]
    asked = [
        f"{path}:{line}" for path in outside for line in questions_about_the_task(path.read_text(encoding="utf-8"))
    ]
    assert asked == []


def imports(path):
    nodes = [node for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))) if isinstance(node, ast.ImportFrom)]
    return {name for node in nodes for alias in node.names for name in (node.module, f"{node.module}.{alias.name}")}


def test_imports_run_one_way():
    graph = {".".join(path.relative_to(ROOT).with_suffix("").parts): imports(path) for path in SOURCES}
    assert len(list(TopologicalSorter(graph).static_order())) > len(graph)  # raises on a cycle
    layers = {f"teabench.{name}": number for number, name in enumerate(LAYERS.split())}
    for module, imported in graph.items():
        own, *others = (layers.get(".".join(name.split(".")[:2]), -1) for name in [module, *imported])
        assert own < 0 or all(other <= own for other in others), module


def test_the_harness_knows_no_model_and_plugins_use_only_the_public_api():
    names = [
        model["name"]
        for model in teabench.models()
        if model["plugin"] in ("teabench_cultivar", "teabench_yolo", "teabench_mmdet")
    ]
    assert len(names) == 14
    assert not [(path, name) for path in SOURCES for name in names if name in path.read_text(encoding="utf-8").lower()]
    for path in (ROOT / "plugins").rglob("*.py"):
        assert {name.split(".")[1] for name in imports(path) if name.startswith("teabench.")} <= set(teabench.__all__)


def test_the_command_reference_names_every_command_and_option():
    def words(command, above=()):
        for name, child in getattr(command, "commands", {}).items():
            yield from words(child, (*above, name))
        if not hasattr(command, "commands"):
            yield "`" + " ".join(above)
        for parameter in command.params:
            yield from (option for option in parameter.secondary_opts or parameter.opts if option.startswith("--"))

    reference = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    named = words(typer.main.get_command(app))
    assert [word for word in named if not re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", reference)] == []


def test_the_architecture_page_names_real_files_and_every_layer_in_order():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    assert re.findall(r"(?m)^\| `teabench/(\w+)/` \|", page) == LAYERS.split()
    paths = re.findall(r"`([\w/*]+\.(?:py|pyi|json|yaml))`", page)
    assert len(paths) > 10
    assert [path for path in paths if not [*ROOT.glob(path), *ROOT.glob(f"teabench/{path}")]] == []


def test_links_in_the_manual_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        text = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
        for target in re.findall(r"\]\((?!http)([^)#]+)", text):
            assert (page.parent / target).exists(), (page, target)
