"""The pixel cache: each photo is decoded once for each image size, whatever it is called."""

import os
import uuid
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import repeat
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import numpy as np
from rich.progress import track

from teabench.console import console
from teabench.data.cache.index import THREADS, Index, open_index
from teabench.data.copies.opencv import require_opencv
from teabench.data.images import Photo, Resize, examine
from teabench.data.records import Record
from teabench.errors import TeabenchError

_CHUNK_BYTES, _MOST_IN_CHUNK = 64 << 20, 256


class Slot(NamedTuple):
    start: int
    rows: int
    columns: int

    @property
    def end(self) -> int:
        return self.start + 3 * self.rows * self.columns


@dataclass(frozen=True)
class Pack:
    """A file of fitted photos, back to back. It only grows, and is read from disk on demand."""

    path: Path
    resize: Resize
    slots: Mapping[str, Slot]
    """By the digest of the photo's file."""

    def photo(self, digest: str) -> np.ndarray:
        """Rows x columns x 3, uint8. It is mapped, so only the parts that are used are read."""
        start, rows, columns = self.slots[digest]
        try:
            with self.path.open("rb") as stream:
                return np.memmap(stream, np.uint8, "r", start, (rows, columns, 3))
        except (FileNotFoundError, ValueError):
            raise TeabenchError("The pixel cache was cleared during the run. Run it again.") from None

    def read(self, digests: Sequence[str], corners: Iterable[Sequence[int]] | None = None) -> np.ndarray:
        """A window of each photo (N x size x size x 3), from its top left corner unless `corners` has its x and y."""
        size = self.resize.size
        images = np.empty((len(digests), size, size, 3), np.uint8)
        for image, digest, (x, y) in zip(images, digests, corners or repeat((0, 0)), strict=False):
            image[:] = self.photo(digest)[y : y + size, x : x + size]
        return images

    def usual(self, records: Sequence[Record]) -> list[int]:
        """The places of the records whose fitted photos have the commonest shape. Costs are measured on those."""
        shapes = [self.slots[record.digest][1:] for record in records]
        commonest = mode(shapes)
        return [place for place, shape in enumerate(shapes) if shape == commonest]

    def packed(self) -> "Pack":
        """The pack as it is in a file of only its own photos, in their order."""
        slots, start = {}, 0
        for digest, slot in self.slots.items():
            slots[digest] = slot._replace(start=start)
            start = slots[digest].end
        return replace(self, slots=slots)


@dataclass
class Ingested:
    digests: dict[str, str] = field(default_factory=dict)
    """By file; readable ones only."""
    photos: dict[str, Photo] = field(default_factory=dict)
    """By digest."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """The reason, by file."""
    pack: Pack | None = None


def _end(slots: Mapping[str, Slot]) -> int:
    return max(slots.values()).end if slots else 0


def _open_pack(index: Index, resize: Resize) -> tuple[Path, dict[str, Slot]]:
    setting = f"{'padded' if resize.pad else 'stretched'}-{resize.size}px"
    if resize.tile or resize.largest:
        setting += f"-of-{resize.tile}px" if resize.tile else f"-up-to-{resize.largest}px"
    if row := index.db.execute("SELECT file FROM packs WHERE setting = ?", (setting,)).fetchone():
        path = index.folder / row[0]
        stored = index.db.execute("SELECT digest, start, height, width FROM places WHERE file = ?", row)
        slots = {digest: Slot(*place) for digest, *place in stored}
        if path.exists() and path.stat().st_size >= _end(slots):
            return path, slots
        path.unlink(missing_ok=True)
    # A new name each time, so that a run in progress never reads a new pack with the old one's slots.
    path = index.folder / f"{setting}-{uuid.uuid4().hex[:8]}.pixels"
    path.touch()
    with index.db:
        index.db.execute("INSERT OR REPLACE INTO packs VALUES (?, ?)", (setting, path.name))
    return path, {}


def _append(index: Index, path: Path, slots: dict[str, Slot], images: dict[str, np.ndarray]) -> None:
    with path.open("rb+") as stream:
        stream.seek(_end(slots))
        for digest, image in images.items():
            slots[digest] = Slot(stream.tell(), *image.shape[:2])
            stream.write(image.data)
        stream.flush()
        os.fsync(stream.fileno())  # the index must never point at pixels that a power cut lost
    index.db.executemany("INSERT INTO places VALUES (?, ?, ?, ?, ?)", [(path.name, d, *slots[d]) for d in images])


def _read(path: Path, resize: Resize | None, sketched: bool) -> tuple[Photo, np.ndarray | None, tuple[bytes, ...]]:
    """A photo's facts, its pixels and, if it is to be sketched, its sketch."""
    photo, pixels, picture = examine(path, resize)
    if not sketched:
        return photo, pixels, ()
    from teabench.data.copies.sketch import sketch

    return photo, pixels, sketch(picture)


