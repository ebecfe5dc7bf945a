"""What the names in a user's code stand for in this process."""

import ast
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from teabench.extensions import source
from teabench.extensions.libraries import is_library
from teabench.extensions.source import Dotted, Facts

Namespace = dict[str, Any]
"""A module's globals."""
MISSING = object()


def statements(namespace: Namespace) -> list[ast.stmt]:
    """The top-level statements of a module."""
    tree = source.parse(namespace.get("__file__") or "")
    return tree.body if tree else []


def absolute(module: str, namespace: Namespace) -> str:
    """The full name of a module that is imported from within `namespace`."""
    try:
        return resolve_name(module, namespace.get("__package__"))
    except ImportError:
        return module


def modules_of(imported: source.Import, namespace: Namespace) -> list[str]:
    """The modules that an import may load: the one that it names, and the one that it may take from that."""
    module = absolute(imported.module, namespace)
    return [module, *(f"{module}.{name}" for name in imported.target[1:])]


@dataclass(frozen=True, eq=False)
class Global:
    """A global variable of a module that a user edits."""

    namespace: Namespace
    name: str

    @property
    def key(self) -> tuple[int, str]:
        return id(self.namespace), self.name

    @property
    def value(self) -> Any:
        return self.namespace.get(self.name, MISSING)


@dataclass(frozen=True)
class Foreign:
    """A name that leads into a library, or into a module that cannot be imported."""

    name: Dotted
    value: Any = MISSING


