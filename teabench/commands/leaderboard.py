"""Writing and checking leaderboard folders."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from teabench import files
from teabench.console import warn
from teabench.display.formats import markdown
from teabench.errors import TeabenchError, some
from teabench.extensions.registry import Registry
from teabench.report import details
from teabench.report.figures import stored_text
from teabench.report.gallery import gallery_page
from teabench.report.index import index_page
from teabench.report.page import MARK, Page, document
from teabench.results.result import Result
from teabench.results.store import Store
from teabench.results.verify import check_scores, merged

_LISTING = "tables/.generated"
"""Lists the generated files, so that outdated ones can be removed and nobody else's are."""


def refuse_foreign_page(folder: Path) -> None:
    for path in (folder / "README.md", folder / "photos.md"):
        if path.exists() and not path.read_bytes().startswith(MARK.encode()):
            raise TeabenchError(f"{path} was not written by teabench, and would be lost. Choose another folder.")


def _text(path: Path) -> str | None:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else None


def load_page(store: Store, registry: Registry, results: Mapping[Path, Result]) -> Page:
    """Raises unless the results are true to their outcomes and may be ranked together."""
    for path, result in results.items():
        check_scores(path, result, registry.metrics)
    listed = merged(results)
    suite = registry.suite(listed[0].suite)
    if suite.task != listed[0].outcomes.task:
        raise TeabenchError(f"{store.root} holds {listed[0].outcomes.task} results for a {suite.task} suite.")
    done = {(result.model, seed) for result in listed for seed in (result.seed, None)}
    failures = [failure for failure in store.failures().values() if (failure.model, failure.seed) not in done]
    return Page(suite, [paper for paper in registry.papers.values() if paper.suite == suite.name], listed, failures)


def _texts(store: Store, page: Page, figures: bool) -> dict[str, str]:
    gallery = gallery_page(store, page)
    texts = page.files(figures, photos=gallery is not None) | ({"photos.md": gallery} if gallery else {})
    generated = [*texts, *(figure.path for figure in page.figures if figures)]
    return texts | {_LISTING: "".join(f"{name}\n" for name in sorted(generated))}


def write_page(store: Store, registry: Registry, figures: bool = True) -> Page | None:
    """Bring a locked folder's page, tables and figures up to date with its results."""
    refuse_foreign_page(store.root)
    if not (results := store.results()):
        missing = details.missing(list(store.failures().values()))
        files.write(store.root / "README.md", document(["# No results", markdown(missing, 2)]))
        return None
    page = load_page(store, registry, results)
    for figure in page.figures if figures else ():
        stored = stored_text(store.root / figure.path)
        if (stored.get("stamp"), stored.get("fonts")) != (figure.stamp, "complete"):
            from teabench.report.plots import draw

            files.write(store.root / figure.path, draw(figure))
    texts = _texts(store, page, figures)
    outdated = set((_text(store.root / _LISTING) or "").split()) - set(texts[_LISTING].split())
    for pattern in ("photos.md", "tables/*.csv", "figures/*.png"):
        for path in store.root.glob(pattern):
            if path.relative_to(store.root).as_posix() in outdated:
                path.unlink()
    for name, text in texts.items():
        if _text(store.root / name) != text:
            files.write(store.root / name, text)
    return page


def _check_page(store: Store, registry: Registry) -> Page:
    page = load_page(store, registry, store.results())
    if unknown := sorted({name for result in page.results for name in result.extra_metrics} - set(registry.metrics)):
        warn(f"Not recomputed, because no installed plugin provides them: {some(unknown)}.")
    figures = "](figures/" in (_text(store.root / "README.md") or "")
    stale = [name for name, text in _texts(store, page, figures).items() if _text(store.root / name) != text]
    stale += [f.path for f in page.figures if figures and stored_text(store.root / f.path).get("stamp") != f.stamp]
    if stale:
        raise TeabenchError(f"Stale in {store.root}: {some(stale)}. Run `teabench leaderboard` on it.")
    return page


def leaderboard(
    folder: Path | str, *, check: bool = False, figures: bool = True, plugins: Iterable[Path | str] = ()
) -> Path:
    """Render the leaderboard in `folder`, or all those below it and an index. Returns the page's path.

    With `check`, nothing is written, and a stale page or an edited score raises `TeabenchError`.
    """
    root, registry = Path(folder), Registry(plugins)
    below = {path.parent.parent for depth in ("*", "*/*") for path in root.glob(f"{depth}/results/*.json")}
    single = (root / "results").is_dir() or not below
    pages = {}
    for store in map(Store.existing, [root] if single else sorted(below)):
        if check:
            page: Page | None = _check_page(store, registry)
        else:
            with store.locked():
                page = write_page(store, registry, figures)
        assert page
        pages[store.root.relative_to(root).as_posix()] = page
    if not single and _text(root / "README.md") != (index := index_page(pages)):
        if check:
            raise TeabenchError(f"{root / 'README.md'} is stale. Run `teabench leaderboard {root}`.")
        refuse_foreign_page(root)
        files.write(root / "README.md", index)
    return root / "README.md"
