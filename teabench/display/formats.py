"""Tables and text as Markdown and terminal output. Users' text stays text in each."""

import re
import textwrap
from collections.abc import Sequence

import rich.box
import rich.table
from rich.text import Text
from tabulate import tabulate

from teabench.console import printable
from teabench.display.table import Cell, Table

_NUMBER = re.compile(r"[+-]?[\d,]+(\.\d+)?( (to|±) [+-]?[\d.]+| \([a-z, ]+\))?")
_MARKDOWN = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {c: "\\" + c for c in "\\`*_[]|~$#"})


def plain(cell: Cell) -> str:
    """On one line, without control characters."""
    return "–" if cell is None else " ".join(printable(str(cell)).split())


class _Wrapper(textwrap.TextWrapper):
    wordsep_re = re.compile(r"(\s+|(?<=[/_-])(?=\w)|(?<=\.)(?=[a-z]))")


def wrap(text: str, width: int) -> list[str]:
    """Lines of at most `width` characters. A name such as `timm/convnext_tiny.in12k` breaks between its parts."""
    return _Wrapper(width).wrap(text)


def is_numeric(table: Table, column: int) -> bool:
    cells = [plain(row[column]) for row in table.rows if row[column] not in (None, "")]
    return bool(cells) and all(map(_NUMBER.fullmatch, cells))


def escape(cell: Cell) -> str:
    return plain(cell).translate(_MARKDOWN)


def code_block(text: str) -> str:
    return "\n".join(f"    {printable(line)}".rstrip() for line in text.splitlines())


def markdown_grid(columns: Sequence[str], rows: Sequence[Sequence[str]], right: Sequence[bool] = ()) -> str:
    """A table of cells that are Markdown already."""
    align = ["right" if flag else "left" for flag in right or [False] * len(columns)]
    return tabulate(rows, columns, "pipe", disable_numparse=True, colalign=align)


def markdown(table: Table, level: int = 3) -> str:
    blocks = [f"{'#' * level} {escape(table.title)}"]
    if table.rows:
        right = [is_numeric(table, column) for column in range(len(table.columns))]
        blocks.append(markdown_grid([*map(escape, table.columns)], [[*map(escape, r)] for r in table.rows], right))
    return "\n\n".join([*blocks, escape(table.note)] if table.note else blocks)


def terminal(table: Table) -> rich.table.Table:
    grid = rich.table.Table(title=Text(plain(table.title), "bold"), title_justify="left", box=rich.box.SIMPLE_HEAD)
    for column, heading in enumerate(table.columns):
        side = "right" if is_numeric(table, column) else "left"
        grid.add_column(Text(plain(heading)), justify=side, overflow="fold")  # type: ignore[arg-type]
    for row in table.rows:
        grid.add_row(*(Text(plain(cell)) for cell in row))
    return grid
