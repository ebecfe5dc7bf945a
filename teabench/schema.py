"""The base of every validated record, and readable messages for what fails validation."""

from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from teabench.errors import TeabenchError

TaskName = Literal["classification", "detection"]
Location = tuple[int | str, ...]


class Strict(BaseModel):
    """Immutable, with no unknown keys and no NaN."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def validate[T](
    shape: type[T], value: object, source: str, line_of: Callable[[Location], int | None] = lambda _: None
) -> T:
    """`value` as an instance of `shape`, or an error that names `source` and each faulty field."""
    try:
        return TypeAdapter(shape).validate_python(value)
    except ValidationError as error:
        faults = []
        for fault in error.errors(include_input=False)[:5]:
            line = line_of(fault["loc"])
            place = (f"line {line}, " if line else "") + ".".join(map(str, fault["loc"]))
            reason = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
            faults.append(f"{place}: {reason.removeprefix('Value error, ')}".removeprefix(": "))
        raise TeabenchError(f"{source}: {'; '.join(faults)}.") from None
