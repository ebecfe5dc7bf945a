"""CSV that a spreadsheet opens as text, never as formulas."""

import csv
import io
import re
from collections.abc import Iterable

_FORMULA = re.compile(r"'*[=+\-@]")
_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """With a byte-order mark for Excel, and an apostrophe before text that it would run."""

    def guarded(cell: object) -> str:
        text = "" if cell is None else str(cell)
        return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text

    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows(map(guarded, row) for row in rows)
    return "\ufeff" + stream.getvalue()


def unguarded(text: str) -> str:
    """A cell of `csv_text` as it was."""
    return text.removeprefix("'") if _FORMULA.match(text) else text
