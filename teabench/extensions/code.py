"""A hash of the code that a model reaches, which decides whether a stored result still stands.

The walk starts at the model's callables and goes from object to object. A function or class counts by the form of
its source, and by what each name in it stands for in this process, so a patch is seen as any other value is. Where a
value says too little (an opaque object) or too much (a cache, the time of day), the statements that make it count
in its place. Where a name is computed, the whole module counts. Libraries count by name, and by what was done to them.
"""

import ast
import hashlib
import inspect
import os
import re
import sys
import warnings
from argparse import Namespace as Arguments
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field, fields, is_dataclass
from enum import Enum
from functools import cached_property, partial, partialmethod
from importlib.util import find_spec
from pathlib import Path, PurePath
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from pydantic import BaseModel

from teabench.extensions import libraries, source
from teabench.extensions.named_files import named_files
from teabench.extensions.scopes import MISSING, Foreign, Global, Namespace, Scopes, modules_of, statements
from teabench.extensions.source import Facts
from teabench.files import digest
from teabench.interface.model import Model

_NOT_TRAINING = {"unavailable", "prepare"}
"""The callable fields of a `Model` that have no part in its training. Every other one counts."""
_ALWAYS_REACHED = {"torch", "teabench"}
_PLAIN = (type(None), bool, int, float, complex, bytes, range, type(...))
_WRAPPERS: dict[type, tuple[str, ...]] = {
    partial: ("func", "args", "keywords"),
    partialmethod: ("func", "args", "keywords"),
    MethodType: ("__func__", "__self__"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    cached_property: ("func",),
    slice: ("start", "stop", "step"),
    re.Pattern: ("pattern", "flags"),
}
_VOLATILE = re.compile(
    r"(time|datetime|random|secrets|uuid|tempfile|socket|platform|getpass|numpy\.random)\."
    r"|os\.(getpid|getcwd|cpu_count|urandom)|multiprocessing\.cpu_count|pathlib\.Path\.(home|cwd)"
    r"|torch\.(rand|seed|cuda\.|mps\.|accelerator\.|backends\.|get_num_threads)|.*\.__version__"
)
"""Library names whose values differ between processes or machines."""


def code_hash(model: Model, owner: ModuleType, plugins: Collection[ModuleType], paths: Collection[Path]) -> str:
    """The hash for a model of the plugin `owner`, one of the loaded `plugins`, whose code lies in `paths`.

    This imports what the model's functions would import.
    """
    scopes, changing = Scopes(plugins, paths), _Changing()

    def learnt() -> tuple[int, int]:
        return len(sys.modules), len(changing.variables)

    with redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"):
        while True:  # a walk may import a patch, or learn that a value which it has passed is a cache
            before, walk = learnt(), _Walk(scopes, changing, vars(owner))
            walk.follow(model)
            if learnt() == before:
                walk.follow_library_changes()
            if learnt() == before:
                return walk.digest()


def _training_callables(model: Model) -> dict[str, object]:
    return {name: value for name, value in vars(model).items() if callable(value) and name not in _NOT_TRAINING}


def _order(value: Any) -> str:
    """A key that sorts a set alike in every process."""
    code = getattr(value, "__code__", None)
    forms = [source.facts_of_body(node).form for node in source.function_nodes(code)] if code else []
    return re.sub(r" at 0x\w+", "", repr(value)) + "".join(forms)


def _file_hash(path: Path) -> str:
    if path.suffix == ".py" and (tree := source.parse(path)):
        return source.facts(tree).form
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return "unreadable"


@dataclass
class _Changing:
    """What the model's own code changes as it runs, and so cannot count by its content."""

    variables: set[tuple[int, str]] = field(default_factory=set)
    file_patterns: set[str] = field(default_factory=set)


class _Walk:
    """One pass over all that a model reaches. Each method gives a description that JSON can hold."""

    def __init__(self, scopes: Scopes, changing: _Changing, owner: Namespace) -> None:
        self.scopes, self.changing, self.owner = scopes, changing, owner
        self.numbers: dict[object, int] = {}
        self.pending: deque[tuple[Global | None, Callable[[], object]]] = deque()
        self.described: list[object] = []
        self.holder: Global | None = None
        """The variable that holds what is being described. None for what the plugin's hook handed over."""
        self.modules: dict[int, Namespace] = {}
        self.libraries = set(_ALWAYS_REACHED)
        self.strings: set[str] = set()
        self.sources: set[Path] = set()
        self.imports_by_name = False

    def follow(self, model: Model) -> None:
        callables = sorted(_training_callables(model).items())
        self.described.append({name: self.value(function) for name, function in callables})
        self.drain()
        if self.imports_by_name:
            self.modules_named_by_strings()
            self.drain()

    def digest(self) -> str:
        folders = {Path(module["__file__"]).parent for module in self.modules.values() if module.get("__file__")}
        files = named_files(self.strings, {*folders, Path(self.owner["__file__"]).parent, Path.cwd()})
        inputs = {file for file in files if not any(map(file.match, self.changing.file_patterns))}
        contents = {(file.name, _file_hash(file)) for file in inputs if self.scopes.is_edited_file(str(file))}
        contents |= {(file.name, _file_hash(file)) for file in self.sources}
        return digest([self.described, sorted(contents)])

    def later(self, key: object, describe: Callable[[], object]) -> int:
        """The number of something that is described once, in its turn. This ends cycles and bounds recursion."""
        if key not in self.numbers:
            self.numbers[key] = len(self.numbers)
            self.pending.append((self.holder, describe))
        return self.numbers[key]

    def drain(self) -> None:
        while self.pending:
            self.holder, describe = self.pending.popleft()
            self.described.append(describe())
        self.holder = None

    # Values

    def value(self, value: Any, inside: tuple[int, ...] = ()) -> object:
        if id(value) in inside:
            return ["cycle", inside.index(id(value))]
        kind, part = type(value), partial(self.value, inside=(*inside, id(value)))
        if kind in _PLAIN:
            return ascii(value)
        if kind is str or isinstance(value, PurePath):
            return self.text(os.fspath(value))
        if isinstance(value, ModuleType):
            return self.target(self.scopes.within(value, ()))
        if isinstance(value, FunctionType | type) and self.scopes.is_edited(value):
            describe = partial(self.class_, value) if isinstance(value, type) else partial(self.function, value)
            return self.later(id(value), describe)
        if kind in _WRAPPERS:
            parts = [getattr(value, name) for name in _WRAPPERS[kind]]
            return [kind.__name__, [part(dict(sorted(p.items())) if isinstance(p, dict) else p) for p in parts]]
        if isinstance(value, Model):
            return ["model", part(value.name), part(value.recipe), part(_training_callables(value))]
        if isinstance(value, Enum):
            return [part(kind), value.name, part(value.value)]
        if isinstance(value, dict | list | tuple | set | frozenset | deque):
            items = value.items() if isinstance(value, dict) else value
            items = sorted(items, key=_order) if isinstance(value, set | frozenset) else items
            extras = [part(getattr(value, "default_factory", None)), self.attributes(getattr(value, "__dict__", {}))]
            return [part(kind), [part(item) for item in items], extras]
        if name := self.library_name(value):
            return name
        if (wrapped := getattr(value, "__dict__", {}).get("__wrapped__")) and not self.scopes.is_edited(kind):
            nodes = source.function_nodes(wrapped.__code__) if isinstance(wrapped, FunctionType) else []
            shows_in_source = any(getattr(node, "decorator_list", None) for node in nodes)
            overloads = dict(getattr(value, "registry", {}))  # of `functools.singledispatch`
            return ["wrapped", part(wrapped), part(overloads), None if shows_in_source else self.doubt()]
        if (content := self.content(value)) is not None:
            return [part(kind), {name: part(item) for name, item in sorted(content.items())}]
        return ["opaque", part(kind), self.doubt()]

    def attributes(self, attributes: Mapping[str, object]) -> object:
        return {name: self.value(item) for name, item in sorted(attributes.items()) if not name.startswith("__")}

    def text(self, text: str) -> str:
        """A string or a path. The folder that a plugin or a named file lies in is left out."""
        self.strings.add(text)
        if os.path.isabs(text):
            home = Path(self.owner["__file__"]).parent
            if os.path.isfile(text):
                return f"file {Path(text).name}"
            if Path(text).is_relative_to(home):
                relative = Path(text).relative_to(home).as_posix()
                self.strings.add(relative)
                return f"beside {relative}"
        return ascii(text)

    def library_name(self, value: Any) -> str | None:
        """The name of a library's own function, class or constant."""
        if self.scopes.is_edited(type(value)) or self.wraps_edited(value):
            return None
        name = libraries.public_name(value)
        is_method = isinstance(value, FunctionType) and "<" not in value.__qualname__
        is_builtin = isinstance(value, BuiltinFunctionType) and isinstance(value.__self__, ModuleType | None)
        if not name and (is_method or is_builtin or isinstance(value, type)):
            name = f"{value.__module__}.{value.__qualname__}"
        if not name and type(value).__module__ == "torch" and type(value).__name__ in ("dtype", "device"):
            return str(value)
        if name:
            self.note_library(name.partition(".")[0], value)
        return name

    def wraps_edited(self, value: Any) -> bool:
        """Whether a library's decorator made this, and named it after a user's function."""
        return not isinstance(value, type) and self.scopes.is_edited(sys.modules.get(getattr(value, "__module__", "")))

    def note_library(self, library: str, value: Any) -> None:
        if library == "teabench" and isinstance(value, FunctionType):  # such as timm, for `timm_network`
            for node in source.function_nodes(inspect.unwrap(value).__code__):
                self.libraries |= {imported.module.partition(".")[0] for imported in source.facts(node).imports}
        self.libraries.add(library)

    def content(self, value: Any) -> dict[str, object] | None:
        """All that an object holds, or None if it may hold more than shows."""
        if is_dataclass(value) and not hasattr(value, "__dict__"):
            return {entry.name: getattr(value, entry.name, None) for entry in fields(value)}
        bases = [base for base in type(value).__mro__[:-1] if base.__module__ not in ("abc", "typing")]
        is_own = all(self.scopes.is_edited(base) and "__slots__" not in vars(base) for base in bases)
        is_record = is_dataclass(value) or isinstance(value, SimpleNamespace | Arguments | BaseModel)
        return dict(vars(value)) if hasattr(value, "__dict__") and (is_own or is_record) else None

    def doubt(self) -> object:
        """In place of a value that cannot be read, the code that made it."""
        return self.making(self.holder) if self.holder else self.module(self.owner)

    # Code

    def function(self, function: FunctionType) -> object:
        code, namespace = function.__code__, function.__globals__
        nodes = source.function_nodes(code)
        if not nodes:
            return ["no source", self.module(namespace), self.doubt()]
        bodies = [source.facts_of_body(node) for node in nodes]
        given = dict(function.__kwdefaults__ or {})
        given |= zip(
            reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False
        )
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # an empty cell
                given[name] = cell.cell_contents
        changed = {name for body in bodies for name in body.changed}
        values = {}
        for name, value in sorted(given.items()):
            if name in changed and isinstance(value, dict | list | set | int | None):
                values[name] = self.doubt()
            elif not isinstance(value, ModuleType) or name not in code.co_freevars:
                values[name] = self.value(value)
        return [[self.code(body, namespace, given) for body in bodies], values, self.attributes(vars(function))]

    def class_(self, cls: type) -> object:
        namespace = vars(sys.modules[cls.__module__])
        tree = source.parse(namespace.get("__file__") or "")
        nodes = source.class_nodes(tree, cls.__qualname__) if tree else []
        bodies = [source.facts_of_body(node) for node in nodes]
        written = source.bound_by(*(statement for node in nodes for statement in node.body))
        methods = [source.facts(s) for node in nodes for s in node.body if isinstance(s, source.Function)]
        changed = {name for method in methods for name in method.changed}
        used = {part.attr for node in nodes for part in ast.walk(node) if isinstance(part, ast.Attribute)}
        used = {name for name in used if not name.endswith("_")}  # Python's own bookkeeping differs by version
        members = {}
        for name, member in sorted(vars(cls).items()):
            if name == "__annotate_func__":  # the type hints, which Python keeps as a function without source
                continue
            if isinstance(member, FunctionType) and self.scopes.is_edited(member):
                members[name] = self.value(member)
            elif (name in written | used or not name.startswith("_")) and name not in changed:
                is_slot = type(member).__name__ in ("_tuplegetter", "member_descriptor")  # made from the source
                members[name] = None if is_slot else self.value(member)
        made = [self.code(body, namespace) for body in bodies] or self.doubt()
        return [made, [self.value(base) for base in (type(cls), *cls.__bases__)], members]

    def code(self, facts: Facts, namespace: Namespace, given: Mapping[str, object] | None = None) -> object:
        """A piece of source, and what each of its names stands for. `given` are the variables of its closure."""
        self.modules[id(namespace)] = namespace
        self.strings |= facts.strings
        for imported in facts.imports:
            self.note_import(imported, namespace)

        def targets(path: source.Dotted) -> Iterable[Global | Foreign | ModuleType]:
            if not given or path[0] not in given:
                return self.scopes.resolve(path, facts, namespace)
            module = given[path[0]]
            return [self.scopes.within(module, path[1:])] if isinstance(module, ModuleType) else []

        for path in facts.writes:
            self.changing.variables |= {target.key for target in targets(path) if isinstance(target, Global)}
        for node in (node for expression in facts.saved for node in ast.walk(expression)):
            held = [getattr(target, "value", None) for target in targets(path)] if (path := source.dotted(node)) else []
            held += [(given or {}).get(".".join(path)), *source.facts(node).strings]
            names = [Path(text).name for text in held if isinstance(text, str | PurePath)]
            self.changing.file_patterns |= {name for name in names if Path(name).suffix}
        described = [[self.target(target) for target in targets(path)] for path in sorted(facts.reads)]
        if facts.imports_by_name:
            self.imports_by_name = True
            self.sources |= set(Path(namespace["__file__"]).parent.glob("*.py"))
        if facts.looks_up_by_name:
            self.module(namespace)
        return [facts.form, described]

    def note_import(self, imported: source.Import, namespace: Namespace) -> None:
        """Run an import. An edited module that cannot be run here counts by all of its source, and all that uses."""
        for name in modules_of(imported, namespace):
            if module := self.scopes.load(name):
                if not self.scopes.is_edited(module):
                    return
                self.modules[id(vars(module))] = vars(module)
                if imported.alias == "*":
                    self.module(vars(module))
            elif unrun := self.scopes.unrun(name):
                self.sources.add(Path(unrun["__file__"]))
                if tree := source.parse(unrun["__file__"]):
                    self.later(name, partial(self.code, source.facts(tree), unrun))

    def target(self, target: Global | Foreign | ModuleType) -> object:
        if isinstance(target, ModuleType):
            return self.module(vars(target))
        if isinstance(target, Global):
            return self.later(target.key, partial(self.variable, target))
        self.note_library(target.name[0], target.value)
        found = target.value
        is_code = isinstance(found, FunctionType | BuiltinFunctionType | type)
        replaced = isinstance(found, partial) or (is_code and found.__name__ != target.name[-1])
        if replaced and target.name[0] not in sys.stdlib_module_names:
            return [target.name, self.value(found) if isinstance(found, partial) else found.__name__]
        return target.name

    def module(self, namespace: Namespace) -> int:
        """A whole module, with the source of all that lies below it if it is a package."""

        def describe() -> object:
            for folder in namespace.get("__path__", ()):
                self.sources |= set(Path(folder).rglob("*.py"))
            if not statements(namespace) and namespace.get("__file__"):
                self.sources.add(Path(namespace["__file__"]))
            names = source.bound_by(*statements(namespace))
            names |= {imported.alias for imported in self.scopes.imports_of(namespace)}
            return [
                [self.statement(statement, namespace) for statement in statements(namespace)],
                [self.target(self.scopes.lookup(namespace, (name,))) for name in sorted(names)],
            ]

        return self.later(id(namespace), describe)

    def statement(self, statement: ast.stmt, namespace: Namespace) -> object:
        return self.later((id(namespace), statement), lambda: self.code(source.facts_at_top(statement), namespace))

    def modules_named_by_strings(self) -> None:
        for text in sorted(self.strings):
            name = text.partition(":")[0]
            with suppress(Exception):  # most strings name no module
                spec = find_spec(name.partition(".")[0])
                if spec and any(map(self.scopes.is_edited_file, spec.submodule_search_locations or [str(spec.origin)])):
                    self.value(self.scopes.load(name) or self.scopes.load(spec.name))

    # Global variables

    def variable(self, variable: Global) -> object:
        self.holder, value = variable, variable.value
        if variable.key in self.changing.variables or self.is_volatile(variable, set()):
            return self.making(variable)
        if value is MISSING or variable.name in ("__file__", "__name__", "__doc__", "__package__"):
            return None
        return self.value(value)

    def is_volatile(self, variable: Global, seen: set[tuple[int, str]]) -> bool:
        """Whether the value comes from the clock, from chance, from the machine or from where the module lies."""
        if variable.key in seen or isinstance(variable.value, FunctionType | type):
            return False
        seen.add(variable.key)
        for statement in statements(variable.namespace):
            if variable.name not in source.bound_by(statement):
                continue
            facts = source.facts(statement)
            for path in facts.reads:
                if path == ("__file__",) and isinstance(variable.value, str | PurePath):
                    return True
                for target in self.scopes.resolve(path, facts, variable.namespace):
                    if isinstance(target, Foreign) and _VOLATILE.match(".".join(target.name)):
                        return True
                    if isinstance(target, Global):
                        is_place = isinstance(target.value, str | PurePath) and os.path.isabs(target.value)
                        is_content = is_place and not isinstance(variable.value, str | PurePath)
                        if not is_content and self.is_volatile(target, seen):
                            return True
        return False

    def making(self, variable: Global) -> int:
        """The statements that give a variable its value, in its own module and in any plugin."""

        def describe() -> object:
            own, found = variable.namespace, []
            writers = [s for s in statements(own) if isinstance(s, source.Definition)]
            names = {variable.name} | {s.name for s in writers if variable.name in source.facts(s).changed}
            for namespace in [own, *(plugin for plugin in self.scopes.plugins if plugin is not own)]:
                for statement in statements(namespace):
                    if self.touches(statement, namespace, own, names):
                        found.append(self.statement(statement, namespace))
            if not any(variable.name in source.bound_by(statement) for statement in statements(own)):
                found.append(None if variable.key in self.changing.variables else self.module(own))
            return found

        return self.later(("making", variable.key), describe)

    def touches(self, statement: ast.stmt, namespace: Namespace, home: Namespace, names: set[str]) -> bool:
        """Whether a top-level statement may set or change one of these globals of the module `home`."""
        facts = source.facts_at_top(statement)
        if namespace is home and source.bound_by(statement) & names:
            return True
        paths = facts.reads | facts.writes
        if isinstance(statement, source.Definition):
            decorators = [source.facts(decorator).reads for decorator in statement.decorator_list]
            paths = facts.writes.union(facts.commands, *decorators)
            paths -= {path for path in facts.commands - facts.writes if path[-1] not in names}
        candidates = [path for path in paths if names.intersection(path) or path[0] in namespace]
        targets = [target for path in candidates for target in self.scopes.resolve(path, facts, namespace)]
        return any(isinstance(t, Global) and t.namespace is home and t.name in names for t in targets)

    # Libraries

    def follow_library_changes(self) -> None:
        """Add what was put into the libraries that the model reaches, and the statements that set them up."""
        installed = self.libraries - sys.stdlib_module_names - {"teabench"}
        reached = {"teabench"}.union(*map(libraries.with_requirements, installed))
        reached |= self.libraries & {"random"}  # its seed decides the values that are drawn from it
        settings = [
            self.statement(statement, namespace)
            for namespace in self.scopes.with_imports([*self.scopes.plugins, *self.modules.values()])
            for statement in statements(namespace)
            if self.libraries_set_by(statement, namespace) & reached
        ]
        edited = {name for name in reached if self.scopes.is_edited(sys.modules.get(name))}
        patches = libraries.patches(reached - edited, self.scopes.is_edited)
        self.described += [settings, [self.value(patch) for patch in sorted(patches, key=_order)]]
        self.drain()

    def libraries_set_by(self, statement: ast.stmt, namespace: Namespace) -> set[str]:
        """The libraries that a top-level statement assigns into, gives an order to or registers something with."""
        facts, found = source.facts_at_top(statement), set()
        paths = facts.writes | facts.commands
        if isinstance(statement, source.Definition):
            decorators = [path for decorator in statement.decorator_list for path in source.facts(decorator).reads]
            paths = {path for path in decorators if "register" in path[-1]}
        for target in (target for path in paths for target in self.scopes.resolve(path, facts, namespace)):
            if isinstance(target, Foreign):
                found.add(target.name[0])
                if target.name[:3] == ("unittest", "mock", "patch"):
                    found |= {text.partition(".")[0] for text in facts.strings}
                    paths_read = [self.scopes.lookup(namespace, path) for path in facts.reads]
                    found |= {read.name[0] for read in paths_read if isinstance(read, Foreign)}
            elif isinstance(target, Global) and isinstance(function := target.value, FunctionType):
                for body in map(source.facts_of_body, source.function_nodes(function.__code__)):
                    for path in body.writes | body.commands:
                        written = self.scopes.resolve(path, body, function.__globals__)
                        found |= {inner.name[0] for inner in written if isinstance(inner, Foreign)}
        return found
