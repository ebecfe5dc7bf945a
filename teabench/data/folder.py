"""A dataset folder, listed once and without its clutter."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from teabench.data.names import Names, splits_among, stem, suffix
from teabench.errors import TeabenchError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".heic", ".heif")
_LABEL_SUFFIXES = (".txt", ".csv", ".tsv", ".xlsx", ".xml", ".json", ".yaml", ".yml", ".names", ".labels")
_PROSE = re.compile(r"(?i)read[\W_]?me.*|licen[cs]e|.*citation.*|copyright|changelog|.*说明")
_CLUTTER = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information"}


@dataclass(frozen=True)
class Folder:
    root: Path
    files: tuple[str, ...]
    """Sorted, relative to `root`, with forward slashes."""
    encoding: str | None = None
    """The encoding of its text files, where the user named one."""
    derived: frozenset[str] = frozenset()
    """Pictures that are masks or previews, not photos."""

    def having(self, *suffixes: str) -> list[str]:
        return [file for file in self.files if file.lower().endswith(suffixes)]

    def name_of(self, path: Path) -> str:
        """What `files` calls a path that lies in this folder; of any other path, the last part."""
        for inner, outer in ((path, self.root), (path.resolve(), self.root.resolve())):
            if inner.is_relative_to(outer):
                return inner.relative_to(outer).as_posix()
        return path.name

    @cached_property
    def images(self) -> list[str]:
        return [file for file in self.having(*IMAGE_SUFFIXES) if file not in self.derived]

    @cached_property
    def names(self) -> Names:
        return Names(self.images)

    @cached_property
    def split_folders(self) -> dict[str, str]:
        """The split of each folder name that stands for one."""
        return splits_among({name for file in self.images for name in file.split("/")[:-1]})

    def split_of(self, file: str) -> str | None:
        """The split that a photo's innermost such folder names."""
        return next(filter(None, map(self.split_folders.get, reversed(file.split("/")[:-1]))), None)


def _walk(path: str, prefix: str, above: frozenset[str]) -> Iterator[str]:
    real = os.path.realpath(path)
    if real in above:  # a link back to a parent
        return
    with os.scandir(path) as items:
        for item in items:
            if item.name.startswith((".", "~$")) or item.name.lower() in _CLUTTER:
                continue
            if item.is_dir():
                yield from _walk(item.path, f"{prefix}{item.name}/", above | {real})
            else:
                yield prefix + item.name


def list_folder(root: Path, encoding: str | None = None) -> Folder:
    folder = Folder(root, tuple(sorted(_walk(str(root), "", frozenset()))), encoding)
    if not folder.images:
        raise TeabenchError(f"{root} holds no photos. teabench reads {', '.join(IMAGE_SUFFIXES)}.")
    if garbled := next((file for file in folder.images if re.search("[\udc80-\udcff]", file)), None):
        raise TeabenchError(
            f"The name {garbled} in {root} is not UTF-8. If it came in a zip, pass the zip itself with --encoding."
        )
    return folder


def may_hold_labels(file: str) -> bool:
    """Whether a file is of a type that labels, split lists or per-image tables come in."""
    return suffix(file) in _LABEL_SUFFIXES and not _PROSE.fullmatch(stem(file))


def unwrap(folder: Folder) -> Folder:
    """Step into a folder that merely wraps the dataset, as unpacking an archive leaves."""
    top, slash, _ = folder.images[0].partition("/")
    data = [*folder.images, *filter(may_hold_labels, folder.files)]
    if not slash or not all(file.startswith(top + "/") for file in data):
        return folder
    inside = tuple(file.removeprefix(top + "/") for file in folder.files if file.startswith(top + "/"))
    return unwrap(Folder(folder.root / top, inside, folder.encoding))
