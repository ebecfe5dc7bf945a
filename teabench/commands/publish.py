"""`teabench publish`."""

from collections.abc import Iterable
from pathlib import Path

from teabench import files
from teabench.commands.leaderboard import load_page, refuse_foreign_page, write_page
from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.report.gallery import CAPTIONS, picture_files
from teabench.results.store import Store


def publish(out: Path | str, to: Path | str, *, photos: bool = False, plugins: Iterable[Path | str] = ()) -> Path:
    """Copy the publishable part of a run into a leaderboard folder, merged with what is there."""
    source, target, registry = Store.existing(out), Store(Path(to)), Registry(plugins)
    incoming = source.results()
    if source.root.resolve() == target.root.resolve():
        raise TeabenchError(f"{to} is the run's own folder. Publish to another.")
    refuse_foreign_page(target.root)
    with target.locked():
        present = target.results()
        results = load_page(target, registry, present | incoming).results  # refuses before anything is copied
        places = {(result.model, result.seed): path for path, result in present.items()}
        for result in results:
            target.save(result, places.get((result.model, result.seed)))
            pictures = [*picture_files(source.model_folder(result.model, result.seed))] if photos else []
            for path in pictures and [*pictures, pictures[0].with_name(CAPTIONS)]:
                files.write(target.root / path.relative_to(source.root), path.read_bytes())
        for failure in source.failures().values():
            target.save_failure(failure)
        write_page(target, registry)
    return target.root / "README.md"
