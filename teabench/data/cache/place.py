"""Where the cache lives, and listing and clearing it."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock

from teabench.outputs import FolderFiles, SingleFiles

_FOLDER = "teabench-cache"
_MARKS = "written"
"""Says which single files teabench wrote. That cannot be computed again, so clearing keeps it."""


@dataclass(frozen=True)
class CacheItem:
    kind: str
    name: str
    bytes: int


def root() -> Path:
    """A folder of teabench's own inside the one that `TEABENCH_CACHE` names, which may be shared."""
    return Path(os.environ.get("TEABENCH_CACHE") or platformdirs.user_cache_dir("teabench")).resolve() / _FOLDER


def _ledger() -> FolderFiles:
    return FolderFiles(root(), ".generated", force=False)


def lock(kind: str) -> FileLock:
    """Claims the cache's folder of this name for teabench. The lock keeps other commands out of it."""
    root().mkdir(parents=True, exist_ok=True)
    if not _ledger().wrote(root() / kind):
        with FileLock(root() / "listing.lock"):
            if not _ledger().wrote(root() / kind):
                _ledger().claim(root() / kind)
    return FileLock(root() / f"{kind}.lock")


def folder(kind: str, name: str, fill: Callable[[Path], None]) -> Path:
    """A cached folder, which `fill` writes if it is not there. It appears whole or not at all."""
    target = root() / kind / name
    with lock(kind):
        if not target.is_dir():
            scratch = target.with_name("partial")
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir(parents=True)
            try:
                fill(scratch)
                scratch.rename(target)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return target


def claimed(kind: str) -> Path:
    """The cache's folder of this name, for files that need no lock."""
    lock(kind)
    return root() / kind


def single_files(force: bool) -> SingleFiles:
    """For writing the files that a user names."""
    return SingleFiles(root() / _MARKS, force)


def _kinds() -> list[Path]:
    return [kind for kind in sorted(root().glob("*/")) if kind.is_dir() and _ledger().wrote(kind)]


def list_cache() -> list[CacheItem]:
    """What the cache holds: decoded photos, unpacked archives, downloads, demo data and contact sheets."""
    return [
        CacheItem(kind.name, item.name, sum(f.stat().st_size for f in [item, *item.rglob("*")] if f.is_file()))
        for kind in _kinds()
        for item in sorted(kind.iterdir())
    ]


def clear_cache() -> int:
    """Remove what teabench put in the cache, and return the bytes freed. Anything else in its folder stays."""
    freed = sum(item.bytes for item in list_cache())
    for kind in _kinds():
        with lock(kind.name):
            shutil.rmtree(kind)
    return freed
