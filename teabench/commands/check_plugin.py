"""`teabench plugin check`."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from teabench.errors import TeabenchError, suggest
from teabench.extensions.registry import Registry, why_unavailable
from teabench.text import read_text
from teabench.training.conformance import Conformance


@dataclass(frozen=True)
class Check:
    subject: str
    name: str
    passed: bool
    advice: str | None


def _project(folder: Path) -> tuple[list[Path], list[str]]:
    """A plugin project's single-file modules, and the entry points of its packages, which must be installed."""
    try:
        points = tomllib.loads(read_text(folder / "pyproject.toml"))["project"]["entry-points"]["teabench"]
    except (KeyError, tomllib.TOMLDecodeError):
        raise TeabenchError(
            f"{folder / 'pyproject.toml'} has no valid [project.entry-points.teabench] table."
        ) from None
    paths = {name: folder / f"{module}.py" for name, module in points.items()}
    return [path for path in paths.values() if path.is_file()], [n for n, path in paths.items() if not path.is_file()]


def check_plugin(target: Path | str = ".", *, plugins: Iterable[Path | str] = ()) -> list[Check]:
    """Test a plugin file, a plugin's project folder, an installed plugin or one model against the interface."""
    path = Path(target)
    names: list[str]
    if path.suffix == ".py":
        paths, names = [path], []
    elif (path / "pyproject.toml").is_file():
        paths, names = _project(path)
    else:
        paths, names = [], [str(target)]
    registry = Registry([*plugins, *paths], quiet=True)
    names += [file.name for file in paths]
    checks = [Check(name, "loads", False, fault) for name, fault in registry.problems if name in names]
    models = [model for model in registry.models.values() if registry.plugin_of(model) in names]
    for name in set(names) - {*registry.plugins, *(check.subject for check in checks)}:
        try:
            models.append(registry.model(name))
        except TeabenchError:
            known = suggest(name, registry.plugins)
            raise TeabenchError(f"'{name}' is not a plugin file, project, installed plugin or model. {known}") from None
    checks += [Check(name, "loads", True, None) for name in names if name not in {c.subject for c in checks}]
    for model in models:
        if reason := why_unavailable(model):
            checks.append(Check(model.name, "available", False, reason))
        else:
            checks += [
                Check(model.name, *found) for found in Conformance(model, registry.suite(model.suite).task).run()
            ]
    return checks
