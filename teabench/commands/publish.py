"""`teabench publish`."""

from collections.abc import Iterable
from pathlib import Path

from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.report.board import load_page, write_page
from teabench.results.store import CAPTIONS, Store


def publish(
    out: Path | str, to: Path | str, *, photos: bool = False, force: bool = False, plugins: Iterable[Path | str] = ()
) -> Path:
    """Copy a run's results into a leaderboard folder, merged with those that are there, and render its page.

    With `photos`, the pictures that show the dataset's photos go too. Results that cannot be ranked together
    raise `TeabenchError` before anything is copied. Returns the page's path.
    """
    source, target, registry = Store.existing(out), Store(to, force), Registry(plugins)
    if source.root.resolve() == target.root.resolve():
        raise TeabenchError(f"{to} is the run's own folder. Publish to another.")
    source.refuse_inside_data(target.root, "folder")
    with target.locked():
        present = target.results()
        rank_by = (target if present else source).choices().rank_by
        results = load_page(target, registry, present | source.results(), rank_by).results
        pictures = []
        for result in results if photos else ():
            if found := source.pictures(result.run):
                pictures += [*found, source.model_folder(result.run) / CAPTIONS]
        copies = {target.root / path.relative_to(source.root): path for path in pictures}
        target.private.claim(*copies)
        for copy, path in copies.items():
            target.private.write(copy, path.read_bytes())
        places = {result.run: path for path, result in present.items()}
        for result in results:
            target.save(result, places.get(result.run))
        for failure in source.failures().values():
            target.save_failure(failure)
        write_page(target, registry, rank_by=rank_by)
    return target.root / "README.md"
