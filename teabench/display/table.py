"""A table of plain text cells, and the formats of the numbers in it."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

Cell = str | int | None
"""None is shown as a dash."""
Best = Callable[[Iterable[float]], float]
"""`max` or `min`."""
_VALUE = re.compile(r"([+-]?\d[\d,]*(?:\.\d+)?)(?: ± [\d.]+)?")


@dataclass(frozen=True)
class Table:
    """Cells are text, never markup: each output format escapes them itself."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    """Shown under the table. A table without rows is shown as its note alone."""
    _: KW_ONLY
    best: Mapping[str, Best] = field(default_factory=dict)
    """`max` or `min` for each heading whose best value LaTeX sets in bold."""
    caption: str = ""
    """For LaTeX, where the title will not do."""
    name: str = ""
    """For its files and its LaTeX label, where the title changes with the results."""


def best_of(higher_is_better: bool) -> Best:
    return max if higher_is_better else min


def best_rows(table: Table, column: int) -> set[int]:
    """The rows with a column's best value as it is shown.

    There is none if all values are equal, or if one is not a plain number, such as a latency marked as noisy.
    """
    cells = {row: str(line[column]) for row, line in enumerate(table.rows) if line[column] not in (None, "")}
    values = {row: float(found[1].replace(",", "")) for row, cell in cells.items() if (found := _VALUE.fullmatch(cell))}
    choose = table.best.get(table.columns[column])
    if choose is None or len(values) < len(cells) or len(set(values.values())) < 2:
        return set()
    best = choose(values.values())
    return {row for row, value in values.items() if value == best}


def listing(names: Sequence[str]) -> str:
    """Such as `a, b and c`."""
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def number(value: float | None, decimals: int = 2) -> str | None:
    return None if value is None else f"{round(value, decimals) + 0.0:.{decimals}f}"


def percent(value: float | None, decimals: int = 2) -> str | None:
    return None if value is None else number(100 * value, decimals)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
