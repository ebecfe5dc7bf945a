"""The pixel cache: each photo is decoded once for each image size, whatever it is called."""

import os
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from rich.progress import track

from teabench.console import console
from teabench.data.cache.index import THREADS, Index, open_index
from teabench.data.copies.opencv import require_opencv
from teabench.data.images import Photo, Resize, examine
from teabench.errors import TeabenchError

_CHUNK_BYTES = 64 << 20


@dataclass(frozen=True)
class Pack:
    """A file of fitted images, back to back. It only grows, and is read from disk on demand."""

    path: Path
    resize: Resize
    slots: Mapping[str, int]
    """Each image's position, by the digest of its file."""

    @property
    def image_bytes(self) -> int:
        return 3 * self.resize.size**2

    def read(self, digests: Sequence[str]) -> np.ndarray:
        """N x size x size x 3, uint8."""
        images = np.empty((len(digests), self.resize.size, self.resize.size, 3), np.uint8)
        try:
            with self.path.open("rb", buffering=0) as stream:
                for image, digest in zip(images, digests, strict=True):
                    stream.seek(self.slots[digest] * self.image_bytes)
                    if stream.readinto(image.data) != self.image_bytes:
                        raise FileNotFoundError
        except FileNotFoundError:
            raise TeabenchError("The pixel cache was cleared during the run. Run it again.") from None
        return images


@dataclass
class Ingested:
    digests: dict[str, str] = field(default_factory=dict)
    """By file; readable ones only."""
    photos: dict[str, Photo] = field(default_factory=dict)
    """By digest."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """The reason, by file."""
    pack: Pack | None = None


def _open_pack(index: Index, resize: Resize) -> tuple[Path, dict[str, int]]:
    setting = f"{'padded' if resize.pad else 'stretched'}-{resize.size}px"
    if row := index.db.execute("SELECT file FROM packs WHERE setting = ?", (setting,)).fetchone():
        path = index.folder / row[0]
        slots = dict(index.db.execute("SELECT digest, slot FROM slots WHERE file = ?", row))
        if path.exists() and path.stat().st_size >= len(slots) * 3 * resize.size**2:
            return path, slots
        path.unlink(missing_ok=True)
    # A new name each time, so that a run in progress never reads a new pack with the old one's slots.
    path = index.folder / f"{setting}-{uuid.uuid4().hex[:8]}.pixels"
    path.touch()
    with index.db:
        index.db.execute("INSERT OR REPLACE INTO packs VALUES (?, ?)", (setting, path.name))
    return path, {}


def _append(index: Index, path: Path, slots: dict[str, int], images: dict[str, np.ndarray]) -> None:
    with path.open("rb+") as stream:
        for digest, image in images.items():
            slots[digest] = len(slots)
            stream.seek(slots[digest] * image.nbytes)
            stream.write(image.data)
        stream.flush()
        os.fsync(stream.fileno())  # the index must never point at pixels that a power cut lost
    index.db.executemany("INSERT INTO slots VALUES (?, ?, ?)", [(path.name, d, slots[d]) for d in images])


def _read(path: Path, resize: Resize | None, sketched: bool) -> tuple[Photo, np.ndarray | None, tuple[bytes, ...]]:
    """A photo's facts, its pixels and, if it is to be sketched, its sketch."""
    photo, pixels, picture = examine(path, resize)
    if not sketched:
        return photo, pixels, ()
    from teabench.data.copies.sketch import sketch

    return photo, pixels, sketch(picture)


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
        todo, step = list(missing), max(THREADS, min(256, _CHUNK_BYTES // (3 * resize.size**2)) if resize else 256)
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