class Scopes:
    """Resolves names, importing what functions would import when they run."""

    def __init__(self, plugins: Collection[ModuleType], plugin_paths: Collection[Path]) -> None:
        """`plugin_paths` are files and folders that count as edited even where they are installed."""
        self._plugin_paths = set(plugin_paths)
        self._edited: dict[str, bool] = {}
        self._loaded: dict[str, ModuleType | None] = {}
        self.plugins = self.with_imports([vars(plugin) for plugin in plugins if self.is_edited(plugin)])
        """The edited modules that loading the plugins has run, whichever model is used."""

    def is_edited_file(self, file: object) -> bool:
        if not isinstance(file, str):
            return False
        if file not in self._edited:
            path = Path(file)
            in_plugin = not self._plugin_paths.isdisjoint([path, *path.parents])
            self._edited[file] = in_plugin or (not is_library(file) and path.is_absolute() and path.exists())
        return self._edited[file]

    def is_edited(self, thing: Any) -> bool:
        """Whether a module, function or class comes from code that a user edits."""
        if type(thing) is FunctionType:
            return self.is_edited_file(thing.__code__.co_filename)
        if issubclass(type(thing), type):
            thing = sys.modules.get(str(thing.__module__))
        namespace = getattr(thing, "__dict__", {})
        if "__path__" in namespace and not namespace.get("__file__"):  # a package without an __init__.py
            return any(map(self.is_edited_file, namespace["__path__"]))
        return self.is_edited_file(namespace.get("__file__"))

    def unrun(self, name: str) -> Namespace | None:
        """The globals that an edited module has before it runs, or None if there is no such module."""
        try:
            # Finding a module imports its packages, and a plugin may have to set a library up before that.
            top = find_spec(name.partition(".")[0])
            spec = None if top and top.origin and not self.is_edited_file(top.origin) else find_spec(name)
        except (Exception, SystemExit):  # its package does not import, or the name is no module's
            return None
        if not spec or not self.is_edited_file(spec.origin):
            return None
        return {"__name__": name, "__file__": spec.origin, "__package__": spec.parent}

    def _would_patch(self, name: str, seen: set[str]) -> bool:
        """Whether importing a module applies a patch that loading the plugins has not applied."""
        if not name or name in seen or any(name == plugin["__name__"] for plugin in self.plugins):
            return False
        seen.add(name)
        package = name.rpartition(".")[0]
        if self._would_patch(package, seen):
            return True
        if package and not self.unrun(package) and not self.is_edited(sys.modules.get(package)):
            return False
        namespace = self.unrun(name)
        if not namespace or not (tree := source.parse(namespace["__file__"])):
            return False
        imported = [module for found in source.top_level_imports(tree) for module in modules_of(found, namespace)]
        return source.patches_on_import(tree) or any(self._would_patch(module, seen) for module in imported)

    def load(self, name: str) -> ModuleType | None:
        """The module. None if it cannot be imported, or if that would patch the code of other models."""
        if name not in self._loaded:
            self._loaded[name] = None
            with suppress(Exception, SystemExit):
                if not self._would_patch(name, set()):
                    self._loaded[name] = import_module(name)
        return self._loaded[name]

    def _attribute(self, owner: Any, name: str) -> Any:
        try:
            return getattr(owner, name)
        except Exception:
            is_package = isinstance(owner, ModuleType) and hasattr(owner, "__path__")
            return (self.load(f"{owner.__name__}.{name}") if is_package else None) or MISSING

    def within(self, module: ModuleType, path: Dotted) -> Global | Foreign | ModuleType:
        """Where attributes lead from a module. It is a module itself if they end at one that a user edits."""
        if not self.is_edited(module):
            value: Any = module
            for name in path:
                value = self._attribute(value, name) if isinstance(value, ModuleType | type) else MISSING
            return Foreign((*module.__name__.split("."), *path), value)
        if not path:
            return module
        if self._attribute(module, path[0]) is not MISSING and path[0] not in vars(module):
            return module  # the module's own __getattr__ makes it
        return self.lookup(vars(module), path)

    def lookup(self, namespace: Namespace, path: Dotted) -> Global | Foreign | ModuleType:
        """Where a dotted name leads from a module's globals. An imported variable leads to the module that made it."""
        variable = Global(namespace, path[0])
        if isinstance(variable.value, ModuleType):
            return self.within(variable.value, path[1:])
        for imported in self.imports_of(namespace):
            home = sys.modules.get(absolute(imported.module, namespace))
            if home and imported.alias == variable.name and vars(home) is not namespace:
                original = imported.target[-1]
                if variable.value is not MISSING and self._attribute(home, original) is variable.value:
                    return self.within(home, (original, *path[1:]))
        return variable

    def resolve(self, path: Dotted, facts: Facts, namespace: Namespace) -> Iterator[Global | Foreign | ModuleType]:
        """All that a dotted name may stand for in a piece of source, which may have imports of its own."""
        own = [imported for imported in facts.imports if imported.alias == path[0]]
        for imported in own:
            is_loaded = self.load(absolute(imported.module, namespace)) is not None
            name, *rest = absolute(imported.target[0], namespace), *imported.target[1:], *path[1:]
            module = self.load(name) if is_loaded else None
            yield self.within(module, tuple(rest)) if module else Foreign((*name.split("."), *rest))
        if not own or path[0] in namespace:
            yield self.lookup(namespace, path)

    @staticmethod
    def imports_of(namespace: Namespace) -> list[source.Import]:
        """What a module imports as it is imported itself."""
        tree = source.parse(namespace.get("__file__") or "")
        return source.top_level_imports(tree) if tree else []

    def with_imports(self, namespaces: Collection[Namespace]) -> list[Namespace]:
        """These modules and the edited modules that importing them imports, in order of name."""
        found = {id(namespace): namespace for namespace in namespaces}
        pending = list(found.values())
        for namespace in pending:  # grows as imports are found
            names = {namespace.get("__package__") or ""}
            for imported in self.imports_of(namespace):
                names.update(modules_of(imported, namespace))
            for loaded in filter(None, map(sys.modules.get, names)):
                if id(vars(loaded)) not in found and self.is_edited(loaded):
                    found[id(vars(loaded))] = vars(loaded)
                    pending.append(vars(loaded))
        return sorted(pending, key=lambda namespace: namespace["__name__"])
