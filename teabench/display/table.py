"""A table of plain text cells, and the formats of the numbers in it."""

from collections.abc import Sequence
from dataclasses import dataclass

Cell = str | int | None
"""None is shown as a dash."""


@dataclass(frozen=True)
class Table:
    """Cells are text, never markup: each output format escapes them itself."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    """Shown under the table. A table without rows is shown as its note alone."""


def number(value: float | None, decimals: int = 2) -> str | None:
    return None if value is None else f"{round(value, decimals) + 0.0:.{decimals}f}"


def percent(value: float | None, decimals: int = 2) -> str | None:
    return None if value is None else number(100 * value, decimals)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
