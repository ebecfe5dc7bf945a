"""Matching the names that people write in label files to the files that exist."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from teabench.errors import TeabenchError, some

_SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "validate"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def tidy(text: str) -> str:
    """Without surrounding space, and with accents composed, as macOS does not in file names."""
    return unicodedata.normalize("NFC", text).strip()


def parts(path: str) -> list[str]:
    return [part for part in tidy(path).replace("\\", "/").split("/") if part not in ("", ".", "..")]


def stem(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name


def suffix(path: str) -> str:
    _, dot, extension = path.rpartition("/")[2].rpartition(".")
    return "." + extension.lower() if dot else ""


def split_named(name: str) -> str | None:
    """'train', 'val' or 'test' for any usual spelling of one, such as `Valid` or `train2017`."""
    return _SPLIT_NAMES.get(re.sub(r"(19|20)\d\d$", "", name.strip().lower()))


def split_of_folder(path: str) -> str | None:
    return next(filter(None, map(split_named, path.split("/")[:-1])), None)


def split_of_label_file(path: str) -> str | None:
    """The split in a name such as `instances_val2017.json` or `test/labels.csv`."""
    named = set(filter(None, map(split_named, re.split(r"[\W_]+", stem(path)))))
    return named.pop() if len(named) == 1 else split_of_folder(path)


class Names:
    """Finds a file by a path that may be partial, from another machine, or without its extension."""

    def __init__(self, files: Iterable[str]) -> None:
        self._files = set(files)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for file in sorted(self._files):
            name = "".join(parts(file)[-1:]).casefold()
            for key in {name, stem(name)}:
                self._by_name[key].append(file)

    def find(self, written: str, source: str, split: str | None = None) -> str | None:
        """The file meant by `written` in the label file `source`, which belongs to `split`."""
        wanted = parts(written)
        if not wanted:
            return None
        beside = "/".join([*source.split("/")[:-1], *wanted])
        for exact in (beside, written, "/".join(wanted)):
            if exact in self._files:
                return exact

        def closeness(file: str) -> tuple[int, int, bool] | None:
            theirs, ours = parts(file.casefold())[:-1], [part.casefold() for part in wanted[:-1]]
            shared = 0
            while shared < min(len(theirs), len(ours)) and theirs[-1 - shared] == ours[-1 - shared]:
                shared += 1
            # `a/1.jpg` is not `b/1.jpg` when the folder `a` exists too: that photo is just missing.
            if not shared and theirs and ours and ours[-1] in self._folders:
                return None
            near = len(set(theirs) & set(source.casefold().split("/")[:-1]))
            return shared, near, split is not None and split_of_folder(file) == split

        ranked = {f: c for f in self._by_name.get(wanted[-1].casefold(), ()) if (c := closeness(f))}
        best = [file for file, rank in ranked.items() if rank == max(ranked.values())]
        if len(best) > 1:
            raise TeabenchError(f"{source}: '{written}' could be any of {some(best)}. Write its folder too.")
        return best[0] if best else None

    @cached_property
    def _folders(self) -> set[str]:
        return {folder for file in self._files for folder in parts(file.casefold())[-2:-1]}
