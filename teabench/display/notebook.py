"""Tables as a notebook shows them."""

from html import escape

from tabulate import tabulate

from teabench.display.formats import plain
from teabench.display.table import Table


def html(table: Table) -> str:
    """The title, the table and its note. Users' text stays text."""
    rows = [[plain(cell) for cell in row] for row in table.rows]
    grid = tabulate(rows, [plain(heading) for heading in table.columns], "html", disable_numparse=True)
    return f"<p><b>{escape(plain(table.title))}</b></p>\n{grid}\n<p>{escape(plain(table.note))}</p>"
