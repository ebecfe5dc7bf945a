"""Writing files safely, and finding the ones that ship with the package."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from teabench.errors import TeabenchError

PARTIAL = ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path`, whole, if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:12]}{PARTIAL}")
    try:
        yield scratch
        with scratch.open("rb+") as stream:
            os.fsync(stream.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write(path: Path, content: str | bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def digest(value: object) -> str:
    """A short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def slug(name: str) -> str:
    """A file name that is valid everywhere, and distinct for distinct names."""
    plain = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")[:60]
    return name if plain == name else f"{plain}-{digest(name)[:6]}".lstrip("-")


def refuse_inside(target: Path, dataset: Path, option: str) -> None:
    if target.resolve().is_relative_to(dataset.resolve()):
        raise TeabenchError(
            f"{target} is inside the dataset, and teabench never writes there. Choose another {option}."
        )


def bundled(relative: str) -> Path:
    """A top-level folder of the repository, which a wheel carries inside the package."""
    package = Path(__file__).parent
    return (package / "_bundled" if (package / "_bundled").is_dir() else package.parent) / relative
