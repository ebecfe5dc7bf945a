"""Fetching a spec's zip, once, and checking that it is the one meant."""

import hashlib
from pathlib import Path

from teabench.console import say
from teabench.data.cache import place
from teabench.data.cache.archive import unpack
from teabench.data.cache.index import open_index
from teabench.errors import TeabenchError
from teabench.files import digest


def content_sha256(folder: Path) -> str:
    """The SHA-256 of the sorted SHA-256 of every file, one to a line. Names do not count."""
    with open_index() as index:
        digests = index.digests([str(path) for path in folder.rglob("*") if path.is_file()])
    return hashlib.sha256("".join(sorted(f"{of_file}\n" for of_file in digests)).encode()).hexdigest()


def download(url: str, sha256: str | None, content: str | None, encoding: str | None) -> Path:
    """The folder of the zip's files. Raises `TeabenchError` unless the zip has `sha256` and they have `content`."""
    import pooch

    path = place.claimed("downloads") / f"{digest([url, sha256, content])}.zip"
    if not path.exists():
        say(f"Downloading {url}")
    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(url, sha256 and f"sha256:{sha256.lower()}", path.name, path.parent)
    except ValueError:
        raise TeabenchError(f"The file at {url} does not have the spec's sha256, so it was discarded.") from None
    except OSError as error:
        raise TeabenchError(f"Cannot download {url} ({error}). Fetch it yourself and pass --data.") from None
    try:
        folder = unpack(path, encoding)
        if content and (found := content_sha256(folder)) != content.lower():
            raise TeabenchError(f"The files at {url} have the content_sha256 {found}, not the spec's.")
    except TeabenchError:
        path.unlink()  # so that the next command fetches it again
        raise
    return folder
