"""What Python source says, read without running it: its form, and the names that it uses and changes."""

import ast
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from types import CodeType

from teabench.files import digest

Dotted = tuple[str, ...]
"""A name and the attributes taken from it, such as ("nn", "init", "zeros_")."""
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef

_IMPORTERS = {"import_module", "__import__", "spec_from_file_location", "run_path", "run_module", "resolve_name"}
_COMPREHENSION = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_MUTATORS = {"append", "appendleft", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "clear"}
_SAVERS = {"save", "savez", "savetxt", "savefig", "save_file", "to_csv", "write_text", "write_bytes", "touch"}
_WITHOUT_EFFECT = {"ctx", "kind", "type_comment", "type_ignores", "returns"}


@lru_cache(maxsize=256)
def _parse(text: bytes) -> ast.Module:
    tree = ast.parse(text)
    tree.body = [statement for statement in tree.body if not _is_prose(statement) and not _is_script(statement)]
    return tree


def parse(path: Path | str) -> ast.Module | None:
    """The statements that importing the file runs, or None if it holds no valid source."""
    try:
        return _parse(Path(path).read_bytes())
    except (OSError, SyntaxError, ValueError):
        return None


def _is_prose(node: object) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _is_script(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and not node.orelse and ast.unparse(node.test) == "__name__ == '__main__'"


def _form(node: object) -> object:
    """A tree without positions, prose or type hints. Empty fields are left out, since Pythons differ in them."""
    if isinstance(node, list):
        return [_form(item) for item in node if not _is_prose(item)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.arg):
        return node.arg
    if isinstance(node, ast.JoinedStr):
        return ["f", [_form(part) for part in node.values if getattr(part, "value", None) != ""]]
    if isinstance(node, ast.AST):
        parts = {name: _form(value) for name, value in ast.iter_fields(node) if name not in _WITHOUT_EFFECT}
        return [type(node).__name__, {name: part for name, part in parts.items() if part not in (None, [])}]
    return node


def dotted(node: ast.AST) -> Dotted:
    """The dotted name that an expression is, or () if it is something else."""
    if isinstance(node, ast.Name):
        return (node.id,)
    if isinstance(node, ast.Attribute) and (owner := dotted(node.value)):
        return (*owner, node.attr)
    return ()


def _subject(node: ast.AST) -> Dotted:
    """The dotted name that an expression starts from: `a.b` for `a.b[0].c()`."""
    while not dotted(node) and isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return dotted(node)


def in_scope(node: ast.AST) -> Iterator[ast.AST]:
    """The node and all below it, without entering functions, classes or comprehensions."""
    yield node
    if not isinstance(node, Function | ast.ClassDef | _COMPREHENSION):
        for child in ast.iter_child_nodes(node):
            yield from in_scope(child)


def bound_by(*statements: ast.AST) -> set[str]:
    """The names that statements bind in their own scope."""
    names, shared = set(), set()
    for node in (node for statement in statements for node in in_scope(statement)):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, Definition):
            names.add(node.name)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            shared.update(node.names)
    return names - shared


@dataclass(frozen=True)
class Import:
    alias: str
    """The name that it binds."""
    module: str
    """What is imported, with a leading dot for each level of a relative import."""
    target: Dotted
    """What the alias stands for: a module's name, and then perhaps one of its attributes."""


def imports(node: ast.AST) -> list[Import]:
    """What one node imports, if it is an import statement."""
    if isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        return [Import(name.asname or name.name, module, (module, name.name)) for name in node.names]
    found = []
    for name in node.names if isinstance(node, ast.Import) else ():
        meant = name.name if name.asname else name.name.partition(".")[0]
        found.append(Import(name.asname or meant, name.name, (meant,)))
    return found


@lru_cache(maxsize=256)
def top_level_imports(tree: ast.Module) -> list[Import]:
    """What a module imports outside its functions and classes."""
    return [imported for node in in_scope(tree) for imported in imports(node)]


