"""The search for copies among cached photos, which is made once for each set of them."""

import json
from collections.abc import Mapping

import numpy as np

from teabench.console import console
from teabench.data.cache.index import Index, open_index
from teabench.data.copies.links import Found, Link
from teabench.data.copies.opencv import require_opencv
from teabench.data.images import THUMBNAIL, Photo
from teabench.errors import TeabenchError
from teabench.files import digest

_METHOD = 2
"""Raise it when the search would find something else."""


def _search(index: Index, photos: Mapping[str, Photo]) -> Found:
    require_opencv()
    from teabench.data.copies.compare import Images
    from teabench.data.copies.search import search
    from teabench.data.copies.sketch import Sketch

    digests = list(photos)

    def sketch(number: int) -> Sketch:
        query = "SELECT jpeg, keypoints, look FROM sketches WHERE digest = ?"
        if not (row := index.db.execute(query, (digests[number],)).fetchone()):
            raise TeabenchError("The cache was cleared while the photos were being read. Run it again.")
        return Sketch(*row)

    thumbnails = np.frombuffer(b"".join(photo.thumbnail for photo in photos.values()), np.uint8)
    pixels = [photo.width * photo.height for photo in photos.values()]
    return search(Images(sketch, thumbnails.reshape(-1, THUMBNAIL, THUMBNAIL, 3), pixels))


def find_copies(photos: Mapping[str, Photo]) -> Found:
    """Search photos that `ingest` has read, given by digest. They are numbered in the order given."""
    if len(photos) < 2:
        return Found([], list(range(len(photos))))
    key = digest([_METHOD, *photos])
    with open_index() as index:
        if row := index.db.execute("SELECT found FROM searches WHERE digests = ?", (key,)).fetchone():
            links, pictures = json.loads(row[0])
            return Found([Link(*link) for link in links], pictures)
        with console.status("Looking for copies"):
            found = _search(index, photos)
        with index.db:
            index.db.execute("INSERT INTO searches VALUES (?, ?)", (key, json.dumps(found)))
        return found
