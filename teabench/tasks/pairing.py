"""Pairing the file names in predictions with those of the truth."""

from collections.abc import Iterable
from pathlib import Path

from teabench.console import warn
from teabench.data.names import Names, parts
from teabench.errors import TeabenchError


def pair(predicted: Iterable[str], true: Iterable[str], source: Path) -> dict[str, str]:
    """For each true file that has one, the name under which it was predicted."""
    ours, theirs = dict.fromkeys(true), dict.fromkeys(predicted)
    pairs = {file: file for file in ours if file in theirs}
    names = Names(name for name in theirs if name not in pairs)
    # A name may have more or fewer leading folders in one file, but never different ones.
    for file in ours:
        if file not in pairs and (name := names.find(file, source.name)):
            folders = zip(*(reversed(parts(path.casefold())[:-1]) for path in (file, name)), strict=False)
            if all(a == b for a, b in folders):
                pairs[file] = name
    if len(set(pairs.values())) < len(pairs):
        raise TeabenchError(f"{source}: one name fits several images of the truth. Write the folders too.")
    if theirs and not pairs:
        raise TeabenchError(
            f"{source} and the truth share no file: '{next(iter(theirs))}' against '{next(iter(ours))}'."
        )
    if extra := len(theirs) - len(pairs):
        warn(f"Ignored the predictions for {extra} images that are not in the truth.")
    return pairs
