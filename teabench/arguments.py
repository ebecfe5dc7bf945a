"""Holding the arguments of a public function to its annotations, so that a wrong one is a `TeabenchError`."""

import inspect
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, wraps
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, Unpack, get_args, get_origin, get_type_hints

from pydantic import InstanceOf, TypeAdapter, ValidationError

from teabench.errors import TeabenchError, suggest

_PLAIN = {
    str: "text",
    Path: "a path",
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    NoneType: "None",
    Any: "anything",
}


def _shape(hint: Any) -> tuple[Any, str]:
    """What pydantic is to hold a value to, and that in words.

    Any iterable but text may stand for a list. Which values a `Literal` allows is left to the function to explain.
    """
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Literal:
        return _shape(type(parts[0]))
    if origin in (Union, UnionType):
        shapes, words = zip(*map(_shape, parts), strict=True)
        return Union[shapes], " or ".join(words)  # noqa: UP007
    if origin in (Iterable, Sequence):
        item, word = _shape(parts[0])
        return list[item], f"a list (each {word})"  # type: ignore[valid-type]
    if hint in _PLAIN:
        return hint, _PLAIN[hint]
    if origin is Mapping:
        return InstanceOf[Mapping], "a mapping"
    return InstanceOf[origin or hint], f"a {(origin or hint).__name__}"  # type: ignore[misc]


@cache
def _adapter(hint: Any) -> TypeAdapter[Any]:
    return TypeAdapter(_shape(hint)[0])


def _valid(name: str, value: object, hint: Any) -> object:
    try:
        return _adapter(hint).validate_python(value)
    except ValidationError:
        raise TeabenchError(f"`{name}` must be {_shape(hint)[1]}, not {reprlib.repr(value)}.") from None


def checked(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, raising `TeabenchError` for an argument that is unknown, missing or of the wrong type."""
    signature, title = inspect.signature(function), f"teabench.{function.__name__}()"
    hints, takes_any_keyword = {}, False
    for name, parameter in signature.parameters.items():
        if parameter.kind is not parameter.VAR_KEYWORD:
            hints[name] = parameter.annotation
        elif get_origin(parameter.annotation) is Unpack:
            hints |= get_type_hints(*get_args(parameter.annotation))
        else:
            takes_any_keyword = True

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if not takes_any_keyword and (unknown := sorted(keywords.keys() - hints.keys())):
            raise TeabenchError(f"{title} has no keyword '{unknown[0]}'. {suggest(unknown[0], hints)}")
        try:
            signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise TeabenchError(f"{title}: {error}.") from None
        given = dict(zip(hints, arguments, strict=False)) | keywords
        return function(**{name: _valid(name, value, hints.get(name, Any)) for name, value in given.items()})

    return call
