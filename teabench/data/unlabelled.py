"""Deciding whether photos without a label file show nothing, or were never labelled."""

import re
from typing import Literal

from teabench.data.names import parent, stem
from teabench.data.notes import Note, Notes
from teabench.data.records import Entry
from teabench.errors import TeabenchError, some

Unlabelled = Literal["background", "skip"]
FEW = 0.2
"""Up to this share of a dataset's photos can be exceptions. More are a pattern."""
_ALWAYS_FEW = 2
_BACKGROUND_FOLDER = re.compile(r"(?i)(^|[\W_])(backgrounds?|negatives?|bg|empty|背景|负样本)($|[\W_])")
_ADDED_WORDS = re.compile(r"([-_. ]+[^\W\d_]+)+$")


def with_background(entries: list[Entry], choice: Unlabelled | None, notes: Notes) -> list[Entry]:
    """The entries to use, with a note for each photo that has no labels.

    Without a `choice`, such photos are background if their folder says so, or if they are few and lie among
    labelled ones. Raises `TeabenchError` if many do. A picture named after a labelled photo is never background.
    """
    labelled = [entry for entry in entries if entry.boxes is not None]
    places = {parent(entry.file) for entry in labelled}
    names = {(stem(entry.file), entry.split) for entry in labelled}
    kept, doubtful = [], []
    for entry in entries:
        name, among_labelled = stem(entry.file), parent(entry.file) in places
        declared = not among_labelled and _BACKGROUND_FOLDER.search(parent(entry.file))
        original = _ADDED_WORDS.sub("", name)
        if entry.boxes is not None:
            kept.append(entry)
            if not entry.boxes:
                notes.add(Note.EMPTY_LABEL_FILE, entry.file)
        elif not declared and (original, entry.split) in names and (original != name or not among_labelled):
            notes.add(Note.DERIVED, entry.file)
        elif choice == "skip":
            notes.add(Note.UNLABELLED, entry.file)
        elif choice == "background" or declared or among_labelled:
            kept.append(entry)
            notes.add(Note.NO_LABEL_FILE, entry.file)
            if choice is None and not declared:
                doubtful.append(entry.file)
        else:
            notes.add(Note.UNLABELLED_FOLDER, entry.file)
    if len(doubtful) > max(_ALWAYS_FEW, FEW * len(kept)):
        raise TeabenchError(
            f"{len(doubtful):,} of {len(kept):,} photos have no label file: {some(doubtful, 3)}. If the labelling is "
            "unfinished, add --unlabelled skip. If they show nothing to find, add --unlabelled background."
        )
    return kept
