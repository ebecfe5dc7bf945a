"""A test set from outside the training dataset: its classes matched by name, and its leaks left out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from teabench.data.classes import final_name, own_names
from teabench.data.dataset import Dataset, Written, assemble
from teabench.data.groups import group
from teabench.data.names import stem
from teabench.data.notes import Note, Notes
from teabench.data.records import EXCLUDED, Record
from teabench.data.split import Split, scored_once
from teabench.errors import TeabenchError, some

_TRAINING, _OUTSIDE = "training/", "outside/"


@dataclass(frozen=True)
class Outside:
    dataset: Dataset
    """With the model's names for its classes."""
    split: Split
    """Each image is tested or excluded."""
    notes: Notes
    renamed: dict[str, str]
    unknown_classes: tuple[str, ...]


def inherited_options(outside: Written, training: Written) -> dict[str, Any]:
    """Those keys of the training dataset's spec that fit the outside data too, and that its own spec leaves open."""
    options: dict[str, Any] = {}
    if training.spec.crop and outside.is_borrowed and not outside.spec.crop:
        options["crop"] = True
    pattern = None if outside.spec.group_pattern else training.spec.group_pattern
    if pattern and any(re.search(pattern, stem(record.file)) for record in outside.records):
        options["group_pattern"] = pattern
    return options


def _among(name: str, names: Sequence[str]) -> str | None:
    """The one of `names` that is meant. Letter case matters only where it tells two apart."""
    return name if name in names else next((own for own in names if own.casefold() == name.casefold()), None)


def _as_in_training(name: str, training: Written, trained_names: Sequence[str], classes: Sequence[str]) -> str:
    """What the training dataset's renaming makes of a name. Raises where the name could mean two things."""
    name, renaming = final_name(name, training.spec.classes, None), training.spec.rename
    own, learnt = _among(name, trained_names), _among(name, classes)
    renamed = final_name(own or name, None, renaming)
    if own and learnt in (None, renamed):
        return renamed
    if not own and (learnt or renamed in (name, "")):
        return name
    raise TeabenchError(
        f"The models were trained with renamed classes, and '{name}' may or may not be their '{renamed}'. "
        f"Say what this data's classes are with --classes. The models know {some(classes, 20)}."
    )


def _names(outside: Written, training: Written, classes: Sequence[str]) -> dict[str, str]:
    """The name that each class of the outside data is meant to have. It is empty for one that is dropped."""
    names = sorted(own_names(outside.records, outside.spec.classes))
    if outside.spec.rename:
        return {name: final_name(name, None, outside.spec.rename) for name in names}
    trained_names = sorted(own_names(training.records, training.spec.classes))
    return {name: _as_in_training(name, training, trained_names, classes) for name in names}


def _for_grouping(written: Written, folder: str, with_groups: bool) -> list[Record]:
    spec = written.spec
    return [
        replace(
            record,
            file=folder + record.file,
            label=record.label and final_name(record.label, spec.classes, spec.rename),
            group=record.group if with_groups else None,
        )
        for record in written.records
    ]


def _leaking_photos(outside: Written, training: Written) -> set[str]:
    """The digests of the photos that share a group with a training photo when both datasets are grouped as one."""
    # Groups that only one side has would link nothing, and would keep its tiles from being found by name.
    with_groups = all(any(record.group for record in written.records) for written in (outside, training))
    both = _for_grouping(training, _TRAINING, with_groups) + _for_grouping(outside, _OUTSIDE, with_groups)
    grouped, _ = group(both, training.found.photos | outside.found.photos, Notes())
    trained = {record.group for record in grouped if record.file.startswith(_TRAINING)}
    return {record.digest for record in grouped if record.group in trained}


def as_test_set(outside: Written, training: Written, classes: Sequence[str]) -> Outside:
    """All of the outside data as a test set for models that learnt `classes`, whatever split it has.

    Raises `TeabenchError` if nothing is left to score.
    """
    meant, name = _names(outside, training, classes), outside.spec.name
    matched = {own: _among(new, classes) or "" for own, new in meant.items()}
    unknown = sorted({new for own, new in meant.items() if new and not matched[own]})
    if matched and not any(matched.values()):
        raise TeabenchError(
            f"The classes of {name} are {some(meant, 20)}, and the models know {some(classes, 20)}. "
            f'Say which is which, as in --classes "{min(meant)}={classes[0]}".'
        )
    spec = outside.spec.model_copy(update={"rename": (outside.spec.rename or {}) | matched})
    outside = replace(outside, spec=spec)
    dataset, notes, photos = assemble(outside, for_training=False), Notes(), _leaking_photos(outside, training)
    # A group is named after one of its photos, which is all that a crop keeps of its own.
    leaking = {record.group for record in dataset.records if {record.digest, record.group} & photos}
    for record in dataset.records:
        if record.group in leaking:
            notes.add(Note.IN_TRAINING, record.file)
    parts = [EXCLUDED if record.group in leaking else "test" for record in dataset.records]
    split = Split(dataset.records, scored_once(dataset.records, parts, notes))
    if not split.classes("test"):
        raise TeabenchError(
            f"Every labelled image of {name} is a copy, a tile or a group-mate of one in {training.spec.name}, which "
            "the models were trained on. Give other photos. A group's name means the same group in both datasets."
        )
    renamed = {own: new for own, new in matched.items() if new not in (own, "")}
    return Outside(dataset, split, notes, renamed, tuple(unknown))
