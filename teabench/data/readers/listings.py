"""What the formats with one label file for many photos have in common."""

import re
from collections.abc import Iterable
from dataclasses import replace

from teabench.data.names import stem
from teabench.data.notes import Notes
from teabench.data.records import Entry
from teabench.data.split_lists import splits_by_photo
from teabench.errors import TeabenchError

_ANSWER_FORM = re.compile(r"(?i)submi(ssion|t)|(sample|example)[\W_]?(answer|solution|result|output)|提交")


def is_answer_form(source: str) -> bool:
    """Whether a file is named like the form in which a competition takes its answers."""
    return bool(_ANSWER_FORM.search(stem(source)))


def merged(listed: Iterable[tuple[str, Entry]], notes: Notes) -> list[Entry]:
    """One entry for each photo, from pairs of a label file and an entry. Files that list one photo must agree."""
    first: dict[str, tuple[str, Entry]] = {}
    members = []
    for source, entry in listed:
        notes.use(source)
        other, earlier = first.setdefault(entry.file, (source, entry))
        if earlier is not entry and sorted(earlier.boxes or ()) != sorted(entry.boxes or ()):
            raise TeabenchError(f"{entry.file} is listed in {other} and again, differently, in {source}.")
        if entry.split:
            members.append((entry.split, entry.file))
    splits = splits_by_photo(members, notes)
    return [replace(entry, split=splits.get(file)) for file, (_, entry) in first.items()]
