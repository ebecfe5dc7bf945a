"""`teabench compare`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from teabench.errors import TeabenchError, suggest
from teabench.extensions.registry import Registry
from teabench.report.board import load_page
from teabench.report.verdicts import Comparison
from teabench.results.row import Row
from teabench.results.store import Store


def compare(
    out: Path | str, a: str, b: str, *, rank_by: str | None = None, plugins: Iterable[Path | str] = ()
) -> dict[str, Any]:
    """The paired difference of two rows of a leaderboard, each given by its name or title.

    Returns `metric`, `difference` (A less B, as a fraction where the metric is one), its 95% `interval` (None for
    a single group), `p`, the `verdict` on A (`better`, `worse` or `cannot tell`) and a `summary` in words. The
    interval stands alone, without correction for other pairs.
    """
    store = Store.existing(out)
    page = load_page(store, Registry(plugins), store.results(), rank_by)
    rows = {row.title: row for row in page.rows} | {row.name: row for row in page.rows}

    def row(name: str) -> Row:
        if name not in rows:
            raise TeabenchError(f"{store.root} has no row '{name}'. {suggest(name, (r.name for r in page.rows))}")
        return rows[name]

    if row(a) is row(b):
        raise TeabenchError(f"'{a}' and '{b}' are the same row. Name two.")
    comparison = Comparison(row(a), row(b), page.metric)
    return {
        "a": row(a).name,
        "b": row(b).name,
        "metric": page.metric.name,
        "difference": comparison.change.value,
        "interval": comparison.change.interval and list(comparison.change.interval),
        "p": comparison.change.p,
        "verdict": comparison.verdict("better", "worse"),
        "summary": comparison.summary,
    }
