"""Telling masks and previews from the photos that they were made from."""

import re
from collections import defaultdict

from PIL import Image

from teabench.data.folder import Folder
from teabench.data.names import parent, stem, suffix, words

_KINDS = (
    "masks?|segmentations?|visuali[sz](?:ations?|ed)|previews?|overlays?|predict(?:ions)?|thumbnails?"
    "|掩膜|掩码|可视化|预览"
)
_SHORT = "seg|gt|vis|viz|thumbs?"
"""As a folder's name, these could also be a class."""
_IN_FOLDER = re.compile(rf"\b(?:{_KINDS}|ground ?truth)\b|^(?:labels?|annotations?)$")
_SHORT_IN_FOLDER = re.compile(rf"\b(?:{_SHORT})\b")
_AFFIX = rf"(?:{_KINDS}|{_SHORT}|labels?|annotated|pred|predicted|boxes|bbox)"
_IN_NAME = re.compile(rf"(?i)^{_AFFIX}[-_. ]|[-_. ]{_AFFIX}$")


def _places(folder: Folder, mark: re.Pattern[str]) -> set[str]:
    places = {parent(file) for file in folder.images}
    return {place for place in places if any(mark.search(" ".join(words(name))) for name in place.split("/"))}


def _has_one_channel(folder: Folder, file: str) -> bool:
    if suffix(file) not in (".png", ".bmp", ".gif", ".tif", ".tiff"):
        return False
    try:
        with Image.open(folder.root / file, formats=("PNG", "BMP", "GIF", "TIFF")) as image:
            return len(image.getbands()) == 1
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return False  # the decoder reports it


def derived_pictures(folder: Folder) -> frozenset[str]:
    """The pictures that are marked as made from another one, which is there too.

    The mark is a folder such as `masks/`, a name such as `NAME_mask.png`, or a single channel in a
    picture that lies beside a photo of the same name.
    """
    plain, short = _places(folder, _IN_FOLDER), _places(folder, _SHORT_IN_FOLDER)
    marked = {f for f in folder.images if parent(f) in plain or (parent(f) in short and _has_one_channel(folder, f))}
    clean = defaultdict(list)
    for file in folder.images:
        if file not in marked:
            clean[parent(file), stem(file)].append(file)
    clean_stems, derived = {name for _, name in clean}, set()
    beside = {(parent(file), stem(file)) for file in folder.images}
    for file in folder.images:
        bare = _IN_NAME.sub("", stem(file))
        in_name = bare != stem(file) and (parent(file), bare) in beside
        if in_name or (file in marked and not clean_stems.isdisjoint((bare, stem(file)))):
            derived.add(file)
    for twins in clean.values():
        masks = [file for file in twins if len(twins) > 1 and _has_one_channel(folder, file)]
        if len(masks) < len(twins):
            derived.update(masks)
    return frozenset(derived)
