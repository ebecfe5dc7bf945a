"""Matching the names that people write in label files to the files that exist."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache

from teabench.errors import TeabenchError, some

_FILLER = r"(?:sets?|data|images?|imgs?|photos?|lists?|files?|splits?|labels?|annotations?|集|数据|图片|(?:19|20)\d\d)*"
_SPLIT = re.compile(
    rf"\d?\d?{_FILLER}(?:(?P<train>train(?:ing)?|训练)|(?P<val>val(?:id(?:ation|ate)?)?|eval(?:uation)?|验证)"
    rf"|(?P<test>test(?:ing)?|测试)){_FILLER}"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_A-Za-z]+")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")


def tidy(text: str) -> str:
    """Without surrounding space, and with accents composed, as macOS does not in file names."""
    return unicodedata.normalize("NFC", text).strip()


def class_name(text: str) -> str:
    """One spelling for names that look the same: any run of spaces is one, and invisible marks are gone."""
    return " ".join(tidy(_INVISIBLE.sub("", text)).split())


def words(name: str) -> list[str]:
    """The words and numbers of a name in lower case: `SegmentationClass_2` has three."""
    return [word.lower() for word in _WORD.findall(name)]


def parent(path: str) -> str:
    return path.rpartition("/")[0]


def parts(path: str) -> list[str]:
    return [part for part in tidy(path).replace("\\", "/").split("/") if part not in ("", ".", "..")]


def stem(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name


def suffix(path: str) -> str:
    _, dot, extension = path.rpartition("/")[2].rpartition(".")
    return "." + extension.lower() if dot else ""


@lru_cache(maxsize=4096)
def split_named(name: str) -> str | None:
    """'train', 'val' or 'test' for any usual spelling of one, such as `Valid`, `test_set` or `train2017`."""
    match = _SPLIT.fullmatch("".join(words(name)))
    return match.lastgroup if match else None


def splits_among(names: Iterable[str]) -> dict[str, str]:
    """The split of each name that stands for one.

    `tea_train` does if `tea_val` or `tea_test` is there too, and `test1` or `testA` does beside a plain `train`.
    """
    found: dict[str, str] = {}
    families: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for name in names:
        named = [split for word in words(name) if (split := split_named(word))]
        if split := split_named(name):
            found[name] = split
        elif len(named) == 1:
            families[tuple(word for word in words(name) if not split_named(word))][name] = named[0]
    trains = "train" in found.values()
    for rest, family in families.items():
        if len(set(family.values())) > 1 or (trains and len("".join(rest)) == 1):
            found |= family
    return found


def split_of_folder(path: str) -> str | None:
    """The split that the innermost such folder of a path names."""
    return next(filter(None, map(split_named, reversed(path.split("/")[:-1]))), None)


def split_of_label_file(path: str) -> str | None:
    """The split in a name such as `instances_val2017.json` or `test/labels.csv`."""
    named = set(filter(None, map(split_named, words(stem(path)))))
    return named.pop() if len(named) == 1 else split_named(stem(path)) or split_of_folder(path)


class Names:
    """Finds a file by a path that may be partial, from another machine, or without its extension."""

    def __init__(self, files: Iterable[str]) -> None:
        self._files = set(files)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for file in sorted(self._files):
            name = "".join(parts(file)[-1:]).casefold()
            for key in {name, stem(name)}:
                self._by_name[key].append(file)

    def knows(self, written: str) -> bool:
        """Whether any file has this name, in whichever folder."""
        return "".join(parts(written)[-1:]).casefold() in self._by_name

    def find(self, written: str, source: str, split: str | None = None) -> str | None:
        """The file meant by `written` in the label file `source`, which belongs to `split`."""
        wanted = parts(written)
        if not wanted:
            return None
        beside = "/".join([*source.split("/")[:-1], *wanted])
        for exact in (beside, written, "/".join(wanted)):
            if exact in self._files:
                return exact

        def closeness(file: str) -> tuple[int, int, bool, bool] | None:
            theirs, ours = parts(file.casefold())[:-1], [part.casefold() for part in wanted[:-1]]
            shared = 0
            while shared < min(len(theirs), len(ours)) and theirs[-1 - shared] == ours[-1 - shared]:
                shared += 1
            # `a/1.jpg` is not `b/1.jpg` when the folder `a` exists too: that photo is just missing.
            if not shared and theirs and ours and ours[-1] in self._folders:
                return None
            near = len(set(theirs) & set(source.casefold().split("/")[:-1]))
            usual = theirs[-1:] in (["images"], ["jpegimages"])
            return shared, near, split is not None and split_of_folder(file) == split, usual

        ranked = {f: c for f in self._by_name.get(wanted[-1].casefold(), ()) if (c := closeness(f))}
        best = [file for file, rank in ranked.items() if rank == max(ranked.values())]
        if len(best) > 1:
            raise TeabenchError(f"{source}: '{written}' could be any of {some(best)}. Write its folder too.")
        return best[0] if best else None

    @cached_property
    def _folders(self) -> set[str]:
        return {folder for file in self._files for folder in parts(file.casefold())[-2:-1]}
