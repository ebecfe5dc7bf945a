"""The page of pictures that show the dataset's photos. It is published only on request."""

from collections.abc import Sequence

from teabench.display.formats import escape, markdown, markdown_grid
from teabench.report.details import credit_table
from teabench.report.page import Page, document
from teabench.results.store import Store

_ACROSS = 5


def _grids(pictures: Sequence[tuple[str, str]]) -> list[str]:
    lines = [pictures[start : start + _ACROSS] for start in range(0, len(pictures), _ACROSS)]
    return [markdown_grid([c for _, c in line], [[f"![{c}]({path})" for path, c in line]]) for line in lines]


def gallery_page(store: Store, page: Page) -> str | None:
    blocks = []
    for row in page.standings.rows:
        found = store.pictures(row.first.run)
        pictures = [(path.relative_to(store.root).as_posix(), escape(caption)) for path, caption in found.items()]
        blocks += [f"## {escape(row.title)}", *_grids(pictures)] if pictures else []
    legend = f"{page.task.views.legend} Back to [the leaderboard](README.md)."
    credit = markdown(credit_table(page.results[0]), 2)
    return document([f"# {escape(page.title)}", legend, *blocks, credit]) if blocks else None
