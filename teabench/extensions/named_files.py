"""The data files that code names, such as a YAML config or a file of weights."""

import os
import re
from collections.abc import Collection, Iterable
from glob import escape, glob
from pathlib import Path

_FILE_NAME = re.compile(r"[^\n\0]{1,500}\.[A-Za-z]\w{0,11}")
_FOLDER_NAME = re.compile(r"[\w.][^\n\0*]{0,200}")
_DEPTH = 2


def named_files(strings: Collection[str], folders: Iterable[Path]) -> set[Path]:
    """The files that the strings name, in the folders or in those below them that the strings name too.

    A `*` in a string stands for any text.
    """
    places = set(folders)
    below = [text for text in strings if _FOLDER_NAME.fullmatch(text) and text.strip("./")]
    for _ in range(_DEPTH):
        places |= {place / text for place in places for text in below if os.path.isdir(place / text)}
    found = set()
    for text in filter(_FILE_NAME.fullmatch, strings):
        pattern = "*".join(map(escape, os.path.expanduser(text).split("*")))
        for place in places:
            found |= {Path(os.path.abspath(place / match)) for match in glob(pattern, root_dir=place)}
    return {path for path in found if path.is_file()}
