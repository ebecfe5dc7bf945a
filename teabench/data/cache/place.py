"""Where the cache lives, and listing and clearing it."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock

KINDS = ("photos", "archives", "downloads", "demo", "crops", "sheets")


@dataclass(frozen=True)
class CacheItem:
    kind: str
    name: str
    bytes: int


def root() -> Path:
    return Path(os.environ.get("TEABENCH_CACHE") or platformdirs.user_cache_dir("teabench")).resolve()


def lock(kind: str) -> FileLock:
    root().mkdir(parents=True, exist_ok=True)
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


def list_cache() -> list[CacheItem]:
    """What the cache holds."""
    return [
        CacheItem(kind, item.name, sum(f.stat().st_size for f in [item, *item.rglob("*")] if f.is_file()))
        for kind in KINDS
        for item in sorted((root() / kind).glob("*"))
    ]


def clear_cache() -> int:
    """Empty the cache, and return the bytes freed. Anything else in its folder stays."""
    freed = sum(item.bytes for item in list_cache())
    for kind in KINDS:
        with lock(kind):
            if (root() / kind).exists():
                shutil.rmtree(root() / kind)
    return freed
