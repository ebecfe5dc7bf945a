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
    assert (tmp_path / "fresh/teabench_fresh.py").exists()


@pytest.mark.parametrize(
    ("code", "heavy"),
    [("import teabench.cli", "numpy"), ("teabench.models()", "torch"), ("teabench.list_data(None, 'bud')", "torch")],
)
def test_quick_commands_import_nothing_heavy(code, heavy):
    script = f"import sys, teabench; {code}; print({heavy!r} in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_every_public_name_resolves_and_is_known_to_type_checkers():
    stub = (ROOT / "teabench/__init__.pyi").read_text()
    assert set(re.findall(r" as (\w+)", stub)) == set(teabench.__all__)
    assert all(getattr(teabench, name) is not None for name in teabench.__all__)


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
    def words(command):
        for name, child in getattr(command, "commands", {}).items():
            yield name
            yield from words(child)
        yield from (option[2:] for parameter in command.params for option in parameter.opts if option.startswith("--"))

    reference = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    assert [word for word in words(typer.main.get_command(app)) if word not in reference] == []


def test_links_in_the_manual_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        text = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
        for target in re.findall(r"\]\((?!http)([^)#]+)", text):
            assert (page.parent / target).exists(), (page, target)