@dataclass
class Facts:
    """What a piece of source does with the world outside it. Its own local variables are left out."""

    form: str
    """A hash that only a change of meaning alters."""
    reads: set[Dotted] = field(default_factory=set)
    writes: set[Dotted] = field(default_factory=set)
    """What it assigns to, or changes in place."""
    commands: set[Dotted] = field(default_factory=set)
    """What it calls and ignores the result of."""
    changed: set[str] = field(default_factory=set)
    """Every word in what it writes, local variables and their attributes included."""
    imports: list[Import] = field(default_factory=list)
    strings: set[str] = field(default_factory=set)
    """With `*` for each computed part of an f-string."""
    saved: list[ast.expr] = field(default_factory=list)
    """Expressions that may name a file which it writes."""

    @property
    def imports_by_name(self) -> bool:
        """Whether it may import a module whose name the source does not show."""
        return any(name[-1] in _IMPORTERS or name in [("eval",), ("exec",)] for name in self.reads)

    @property
    def looks_up_by_name(self) -> bool:
        """Whether it may use a global whose name the source does not show."""
        lookups = [("globals",), ("eval",), ("exec",), ("sys", "modules")]
        return any(name[:2] in lookups for name in self.reads)

    def _write(self, target: ast.AST, local: set[str], attribute: Sequence[str] = ()) -> None:
        name = (*_subject(target), *attribute)
        self.changed.update(name, (node.attr for node in ast.walk(target) if isinstance(node, ast.Attribute)))
        if name and name[0] not in local:
            self.writes.add(name)

    def _note_call(self, call: ast.Call, local: set[str]) -> None:
        verb = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
        owner = [call.func.value] if isinstance(call.func, ast.Attribute) else []
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        texts = [str(argument.value) for argument in arguments if isinstance(argument, ast.Constant)]
        if verb in _MUTATORS and owner:
            self._write(owner[0], local)
        elif verb == "setattr" and arguments:
            self._write(arguments[0], local, texts[:1])
        elif verb in _SAVERS or (verb == "open" and any(text.rstrip("bt+") in ("w", "a", "x") for text in texts)):
            self.saved += owner + arguments

    def visit(self, node: ast.AST, local: set[str]) -> None:
        """Add what the node does, where the names in `local` are variables of an enclosing function."""
        if _is_prose(node):
            return
        if isinstance(node, Function):
            defaults = [default for default in (*node.args.defaults, *node.args.kw_defaults) if default]
            for outside in (*defaults, *getattr(node, "decorator_list", ())):
                self.visit(outside, local)
            body: list[ast.AST] = [*node.body] if isinstance(node.body, list) else [node.body]
            parameters = {child.arg for child in ast.iter_child_nodes(node.args) if isinstance(child, ast.arg)}
            shared = {name for child in ast.walk(node) if isinstance(child, ast.Global) for name in child.names}
            inside = (local | parameters | bound_by(*body)) - shared
            for statement in body:
                self.visit(statement, inside)
            return
        if isinstance(node, _COMPREHENSION):
            self.visit(node.generators[0].iter, local)
            local = local | bound_by(*(generator.target for generator in node.generators))
        elif isinstance(node, ast.Call):
            self._note_call(node, local)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            if (name := _subject(node.value)) and name[0] not in local:
                self.commands.add(name)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            self.strings.add(node.value)
        elif isinstance(node, ast.JoinedStr):
            self.strings.add("".join(str(p.value) if isinstance(p, ast.Constant) else "*" for p in node.values))
        elif isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            self._write(node, local)
        self.imports += imports(node)
        if name := dotted(node):
            if name[0] not in local or any(name[0] == imported.alias for imported in self.imports):
                self.reads.add(name)
            return
        for child in ast.iter_child_nodes(node):
            self.visit(child, local)


@lru_cache(maxsize=4096)
def facts(node: ast.AST) -> Facts:
    """The facts of a statement or a module."""
    found = Facts(digest(_form(node)))
    found.visit(node, set())
    return found


@lru_cache(maxsize=4096)
def facts_at_top(statement: ast.stmt) -> Facts:
    """The facts of a top-level statement, for which binding a name of its own module is no change to it."""
    found, own = facts(statement), bound_by(statement)
    return replace(found, writes={name for name in found.writes if len(name) > 1 or name[0] not in own})


@lru_cache(maxsize=4096)
def facts_of_body(node: Function | ast.ClassDef) -> Facts:
    """The facts of a definition that has run, whose defaults, bases and decorators left their mark on its object."""
    found = Facts(digest(_form(node)))
    for decorator in getattr(node, "decorator_list", ()):
        if isinstance(decorator, ast.Call):
            for argument in (*decorator.args, *decorator.keywords):
                found.visit(argument, set())
    if isinstance(node, ast.ClassDef):
        for statement in node.body:
            found.visit(statement, set())
    else:
        parameters = [child for child in ast.iter_child_nodes(node.args) if isinstance(child, ast.arg)]
        found.visit(ast.Lambda(ast.arguments([], parameters, None, [], [], None, []), node.body), set())  # type: ignore[arg-type]
    return found


@lru_cache(maxsize=256)
def patches_on_import(tree: ast.Module) -> bool:
    """Whether running a module assigns into one that it imports, other than Python's own."""
    run = [facts_at_top(statement) for statement in tree.body if not isinstance(statement, Definition)]
    called = {name for statement in run for name in statement.commands}
    run += [facts(s) for s in tree.body if isinstance(s, ast.FunctionDef) and (s.name,) in called]
    aliases = {i.alias for i in facts(tree).imports if i.module.partition(".")[0] not in sys.stdlib_module_names}
    assigns = any(name[0] in aliases for statement in run for name in statement.writes)
    return assigns or any("patch" in name for name in called)


@lru_cache(maxsize=256)
def _functions(tree: ast.Module) -> dict[tuple[str, int], list[Function]]:
    found: dict[tuple[str, int], list[Function]] = {}
    for node in ast.walk(tree):
        if isinstance(node, Function):
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            found.setdefault((getattr(node, "name", "<lambda>"), first), []).append(node)
    return found


def function_nodes(code: CodeType) -> list[Function]:
    """The source of a function: one node, none if it is lost, or several lambdas that cannot be told apart."""
    tree = parse(code.co_filename)
    nodes = _functions(tree).get((code.co_name, code.co_firstlineno), []) if tree else []
    spans = {((line, column), (last, end)) for line, last, column, end in code.co_positions() if end}
    for node in nodes:  # among lambdas on one line, it is the one whose body an instruction spans
        if isinstance(node, ast.Lambda):
            body = node.body
            if ((body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)) in spans:
                return [node]
    return nodes


def class_nodes(tree: ast.AST, qualified_name: str) -> list[ast.ClassDef]:
    """Every class statement that may have made the class of this `__qualname__`."""
    nodes = [tree]
    for name in qualified_name.replace(".<locals>", "").split("."):
        below = [node for owner in nodes for child in ast.iter_child_nodes(owner) for node in in_scope(child)]
        nodes = [node for node in below if isinstance(node, Definition) and node.name == name]
    return [node for node in nodes if isinstance(node, ast.ClassDef)]
