"""The page of pictures that show the dataset's photos. It is published only on request."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from teabench.display.formats import escape, markdown_grid
from teabench.report.page import Page, document
from teabench.results.store import Store
from teabench.schema import validate
from teabench.text import read_json

CAPTIONS = "captions.json"
_ACROSS = 5
_LEGEND = {
    "classification": "Grad-CAM for the predicted class, on one test image of each class. Red mattered most; "
    "an all-blue map found no region in favour.",
    "detection": "Detections at the scored threshold: green boxes are hits, red ones false alarms, and "
    "yellow ones missed objects.",
}


def picture_files(folder: Path) -> Mapping[Path, str]:
    """A run's pictures and their captions."""
    listing = folder / "pictures" / CAPTIONS
    captions = validate(list[str], read_json(listing), str(listing)) if listing.exists() else []
    return {listing.with_name(f"{number}.jpg"): caption for number, caption in enumerate(captions)}


def _grids(pictures: Sequence[tuple[str, str]]) -> list[str]:
    lines = [pictures[start : start + _ACROSS] for start in range(0, len(pictures), _ACROSS)]
    return [markdown_grid([c for _, c in line], [[f"![{c}]({path})" for path, c in line]]) for line in lines]


def gallery_page(store: Store, page: Page) -> str | None:
    blocks = []
    for row in (standing.row for standing in page.standings):
        found = picture_files(store.model_folder(row.name, row.first.seed))
        pictures = [(path.relative_to(store.root).as_posix(), escape(caption)) for path, caption in found.items()]
        blocks += [f"## {escape(row.title)}", *_grids(pictures)] if pictures else []
    legend = f"{_LEGEND[page.suite.task]} Back to [the leaderboard](README.md)."
    return document([f"# {escape(page.title)}", legend, *blocks]) if blocks else None
