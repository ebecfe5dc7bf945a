"""The one rule for files in users' folders: teabench replaces or removes only what it wrote, unless forced."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from teabench import files
from teabench.errors import TeabenchError, some


class Outputs(ABC):
    """Subclasses differ only in how they remember what teabench wrote."""

    def __init__(self, force: bool) -> None:
        self.force = force

    @abstractmethod
    def wrote(self, path: Path) -> bool: ...

    def check(self, *paths: Path) -> None:
        """Raise `TeabenchError` unless a file may be written at each of these paths."""
        for path in paths:
            if path.is_dir():
                raise TeabenchError(f"{path} is a folder, and teabench would write a file there. Name a file.")
            if blocking := next((above for above in path.parents if above.is_file()), None):
                raise TeabenchError(f"{blocking} is a file, and teabench needs a folder there. Name a folder.")
        foreign = [path for path in paths if os.path.lexists(path) and not (self.force or self.wrote(path))]
        if foreign:
            raise TeabenchError(
                f"{some(map(str, foreign))} would be lost, and teabench replaces only what it wrote itself. "
                "Choose another place, or add --force."
            )


class SingleFiles(Outputs):
    """Files that the user names, as with `--to`. One that was edited afterwards is the user's."""

    def __init__(self, marks: Path, force: bool) -> None:
        """`marks` is the folder that holds the checksum of each file that was written."""
        super().__init__(force)
        self._marks = marks

    def _mark(self, path: Path) -> Path:
        return self._marks / files.digest(str(path.resolve()))

    @staticmethod
    def _checksum(path: Path) -> bytes:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").digest()

    def wrote(self, path: Path) -> bool:
        mark = self._mark(path)
        return path.is_file() and mark.is_file() and mark.read_bytes() == self._checksum(path)

    @contextmanager
    def replacing(self, path: Path) -> Iterator[Path]:
        """As `files.replacing`, under the rule."""
        self.check(path)
        with files.replacing(path) as scratch:
            yield scratch
        self._marks.mkdir(parents=True, exist_ok=True)
        self._mark(path).write_bytes(self._checksum(path))

    def write(self, path: Path, content: str | bytes) -> None:
        with self.replacing(path) as scratch:
            scratch.write_bytes(files.as_bytes(content))


class FolderFiles(Outputs):
    """Files of an output folder. A listing inside it names them, so the knowledge travels with the folder."""

    def __init__(self, root: Path, listing: str, force: bool, known: Callable[[Path], bool] = lambda _: False) -> None:
        """`known` recognises files that say themselves that teabench wrote them."""
        super().__init__(force)
        self.root, self.listing, self._known = root, root / listing, known
        self._read: tuple[object, set[str]] = None, set()

    def _name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def _names(self) -> set[str]:
        """The listing is read again only if it has been replaced."""
        if not self.listing.is_file():
            return set()
        stat = self.listing.stat()
        if (stamp := (stat.st_ino, stat.st_mtime_ns, stat.st_size)) != self._read[0]:
            self._read = stamp, set(self.listing.read_text(encoding="utf-8").splitlines())
        return self._read[1]

    def _list(self, added: Iterable[Path] = (), removed: Iterable[Path] = ()) -> None:
        before = self._names()
        if (names := (before - set(map(self._name, removed))) | set(map(self._name, added))) != before:
            files.write(self.listing, "".join(f"{name}\n" for name in sorted(names)))
            self._read = None, set()

    def wrote(self, path: Path) -> bool:
        return self._name(path) in self._names() or self._known(path)

    def under(self, folder: Path, pattern: str = "**/*") -> list[Path]:
        """Teabench's files among those that match."""
        return [path for path in sorted(folder.glob(pattern)) if path.is_file() and self.wrote(path)]

    def adopt(self, paths: Iterable[Path]) -> None:
        """List files that teabench is known to have written."""
        self._list(added=paths)

    def claim(self, *paths: Path) -> None:
        """Reserve paths for files that are about to be written, perhaps by another process."""
        self.check(*paths)
        self.adopt(paths)

    def write(self, path: Path, content: str | bytes) -> None:
        """A file that has this content already is left as it is."""
        self.claim(path)
        if not path.is_file() or path.read_bytes() != files.as_bytes(content):
            files.write(path, content)

    def remove(self, *paths: Path) -> None:
        """Remove those of these files that are teabench's, and the folders that this leaves empty."""
        ours = [path for path in paths if self.wrote(path)]
        for path in ours:
            path.unlink(missing_ok=True)
            self.prune(path.parent)
        self._list(removed=ours)

    def move(self, sources: Sequence[Path], targets: Sequence[Path]) -> None:
        """Move teabench's own files, in this order."""
        self.claim(*targets)
        for source, target in zip(sources, targets, strict=True):
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
        self.remove(*sources)

    def prune(self, folder: Path) -> None:
        with suppress(OSError):  # not empty
            while folder != self.root:
                folder.rmdir()
                folder = folder.parent


def require_suffix(path: Path, suffixes: Sequence[str], content: str, option: str) -> None:
    """Raise unless the name of an output says what it will hold. `content` is a clause that says so."""
    if not path.is_dir() and path.suffix.lower() not in suffixes:
        raise TeabenchError(f"{content}. Use {option} {path.with_suffix(suffixes[0])}.")


def refuse_inside(target: Path, dataset: Path, option: str) -> None:
    """Not even `--force` lets an output land on the photos that are being read."""
    if target.resolve().is_relative_to(dataset.resolve()):
        raise TeabenchError(
            f"{target} is inside the dataset, and teabench never writes there. Choose another {option}."
        )
