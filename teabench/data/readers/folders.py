"""One folder for each class, under any folders for splits and versions, and above any for plants or views."""

import re
from collections import Counter, defaultdict

from teabench.data.folder import Folder
from teabench.data.names import words
from teabench.data.notes import Notes
from teabench.data.records import Entry

_HOLDS = (
    "images?|imgs?|photos?|pictures?|pics|jpe?g|png|data|datasets?|part|unlabell?ed|unsorted|图片|图像|数据集?|未标注"
)
_VERSION = (
    r"originals?|orig|aug|augment\w*|resized|cropped|(pre)?processed|segmented|gr[ae]yscale|balanced|"
    r"\w*(原始|原图|增强|扩增)\w*"
)
_DIVIDES = "raw|all|set|fold|batch|session|day|rep|plant|tree|leaf|plot|sample|front|back|top|side|upper|lower"
Paths = dict[str, list[str]]
"""For each photo, the folders that it lies in, from the outermost that is still in question."""


def _made_of(name: str, *kinds: str) -> bool:
    """Whether a name has words, and only words of these kinds."""
    plain = [word for word in words(name) if not word.isdigit()]
    return bool(plain) and all(re.fullmatch("|".join(kinds), word) for word in plain)


def _below(paths: Paths) -> dict[str, set[str]]:
    """For each outermost folder, the names of the folders in it."""
    below = defaultdict(set)
    for path in paths.values():
        below[path[0]].update(path[1:2])
    return below


def _repeated(below: dict[str, set[str]]) -> set[str]:
    """The inner names that several outer folders have, and that could be classes."""
    counts = Counter(name for inner in below.values() for name in inner)
    return {name for name, count in counts.items() if count > 1 and not _made_of(name, _HOLDS, _VERSION, _DIVIDES)}


def _wrappers(below: dict[str, set[str]]) -> set[str]:
    """The outermost folders that hold classes, instead of being one."""
    holders = {name for name, inner in below.items() if inner}
    if len(below) == 1:
        return holders
    named = {name for name in holders if _made_of(name, _HOLDS, _VERSION) or len(below[name] & below.keys()) > 1}
    repeated = _repeated(below)
    alike = {name for name in holders if below[name] & repeated}
    versions = any(re.fullmatch(_VERSION, word) for name in alike for word in words(name))
    if versions or alike & named or all(_made_of(name, _HOLDS, _DIVIDES) for name in alike):
        return named | alike
    return named


def _without(paths: Paths, outermost: set[str]) -> Paths:
    inner = {file: path[1:] if path[0] in outermost else path for file, path in paths.items()}
    return {file: path for file, path in inner.items() if path}


def _from_classes(paths: Paths) -> Paths:
    while wrappers := _wrappers(_below(paths)):
        paths = _without(paths, wrappers)
    return paths


def _paths(folder: Folder) -> Paths:
    paths = {file: [p for p in file.split("/")[:-1] if p not in folder.split_folders] for file in folder.images}
    return _from_classes({file: path for file, path in paths.items() if path})


def _entries(paths: Paths, folder: Folder) -> list[Entry]:
    """Where the classes lie in split folders, a folder of loose photos beside those is not one more class."""
    splits = {(path[0], folder.split_of(file)) for file, path in paths.items()}
    trained = {name for name, split in splits if split == "train"}
    classes = {name for name, split in splits if (split or len(trained) < 2) and not _made_of(name, _HOLDS)}
    return [Entry(file, label=path[0]) for file, path in paths.items() if path[0] in classes and len(classes) > 1]


def read(folder: Folder, notes: Notes) -> list[Entry]:
    """The outermost folders that can be classes are."""
    return _entries(_paths(folder), folder)


def read_inner(folder: Folder, notes: Notes) -> list[Entry]:
    """The other reading of a layout such as `spring/assam` beside `autumn/assam`, which only the user can settle."""
    paths = _paths(folder)
    below = _below(paths)
    if not all(below.values()) or len(_repeated(below)) < 2:
        return []
    return _entries(_from_classes(_without(paths, set(below))), folder)
