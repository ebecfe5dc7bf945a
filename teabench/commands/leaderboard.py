"""`teabench leaderboard`."""

from collections.abc import Iterable
from pathlib import Path

from teabench import files
from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.report.board import check_page, stored_page_text, write_page
from teabench.report.index import index_page
from teabench.report.page import Page
from teabench.results.store import Store


def leaderboard(
    folder: Path | str,
    *,
    check: bool = False,
    rank_by: str | None = None,
    figures: bool = True,
    force: bool = False,
    plugins: Iterable[Path | str] = (),
) -> Path:
    """Render the leaderboard in `folder`, or all those below it and an index. Returns the page's path.

    `rank_by` names a metric, and the folder remembers it. With `check`, nothing is written, and a stale page,
    an edited score or a score that cannot be computed again raises `TeabenchError`.
    """
    top, registry = Store(folder, force), Registry(plugins)
    below = {path.parent.parent for depth in ("*", "*/*") for path in top.root.glob(f"{depth}/results/*.json")}
    single = (top.root / "results").is_dir() or not below
    pages = {}
    for root in [top.root] if single else sorted(below):
        store = Store.existing(root, force)
        if check:
            page: Page | None = check_page(store, registry, rank_by)
        else:
            with store.locked():
                page = write_page(store, registry, figures, rank_by)
        assert page
        pages[root.relative_to(top.root).as_posix()] = page
    path = top.root / "README.md"
    if not single and stored_page_text(path) != (index := index_page(pages)):
        if check:
            raise TeabenchError(f"{path} is stale. Run `teabench leaderboard {top.root}`.")
        top.page.check(path)
        files.write(path, index)
    return path
