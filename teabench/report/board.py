"""Writing and checking the page of a leaderboard folder."""

from collections.abc import Mapping
from pathlib import Path

from teabench.display.formats import markdown
from teabench.errors import TeabenchError, some
from teabench.extensions.registry import Registry
from teabench.report import details
from teabench.report.figures import stored_text
from teabench.report.gallery import gallery_page
from teabench.report.page import Page, document
from teabench.results.result import Result, RunId
from teabench.results.store import Choices, Store
from teabench.results.verify import check_scores, merged

_GENERATED = ("photos.md", "tables/[!.]*", "figures/*", "methods/*")


def stored_page_text(path: Path) -> str | None:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else None


def load_page(
    store: Store,
    registry: Registry,
    results: Mapping[Path, Result],
    rank_by: str | None = None,
    *,
    strict: bool = False,
) -> Page:
    """Raises unless the results are true to their outcomes and may be ranked together.

    With `strict`, it also raises if a plugin's metric is stored that cannot be computed again.
    """
    unchecked = {name for path, result in results.items() for name in check_scores(path, result, registry.metrics)}
    if strict and unchecked:
        raise TeabenchError(
            f"Cannot check {some(sorted(unchecked))} in {store.root}: no plugin at hand computes that. "
            "Install its plugin, or name the file with --plugin."
        )
    listed = merged(results)
    suite, task = registry.suite(listed[0].suite), listed[0].task
    if suite.task != task.name:
        raise TeabenchError(f"{store.root} holds {task.name} results for a {suite.task} suite.")
    done = {run for result in listed for run in (result.run, RunId(result.model, None, None))}
    return Page(
        suite=suite,
        papers=[paper for paper in registry.papers.values() if paper.suite == suite.name],
        results=listed,
        failures=[failure for failure in store.failures().values() if failure.run not in done],
        metric=registry.metric(task, rank_by or store.choices().rank_by),
        extras=registry.metrics_of(task),
    )


def _texts(store: Store, page: Page, figures: bool) -> dict[str, str]:
    gallery = gallery_page(store, page)
    return page.files(figures, photos=gallery is not None) | ({"photos.md": gallery} if gallery else {})


def write_page(store: Store, registry: Registry, figures: bool = True, rank_by: str | None = None) -> Page | None:
    """Bring a locked folder's page, tables and figures up to date with its results. None if it has none."""
    page, drawn = None, []
    if results := store.results():
        page = load_page(store, registry, results, rank_by)
        texts, drawn = _texts(store, page, figures), page.figures if figures else []
    else:
        texts = {"README.md": document(["# No results", markdown(details.missing([*store.failures().values()]), 2)])}
    current = [store.root / name for name in (*texts, *(path for f in drawn for path in (f.png, f.pdf)))]
    store.page.claim(*current)
    if page:
        store.save_choices(Choices(rank_by=None if page.metric == page.task.headline else page.metric.name))
    for figure in drawn:
        if figure.stale(store.root) or stored_text(store.root / figure.png).get("fonts") != "complete":
            from teabench.report.plots import draw

            for name, content in draw(figure).items():
                store.page.write(store.root / name, content)
    generated = [path for pattern in _GENERATED for path in store.page.under(store.root, pattern)]
    store.page.remove(*(path for path in generated if path not in current))
    for name, text in texts.items():
        store.page.write(store.root / name, text)
    return page


def check_page(store: Store, registry: Registry, rank_by: str | None = None) -> Page:
    """Raises unless every score follows from its outcomes, and the page from the results. Writes nothing."""
    page = load_page(store, registry, store.results(), rank_by, strict=True)
    figures = "](figures/" in (stored_page_text(store.root / "README.md") or "")
    texts = _texts(store, page, figures)
    stale = [name for name, text in texts.items() if stored_page_text(store.root / name) != text]
    stale += [path for figure in page.figures if figures for path in figure.stale(store.root)]
    if stale:
        raise TeabenchError(f"Stale in {store.root}: {some(stale)}. Run `teabench leaderboard` on it.")
    return page
