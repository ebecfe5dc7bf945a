"""Telling installed libraries, which count by name, from code that a user edits."""

import re
import sys
import sysconfig
from collections.abc import Callable, Collection, Iterator
from functools import cache, partial, partialmethod
from importlib.metadata import PackageNotFoundError, requires
from pathlib import Path
from types import FunctionType, MethodType

_HARNESS = Path(__file__).resolve().parents[1]
_STANDARD = Path(sysconfig.get_path("stdlib")).resolve()


@cache
def is_library(file: str) -> bool:
    """Whether the file belongs to Python, to an installed package or to teabench itself."""
    path = Path(file).resolve()
    installed = "site-packages" in path.parts or "dist-packages" in path.parts
    return installed or path.is_relative_to(_STANDARD) or path.is_relative_to(_HARNESS)


def public_name(thing: object) -> str | None:
    """The shortest name under which a library offers this very object, which outlasts a move inside the library."""
    module, name = getattr(thing, "__module__", None), getattr(thing, "__name__", None)
    if not isinstance(module, str) or not isinstance(name, str):
        return None
    parts = module.split(".")
    for length in range(1, len(parts) + 1):
        home = ".".join(parts[:length])
        if getattr(sys.modules.get(home), name, None) is thing:
            return f"{home}.{name}"
    return None


@cache
def with_requirements(library: str) -> frozenset[str]:
    """A library's name, and the names of those that it always needs."""
    try:
        needed = [line for line in requires(library) or () if ";" not in line]
    except PackageNotFoundError:
        needed = []
    return frozenset({library, *(re.split(r"[^\w-]", line)[0].replace("-", "_").lower() for line in needed)})


def _members(libraries: Collection[str]) -> Iterator[object]:
    """Everything that the imported modules of these libraries hold, and everything that their classes hold."""
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in libraries:
            for member in list(getattr(module, "__dict__", {}).values()):
                yield member
                if issubclass(type(member), type) and vars(member).get("__module__") == name:
                    yield from vars(member).values()


def patches(libraries: Collection[str], is_edited: Callable[[object], bool]) -> list[object]:
    """The user's functions and classes that were put into these libraries, each once."""
    found = []
    wrappers = {partial: "func", partialmethod: "func", property: "fget"}
    wrappers |= dict.fromkeys((staticmethod, classmethod, MethodType), "__func__")
    for member in {id(member): member for member in _members(libraries)}.values():
        kind = type(member)  # not isinstance, which would wake a library's lazy and deprecated objects
        inner = getattr(member, wrappers[kind]) if kind in wrappers else member
        while type(inner) is FunctionType and not is_edited(inner) and "__wrapped__" in vars(inner):
            inner = vars(inner)["__wrapped__"]
        if issubclass(type(inner), FunctionType | type) and is_edited(inner):
            found.append(member)
    return found
