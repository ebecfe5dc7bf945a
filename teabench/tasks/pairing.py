"""Pairing the file names in predictions with those of the truth."""

from collections.abc import Collection, Iterable
from pathlib import Path

from teabench.console import warn
from teabench.data.names import Names, parts, suffix
from teabench.errors import TeabenchError


def _pairs(predicted: Collection[str], true: Iterable[str], source: Path) -> dict[str, str]:
    ours, theirs = dict.fromkeys(true), set(predicted)
    pairs = {file: file for file in ours if file in theirs}
    names = Names(theirs - pairs.keys())
    # A name may lack its extension, and have more or fewer leading folders in one file, but never different ones.
    for file in ours:
        if file in pairs:
            continue
        bare = file[: len(file) - len(suffix(file))]
        if name := names.find(file, source.name) or names.find(bare, source.name):
            folders = zip(*(reversed(parts(path.casefold())[:-1]) for path in (file, name)), strict=False)
            if all(a == b for a, b in folders):
                pairs[file] = name
    return pairs


def all_among(predicted: Collection[str], true: Iterable[str], source: Path) -> bool:
    """Whether each predicted name is that of a true file."""
    return set(_pairs(predicted, true, source).values()) == set(predicted)


def pair(predicted: Collection[str], true: Collection[str], source: Path) -> dict[str, str]:
    """For each true file that has one, the name under which it was predicted."""
    pairs = _pairs(predicted, true, source)
    if len(set(pairs.values())) < len(pairs):
        raise TeabenchError(f"{source}: one name fits several images of the truth. Write the folders too.")
    if predicted and not pairs:
        raise TeabenchError(
            f"{source} and the truth share no file: '{next(iter(predicted))}' against '{next(iter(true))}'."
        )
    if extra := len(set(predicted)) - len(pairs):
        warn(f"Ignored the predictions for {extra} images that are not in the truth.")
    return pairs
