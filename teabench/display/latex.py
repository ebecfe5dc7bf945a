"""Tables, figures and text as LaTeX that a paper can input. Users' text stays text.

A table is laid out here, from estimated widths, so that its type stays at 7 to 8 pt: it takes one column of a
two-column page if it can, else both, and else it is cut into panels. On a narrower page LaTeX scales it to fit.
"""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from teabench.display.formats import is_numeric, plain, wrap
from teabench.display.table import Cell, Table, best_rows

_COLUMN, _PAGE, _GAP = 229.0, 469.0, 7.0
"""In points: the widths of LaTeX's own two-column article, which few journals undercut, and between columns."""
_TIGHT = 20
_LAYOUTS = (
    *((_COLUMN, characters) for characters in (32, _TIGHT)),
    *((_PAGE, characters) for characters in (48, 32, _TIGHT)),
    *((_PAGE * 8 / 7, characters) for characters in (_TIGHT, 16)),
)
"""The room for a table, and the most characters in a line of a cell, in order of preference. The last two
scale it to no less than 7 pt."""
_MOST_LINES = 42
"""Of the tables in one float, so that it fits a page with its caption and note."""
_WIDTHS = {" .,:;'!|[]ijl": 2.9, "()Ifrst-": 3.4, "0123456789–/acegkovxyz": 4.5, "bdhnpqu_J": 4.8, "%MWmw@": 7.8}
"""In points, a little above those of Computer Modern at 8 pt."""
_WIDTH_OF = {character: width for characters, width in _WIDTHS.items() for character in characters}
_OTHER_WIDTH, _IDEOGRAPH_WIDTH = 6.6, 8.5
_ESCAPES = str.maketrans(
    {c: "\\" + c for c in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "–": "--"}
    | {"✓": r"\checkmark{}", "±": r"$\pm$"}
)
_CHINESE = re.compile("[\u2e80-\u9fff]")


def escape(cell: Cell) -> str:
    return plain(cell).translate(_ESCAPES)


def prose(text: str) -> str:
    """Escaped, and free to break within long names such as `timm/convnext_tiny`."""
    return re.sub(r"(/|\\_)(?=\w)", r"\1\\allowbreak{}", escape(text))


def snippet(lines: Iterable[str], packages: Sequence[str] = ()) -> str:
    """A file to input, under a comment that says what it needs."""
    body = "\n".join(lines)
    comments = [rf"% Needs \usepackage{{{','.join(packages)}}}"] if packages else []
    if _CHINESE.search(body):
        comments.append(r"% Its Chinese text needs \usepackage{ctex} and xelatex")
    return "\n".join([*comments, body, ""])


def _width(text: str) -> float:
    return sum(
        _IDEOGRAPH_WIDTH if unicodedata.east_asian_width(c) in "WF" else _WIDTH_OF.get(c, _OTHER_WIDTH) for c in text
    )


@dataclass(frozen=True)
class _Column:
    heading: Sequence[str]
    cells: Sequence[Sequence[str]]
    """The lines of each cell."""
    numeric: bool
    bold: set[int]

    @property
    def width(self) -> float:
        widths = [_width(line) for line in self.heading]
        for row, lines in enumerate(self.cells):
            scale = 1.1 if row in self.bold else 1
            widths += [scale * _width(f"  {line}" if place else line) for place, line in enumerate(lines)]
        return _GAP + max(widths, default=0)

    @property
    def side(self) -> str:
        return "r" if self.numeric else "l"

    def _stacked(self, lines: Sequence[str], anchor: str) -> str:
        if len(lines) < 2:
            return "".join(lines)
        return rf"\begin{{tabular}}[{anchor}]{{@{{}}{self.side}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"

    def head(self) -> str:
        return self._stacked([escape(line) for line in self.heading], "b")

    def cell(self, row: int) -> str:
        lines = [escape(line) for line in self.cells[row]]
        text = self._stacked([*lines[:1], *(f"~~{line}" for line in lines[1:])], "t")
        if self.numeric:
            text = re.sub(r"-(?=\d)", "$-$", text)
        return rf"\textbf{{{text}}}" if row in self.bold else text


def _column(table: Table, place: int, most_characters: int) -> _Column:
    """Text is wrapped, and the heading is made as narrow as its cells and its own words allow."""
    numeric, heading = is_numeric(table, place), plain(table.columns[place])
    texts = [plain(row[place]) for row in table.rows]
    cells = [wrap(text, most_characters) for text in texts]
    if numeric:  # only a remark, such as "(noisy)", may leave its number's line
        cells = [re.split(r" (?=\()", text) if most_characters <= _TIGHT else [text] for text in texts]
    words = [min(len(word), most_characters) for word in heading.split()]
    room = max([6, *words, *(len(line) for lines in cells for line in lines)])
    return _Column(textwrap.wrap(heading, room), cells, numeric, best_rows(table, place))


