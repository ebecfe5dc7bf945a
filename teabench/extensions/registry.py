"""Discovering plugins. A faulty one is reported by name and stops nothing else."""

import sys
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from teabench.console import warn
from teabench.data.formats import Reader
from teabench.errors import TeabenchError, describe, suggest
from teabench.extensions import hooks
from teabench.extensions.local import PluginFiles
from teabench.interface.model import Model
from teabench.metrics.metric import Metric
from teabench.suites.suite import Paper, Suite
from teabench.tasks.task import Task

_KINDS = {"suites": Suite, "models": Model, "readers": Reader, "metrics": Metric, "papers": Paper}
_HOOKS = [name for name in vars(hooks) if name.startswith("teabench_")]


class Registry:
    """Everything that the installed plugins, and any given plugin files, provide."""

    def __init__(self, files: Iterable[Path | str] = (), *, quiet: bool = False) -> None:
        self.files = tuple(dict.fromkeys(Path(file).resolve() for file in files))
        self.suites: dict[str, Suite] = {}
        self.models: dict[str, Model] = {}
        self.readers: dict[str, Reader] = {}
        self.metrics: dict[str, Metric] = {}
        self.papers: dict[str, Paper] = {}
        self.problems: list[tuple[str, str]] = []
        """Each faulty plugin's name, and its fault."""
        self._owners: dict[tuple[str, str], str] = {}
        self._found: dict[str, Model] = {}
        self._manager = pluggy.PluginManager("teabench")
        self._manager.add_hookspecs(hooks)

        # teabench's own come first, so that no other plugin can take their names.
        self._points = points = entry_points(group="teabench")
        for point in sorted(points, key=lambda point: not point.dist or point.dist.name != "teabench"):
            if point.module not in {path.stem for path in self.files}:  # a file replaces its installed copy
                self._add(point.name, point.load)
        for path in self.files:
            if path.suffix != ".py" or not path.is_file():
                raise TeabenchError(f"The plugin {path} is not a Python file.")
        self._local = PluginFiles(self.files, {point.module.partition(".")[0] for point in points})
        if self.files:
            self._local = self._local.activate()
        for path in self.files:
            self._add(path.name, partial(self._local.load, path))
        for model in list(self.models.values()):
            if model.suite not in self.suites:
                fault = f"its model '{model.name}' is for the unknown suite '{model.suite}'"
                self.problems.append((self.plugin_of(model), f"{fault}. {suggest(model.suite, self.suites)}"))
                del self.models[model.name]
        for name, fault in () if quiet else self.problems:
            warn(f"Plugin '{name}': {fault}")

    def _add(self, name: str, load: Callable[[], Any]) -> None:
        try:
            with redirect_stdout(sys.stderr):  # standard output is for data
                plugin = load()
            self._check_hooks(plugin)
            self._manager.register(plugin, name)
        except (Exception, SystemExit) as error:
            self.problems.append((name, f"not loaded. {describe(error)}"))
            return
        for kind, shape in _KINDS.items():
            try:
                items = [item for call in self._calls(f"teabench_{kind}", name) for item in call() or ()]
            except Exception as error:
                self.problems.append((name, f"teabench_{kind} must return a list. {describe(error)}"))
                continue
            for item in items:
                if not isinstance(item, shape):
                    fault = f"teabench_{kind} gave a {type(item).__name__}, not a teabench.{shape.__name__}."
                    self.problems.append((name, fault))
                elif owner := self._owners.get((kind, key := vars(item)["name"])):
                    self.problems.append((name, f"the name '{key}' is taken by '{owner}'. Choose another."))
                else:
                    self._owners[kind, key] = name
                    getattr(self, kind)[key] = item

    def _check_hooks(self, plugin: object) -> None:
        marked = [name for name in dir(plugin) if self._manager.parse_hookimpl_opts(plugin, name) is not None]
        named = [name for name in dir(plugin) if name.startswith("teabench_") and callable(getattr(plugin, name))]
        for name in marked + named:
            if name not in _HOOKS:
                raise TeabenchError(f"'{name}' is not a hook. {suggest(name, _HOOKS)}")
            if name not in marked:
                raise TeabenchError(f"'{name}' needs the decorator @teabench.hookimpl.")
        if not marked:
            raise TeabenchError(f"It implements none of the hooks {', '.join(_HOOKS)}.")

    def _calls(self, hook: str, plugin: str) -> list[Callable[..., Any]]:
        """One plugin's implementations, to be called apart so that a fault has an owner."""
        everyone = getattr(self._manager.hook, hook).get_hookimpls()
        return [impl.function for impl in everyone if impl.plugin_name == plugin]

    @property
    def plugins(self) -> list[str]:
        return [name for name, _ in self._manager.list_name_plugin()]

    def suite(self, name: str) -> Suite:
        if name not in self.suites:
            raise TeabenchError(f"There is no suite named '{name}'. {suggest(name, self.suites)}")
        return self.suites[name]

    def model(self, name: str) -> Model:
        if model := self.models.get(name) or self._found.get(name):
            return model
        for impl in self._manager.hook.teabench_find_model.get_hookimpls():
            arguments = [name] if impl.argnames else []  # a hook may leave out an argument that it does not use
            try:
                found = impl.function(*arguments)
            except Exception as error:
                warn(f"Plugin '{impl.plugin_name}': teabench_find_model failed. {describe(error)}")
                continue
            if isinstance(found, Model):
                self._found[name], self._owners["models", found.name] = found, impl.plugin_name
                return found
        raise TeabenchError(f"There is no model named '{name}'. {suggest(name, self.models)}")

    def metrics_of(self, task: Task) -> list[Metric]:
        """The plugins' metrics for a task, each with its rule for folds settled."""
        fitting = [metric for metric in self.metrics.values() if metric.task == task.name]
        return [replace(metric, pooled=task.pools) if metric.pooled is None else metric for metric in fitting]

    def metric(self, task: Task, name: str | None) -> Metric:
        """The task's or a plugin's metric of this name. Without a name, the task's headline."""
        return task.metric(name, self.metrics_of(task)) if name else task.headline

    def plugin_of(self, model: Model) -> str:
        """The name of the plugin that provides the model."""
        if ("models", model.name) not in self._owners:
            self.model(model.name)
        return self._owners["models", model.name]

    def code_of(self, model: Model) -> str:
        """A hash of the code that the model's training reaches, as it stands in this process.

        It is the same in every process and folder. This imports what the model would import, torch included.
        """
        from teabench.extensions.code import code_hash

        modules = {name: _module_of(plugin) for name, plugin in self._manager.list_name_plugin()}
        paths = set(self.files)
        for point in self._points:
            package = sys.modules.get(point.module.partition(".")[0])
            if package and package.__name__ != "teabench":
                paths |= {Path(place) for place in getattr(package, "__path__", None) or [str(package.__file__)]}
            if point.dist and point.dist.name != "teabench":
                paths |= {Path(file.locate()) for file in point.dist.files or ()}
        return code_hash(model, modules[self.plugin_of(model)], modules.values(), paths)

    def local_files(self) -> dict[str, Path]:
        """The plugin files, the modules beside them that they may import, and the data files there that these name.

        Each key is a relative POSIX path, and a plugin file's is its bare name. Laid out under these names in one
        folder, the files give the same models with the same `code_of`.
        """
        return self._local.files()


def _module_of(plugin: object) -> ModuleType:
    return plugin if isinstance(plugin, ModuleType) else sys.modules[plugin.__module__]


def why_unavailable(model: Model) -> str | None:
    try:
        return model.unavailable()
    except Exception as error:
        return describe(error)
