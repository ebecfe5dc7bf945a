"""Tables and text as Markdown, LaTeX and terminal output. Users' text stays text in each."""

import re
from collections.abc import Iterable, Sequence

import rich.box
import rich.table
from rich.text import Text
from tabulate import tabulate

from teabench.console import printable
from teabench.display.table import Cell, Table

_NUMBER = re.compile(r"[+-]?[\d,]+(\.\d+)?( to [+-]?[\d.]+| \([a-z, ]+\))?")
_MARKDOWN = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {c: "\\" + c for c in "\\`*_[]|~$#"})
_LATEX = str.maketrans(
    {c: "\\" + c for c in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "–": "--", "✓": r"$\checkmark$"}
)


def plain(cell: Cell) -> str:
    """On one line, without control characters."""
    return "–" if cell is None else " ".join(printable(str(cell)).split())


def _is_numeric(table: Table, column: int) -> bool:
    cells = [plain(row[column]) for row in table.rows if row[column] not in (None, "")]
    return bool(cells) and all(map(_NUMBER.fullmatch, cells))


def escape(cell: Cell) -> str:
    return plain(cell).translate(_MARKDOWN)


def markdown_grid(columns: Sequence[str], rows: Sequence[Sequence[str]], right: Sequence[bool] = ()) -> str:
    """A table of cells that are Markdown already."""
    align = ["right" if flag else "left" for flag in right or [False] * len(columns)]
    return tabulate(rows, columns, "pipe", disable_numparse=True, colalign=align)


def markdown(table: Table, level: int = 3) -> str:
    blocks = [f"{'#' * level} {escape(table.title)}"]
    if table.rows:
        right = [_is_numeric(table, column) for column in range(len(table.columns))]
        blocks.append(markdown_grid([*map(escape, table.columns)], [[*map(escape, r)] for r in table.rows], right))
    return "\n\n".join([*blocks, escape(table.note)] if table.note else blocks)


def _tex(cell: Cell) -> str:
    return plain(cell).translate(_LATEX)


def _latex_table(table: Table) -> list[str]:
    align = "".join("r" if _is_numeric(table, column) else "l" for column in range(len(table.columns)))
    header, *rows = (" & ".join(map(_tex, row)) + r" \\" for row in [table.columns, *table.rows])
    return [
        r"\begin{table}[!htbp]\centering",
        rf"\caption{{{_tex(table.title)}. {_tex(table.note)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        *(rf"\begin{{tabular}}{{{align}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        *(r"\end{tabular}}", r"\end{table}", ""),
    ]


def latex(title: str, tables: Iterable[Table]) -> str:
    """A whole document of booktabs tables."""
    body = "\n".join([rf"\section*{{{_tex(title)}}}", *(line for t in tables for line in _latex_table(t))])
    preamble = [
        r"\documentclass{article}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\usepackage{amssymb,booktabs,graphicx}",
    ]
    if re.search("[\u2e80-\u9fff]", body):
        preamble.append(r"\usepackage{ctex} % for Chinese text: compile with xelatex")
    return "\n".join([*preamble, r"\begin{document}", body, r"\end{document}", ""])


def terminal(table: Table) -> rich.table.Table:
    grid = rich.table.Table(title=Text(plain(table.title), "bold"), title_justify="left", box=rich.box.SIMPLE_HEAD)
    for column, heading in enumerate(table.columns):
        side = "right" if _is_numeric(table, column) else "left"
        grid.add_column(Text(plain(heading)), justify=side, overflow="fold")  # type: ignore[arg-type]
    for row in table.rows:
        grid.add_row(*(Text(plain(cell)) for cell in row))
    return grid
