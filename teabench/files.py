"""Writing files safely, and finding the ones that ship with the package."""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_SCRATCH = ".{}.partial"
_SCRATCH_DIGITS = 12


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path`, whole, if the block succeeds.

    It lies in a folder of its own, which also catches whatever a library writes beside it.
    """
    folder = path.with_name(_SCRATCH.format(uuid.uuid4().hex[:_SCRATCH_DIGITS]))
    folder.mkdir(parents=True)
    try:
        yield (scratch := folder / path.name)
        with scratch.open("rb+") as stream:
            os.fsync(stream.fileno())
        scratch.replace(path)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def remove_leftovers(root: Path, place: str) -> None:
    """Remove the scratch folders that killed commands left in the folders that the pattern `place` matches."""
    for leftover in list(root.glob(place + _SCRATCH.format("[0-9a-f]" * _SCRATCH_DIGITS))):
        shutil.rmtree(leftover, ignore_errors=True)


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def write(path: Path, content: str | bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(as_bytes(content))


def digest(value: object) -> str:
    """A short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def slug(name: str) -> str:
    """A file name that is valid everywhere, and distinct for distinct names."""
    plain = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")[:60]
    return name if plain == name else f"{plain}-{digest(name)[:6]}".lstrip("-")


def bundled(relative: str) -> Path:
    """A top-level folder of the repository, which a wheel carries inside the package."""
    package = Path(__file__).parent
    return (package / "_bundled" if (package / "_bundled").is_dir() else package.parent) / relative
