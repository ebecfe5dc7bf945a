"""Unpacking a zip into the cache, within limits."""

import shutil
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from teabench.data.cache import place
from teabench.data.cache.index import open_index
from teabench.errors import TeabenchError
from teabench.files import digest

MAX_BYTES = 500 * 10**9
MAX_MEMBERS = 2_000_000
MAX_RATIO = 200
"""Of unpacked to packed size, for archives that unpack to more than `RATIO_FROM` bytes."""
RATIO_FROM = 200 * 10**6


def _extract(path: Path, target: Path, encoding: str | None) -> None:
    with zipfile.ZipFile(path, metadata_encoding=encoding or "utf-8") as archive:
        members = archive.infolist()
        size = sum(member.file_size for member in members)
        limit = min(MAX_BYTES, max(RATIO_FROM, MAX_RATIO * path.stat().st_size))
        if size > limit or len(members) > MAX_MEMBERS:
            raise TeabenchError(
                f"{path} would unpack to {size:,} bytes in {len(members):,} files, past the limit of "
                f"{limit:,} bytes and {MAX_MEMBERS:,} files. If you trust it, unpack it and pass the folder."
            )
        for member in members:
            name = PureWindowsPath(member.filename)  # reads both kinds of slash
            if name.anchor or ".." in name.parts:
                raise TeabenchError(f"{path} holds '{member.filename}', which points outside the archive.")
            member.filename = member.filename.replace("\\", "/")
        if size > shutil.disk_usage(target).free:
            raise TeabenchError(f"{path} unpacks to {size:,} bytes, more than is free in {place.root()}.")
        archive.extractall(target, members)


def unpack(path: Path, encoding: str | None) -> Path:
    """The folder in the cache that holds this archive's files."""
    with open_index() as index:
        (content,) = index.digests([str(path.resolve())])
    try:
        return place.folder("archives", digest([content, encoding]), lambda to: _extract(path, to, encoding))
    except (UnicodeError, LookupError):
        raise TeabenchError(
            f"The file names in {path} are not {encoding or 'UTF-8'}. Name their encoding with --encoding "
            "(gbk for Chinese Windows), or unpack it and pass the folder."
        ) from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise TeabenchError(f"{path} is not a folder or a zip that can be read: {error}.") from None
