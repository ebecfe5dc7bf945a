"""The cache's database: each file's content hash, and what is known about each content."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from teabench.data.cache import place
from teabench.errors import TeabenchError, describe

THREADS = min(16, os.cpu_count() or 1)
_SETTLED_NS = 2 * 10**9
"""A younger file could be edited again within one tick of its clock, so its hash is not remembered."""
_TABLES = """
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, stamp TEXT, digest TEXT);
CREATE TABLE IF NOT EXISTS photos (digest TEXT PRIMARY KEY, width, height, orientation, thumbnail BLOB);
CREATE TABLE IF NOT EXISTS sketches (digest TEXT PRIMARY KEY, jpeg BLOB, keypoints BLOB, look BLOB);
CREATE TABLE IF NOT EXISTS searches (digests TEXT PRIMARY KEY, found TEXT);
CREATE TABLE IF NOT EXISTS packs (setting TEXT PRIMARY KEY, file TEXT);
CREATE TABLE IF NOT EXISTS places (file TEXT, digest TEXT, start, height, width, PRIMARY KEY (file, digest));
"""


def _hash(path: str) -> str | None:
    try:
        with open(path, "rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return None


@dataclass(frozen=True)
class Index:
    folder: Path
    db: sqlite3.Connection

    def digests(self, paths: Sequence[str]) -> list[str | None]:
        """The SHA-256 of each file, or None where it cannot be read. Untouched files are not read again."""
        found: dict[str, str | None] = dict.fromkeys(paths)
        changed: dict[str, str | None] = {}
        for path in paths:
            try:
                stat = os.stat(path)
            except OSError:
                continue
            stamp = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_ino}"
            query = "SELECT digest FROM files WHERE path = ? AND stamp = ?"
            if row := self.db.execute(query, (os.fsencode(path), stamp)).fetchone():
                found[path] = row[0]
            else:
                settled = time.time_ns() - max(stat.st_mtime_ns, stat.st_ctime_ns) > _SETTLED_NS
                changed[path] = stamp if settled else None
        with ThreadPoolExecutor(THREADS) as pool, self.db:
            found.update(zip(changed, pool.map(_hash, changed), strict=True))
            rows = [(os.fsencode(p), stamp, found[p]) for p, stamp in changed.items() if stamp and found[p]]
            self.db.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", rows)
        return [found[path] for path in paths]


@contextmanager
def open_index() -> Iterator[Index]:
    """For one process at a time: a second waits, then finds the first one's work done."""
    folder = place.root() / "photos"
    try:
        with place.lock("photos"):
            folder.mkdir(exist_ok=True)
            with closing(sqlite3.connect(folder / "index-1.sqlite")) as db:
                db.executescript(_TABLES)
                yield Index(folder, db)
    except (sqlite3.Error, OSError) as error:
        raise TeabenchError(
            f"Cannot use the cache in {place.root()}. {describe(error).rstrip('.')}. TEABENCH_CACHE moves the "
            "cache, and `teabench cache clear` empties it."
        ) from error