def _total(columns: Sequence[_Column]) -> float:
    return sum(column.width for column in columns) - _GAP


def _panels(table: Table) -> list[list[_Column]]:
    """The columns in as few panels as fit the page. Each panel repeats those that name the rows."""
    for room, most_characters in _LAYOUTS:
        columns = [_column(table, place, most_characters) for place in range(len(table.columns))]
        if _total(columns) <= room:
            return [columns]
    naming = 2 if columns[0].numeric else 1
    panels = [columns[: naming + 1]]
    for column in columns[naming + 1 :]:
        if _total([*panels[-1], column]) > _PAGE:
            panels.append(columns[:naming])
        panels[-1].append(column)
    return panels


def _floats(panels: Sequence[Sequence[_Column]]) -> list[list[tuple[Sequence[_Column], list[int]]]]:
    """For each float, its panels and the rows that they show there."""
    floats: list[list[tuple[Sequence[_Column], list[int]]]] = []
    left = 0
    for panel in panels:
        heights = [max(1, *map(len, cells)) for cells in zip(*(column.cells for column in panel), strict=True)]
        head = 2 + max(len(column.heading) for column in panel)
        # Rows whose first cell is blank belong to the row above, and stay with it if a float can hold them all.
        starts = [row for row, cell in enumerate(panel[0].cells) if cell]
        blocks = {start: sum(heights[start:end]) for start, end in pairwise([*starts, len(heights)])}
        needs = {start: lines for start, lines in blocks.items() if head + lines <= _MOST_LINES}
        needs[0] = head + sum(heights)
        for row, height in enumerate(heights):
            is_full = left < needs.get(row, height)
            if is_full:
                floats.append([])
                left = _MOST_LINES
            if is_full or row == 0:
                floats[-1].append((panel, []))
                left -= head
            floats[-1][-1][1].append(row)
            left -= height
    return floats


def _tabular(panel: Sequence[_Column], rows: Sequence[int]) -> list[str]:
    return [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{@{{}}{''.join(column.side for column in panel)}@{{}}}}",
        r"\toprule",
        " & ".join(column.head() for column in panel) + r" \\",
        r"\midrule",
        *(" & ".join(column.cell(row) for column in panel) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}}\par\medskip",
    ]


def table(table: Table, caption: str, label: str) -> str:
    """A booktabs table with its best values in bold. One that is too long for a page goes on under its number."""
    panels = _panels(table)
    kind = "table" if len(panels) == 1 and _total(panels[0]) <= _COLUMN else "table*"
    bold = "Bold is the best value of a column." if any(c.bold for panel in panels for c in panel) else ""
    floats, lines = _floats(panels), []
    for parts in floats:
        lines.append(rf"\begin{{{kind}}}[!htbp]\centering\sloppy")
        if parts is floats[0]:
            lines += [rf"\caption{{{prose(caption)}}}", rf"\label{{{label}}}"]
        else:
            lines.append(r"\addtocounter{table}{-1}\caption[]{Continued.}")
        lines.append(rf"\smallskip\footnotesize\setlength{{\tabcolsep}}{{{_GAP / 2}pt}}")
        lines.append(r"\providecommand{\checkmark}{\ensuremath{\surd}}")
        lines += [line for panel, rows in parts for line in _tabular(panel, rows)]
        if parts is floats[-1] and (note := prose(f"{table.note} {bold}")):
            lines.append(rf"\raggedright {note}")
        lines.append(rf"\end{{{kind}}}")
    return snippet(lines, ["booktabs", "graphicx"])


def figure(file: str, caption: str, label: str, wide: bool) -> str:
    """A float for the picture `file`, which lies beside the file that this text is put in."""
    kind = "figure*" if wide else "figure"
    size = r"width=\linewidth,height=0.85\textheight,keepaspectratio"
    lines = [
        rf"\begin{{{kind}}}[!htbp]\centering\sloppy",
        rf"\includegraphics[{size}]{{\ifx\CurrentFilePath\empty\else\CurrentFilePath/\fi {file}}}",
        rf"\caption{{{prose(caption)}}}",
        rf"\label{{{label}}}",
        rf"\end{{{kind}}}",
    ]
    return snippet(lines, ["graphicx"])


def document(title: str, tables: Iterable[str]) -> str:
    """A whole document of the texts that `table` gives. It needs no other file, so it compiles from any folder."""
    body = "\n".join([rf"\section*{{\raggedright {prose(title)}}}", *tables])
    preamble = [
        r"\documentclass{article}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\usepackage{amssymb,booktabs,graphicx}",
        r"\extrafloats{200}",
    ]
    if _CHINESE.search(body):
        preamble.append(r"\usepackage{ctex} % for Chinese text: compile with xelatex")
    return "\n".join([*preamble, r"\begin{document}", body, r"\end{document}", ""])