def _chunk(resize: Resize | None) -> int:
    """How many photos to hold in memory at once. One that is seen through windows may have any size."""
    if resize is None:
        return _MOST_IN_CHUNK
    fitting = 0 if resize.tile or resize.largest else _CHUNK_BYTES // (3 * resize.size**2)
    return max(4 * THREADS, min(_MOST_IN_CHUNK, fitting))


def ingest(root: Path, files: Sequence[str], resize: Resize | None, *, sketched: bool = True) -> Ingested:
    """Fully decode the photos that the cache has not seen. With a `resize`, cache their pixels too.

    Only photos that were `sketched` can be searched for copies.
    """
    found, base = Ingested(), root.resolve()
    with open_index() as index, ThreadPoolExecutor(THREADS) as pool:
        digests = dict(zip(files, index.digests([f"{base}/{file}" for file in files]), strict=True))
        path, slots = _open_pack(index, resize) if resize else (Path(), {})
        missing: dict[str, str] = {}
        known = "photos JOIN sketches USING (digest)" if sketched else "photos"
        query = f"SELECT width, height, orientation, thumbnail FROM {known} WHERE digest = ?"
        for file, digest in digests.items():
            if digest and (row := index.db.execute(query, (digest,)).fetchone()):
                found.photos[digest] = Photo(*row)
            if digest and (digest not in found.photos or (resize and digest not in slots)):
                missing[digest] = file
        if sketched and missing.keys() - found.photos.keys():
            require_opencv()

        faults: dict[str | None, str] = {None: "cannot be opened"}
        todo, step = list(missing), _chunk(resize)
        quiet = not (console.is_terminal and todo)
        starts = range(0, len(todo), step)
        for start in track(starts, "Reading photos", console=console, transient=True, disable=quiet):
            chunk = todo[start : start + step]
            futures = {
                d: pool.submit(_read, base / missing[d], resize, sketched and d not in found.photos) for d in chunk
            }
            images = {}
            with index.db:
                for digest, future in futures.items():
                    try:
                        photo, pixels, sketch = future.result()
                    except TeabenchError as error:
                        faults[digest] = str(error)
                        found.photos.pop(digest, None)
                        continue
                    found.photos[digest] = photo
                    row = (digest, photo.width, photo.height, photo.orientation, photo.thumbnail)
                    index.db.execute("INSERT OR REPLACE INTO photos VALUES (?, ?, ?, ?, ?)", row)
                    if sketch:
                        index.db.execute("INSERT OR REPLACE INTO sketches VALUES (?, ?, ?, ?)", (digest, *sketch))
                    if pixels is not None and digest not in slots:
                        images[digest] = pixels
                if images:
                    _append(index, path, slots, images)

    found.digests = {file: digest for file, digest in digests.items() if digest and digest not in faults}
    found.unreadable = {file: faults[digest] for file, digest in digests.items() if digest in faults}
    found.pack = Pack(path, resize, {digest: slots[digest] for digest in found.photos}) if resize else None
    return found
