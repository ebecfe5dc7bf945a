"""Assigning a dataset's images to training, validation and test: once, or in folds that test every image."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from teabench.data.notes import Note, Notes
from teabench.data.records import EXCLUDED, SPLITS, Record
from teabench.errors import TeabenchError, some
from teabench.files import digest
from teabench.protocol import DEFAULT_FOLDS, DEFAULT_SEEDS, Protocol

_RARE = 10
"""A class in fewer groups than this is dealt first, while every part still has room for it."""


@dataclass(frozen=True)
class Split:
    """The images that one training learns from, is validated on and is tested on."""

    records: Sequence[Record]
    """The whole dataset's. An image's number is its place here."""
    parts: tuple[str, ...]
    """For each record: `train`, `val`, `test` or `excluded`."""
    fold: int | None = None

    def numbers(self, part: str) -> list[int]:
        return [number for number, own in enumerate(self.parts) if own == part]

    def part(self, name: str) -> tuple[Record, ...]:
        return tuple(self.records[number] for number in self.numbers(name))

    def classes(self, part: str) -> set[str]:
        return {name for record in self.part(part) for name in record.classes}


@dataclass(frozen=True)
class Splits:
    """What every model of a leaderboard is trained and tested on."""

    each: tuple[Split, ...]
    """One split, or one for each fold."""
    protocol: Protocol
    """With its numbers of folds and seeds settled."""
    own: bool
    """Whether the split came with the data."""
    notes: Notes

    def of(self, fold: int | None) -> Split:
        return self.each[fold or 0]

    def runs(self) -> list[tuple[int, Split]]:
        """The seed and the split of each of a model's runs. No two folds share a seed."""
        return list(enumerate(self.each * (self.protocol.seeds or 1)))

    @cached_property
    def fingerprint(self) -> str:
        """Covers the content and labels of each part of each split; never paths or times."""
        return digest([[record.content for record in split.part(name)] for split in self.each for name in SPLITS])


def _deal[Part: Hashable](
    records: Sequence[Record], shares: Mapping[Part, float], seed: object
) -> dict[str | None, Part]:
    """A part for each group, such that each part gets about its share of every class.

    Groups are dealt one at a time: those with a rare class first, then the largest, and otherwise in an
    order that follows from the seed and their content. Each goes to the part that is least full of the
    group's classes, where a class counts for more the rarer it is.
    """
    groups: dict[str | None, Counter[str]] = defaultdict(Counter)
    for record in records:
        groups[record.group].update(record.classes or [""])  # background images are a stratum too
    totals = Counter(name for counts in groups.values() for name in counts.elements())
    spread = Counter(name for counts in groups.values() for name in counts)

    def order(name: str | None) -> tuple[int, int, bytes]:
        rarest = min(min(spread[stratum], _RARE) for stratum in groups[name])
        return rarest, -groups[name].total(), hashlib.sha256(f"{seed} {name}".encode()).digest()

    whole = sum(shares.values())
    filled: dict[Part, Counter[str]] = {part: Counter() for part in shares}
    chosen = {}
    for name in sorted(groups, key=order):
        counts = groups[name]
        fullness = {
            part: sum(n * filled[part][c] / totals[c] ** 2 for c, n in counts.items()) * whole / share
            for part, share in shares.items()
        }
        chosen[name] = min(fullness, key=fullness.__getitem__)
        filled[chosen[name]].update(counts)
    return chosen


def _require_groups(records: Sequence[Record], least: int) -> None:
    spread = Counter(label for label, _ in {(record.label, record.group) for record in records} if label)
    if small := sorted(label for label, count in spread.items() if count < least):
        listing = some(f"'{name}' has {spread[name]}" for name in small)
        raise TeabenchError(
            f"A class is too small to split: each needs at least {least} different photos, and "
            f"{listing}. Copies and photos of one group count as one. Add photos, or remove the class."
        )


def _with_validation(records: Sequence[Record], parts: Sequence[str], protocol: Protocol, seed: object) -> list[str]:
    """The parts, with the protocol's share of the training groups set aside for validation."""
    training = [record for record, part in zip(records, parts, strict=True) if part == "train"]
    dealt = _deal(training, {"train": protocol.split[0], "val": protocol.split[1]}, seed)
    return [dealt[record.group] if part == "train" else part for record, part in zip(records, parts, strict=True)]


def _dealt(records: Sequence[Record], shares: Sequence[float], seed: int) -> list[str]:
    _require_groups(records, len(SPLITS))
    dealt = _deal(records, dict(zip(SPLITS, shares, strict=True)), seed)
    return [dealt[record.group] for record in records]


def _folds(records: Sequence[Record], protocol: Protocol, count: int) -> list[list[str]]:
    """The first fold is dealt as a single split is. The groups that it does not test make the other test sets."""
    train, val, _ = protocol.split
    first = _dealt(records, (train, val, (train + val) / (count - 1)), protocol.split_seed)
    untested = [record for record, part in zip(records, first, strict=True) if part != "test"]
    fold_of = _deal(untested, dict.fromkeys(range(1, count), 1.0), protocol.split_seed)
    folds = [first]
    for fold in range(1, count):
        parts = ["test" if fold_of.get(record.group) == fold else "train" for record in records]
        folds.append(_with_validation(records, parts, protocol, (protocol.split_seed, fold)))
    return folds


def _without_leaks(records: Sequence[Record], parts: Sequence[str], notes: Notes) -> list[str]:
    """Each group stays only in the earliest of train, val and test that holds any of it."""
    earliest: dict[str | None, str] = {}
    for name in SPLITS:
        earliest = {record.group: name for record, part in zip(records, parts, strict=True) if part == name} | earliest
    kept = []
    for record, part in zip(records, parts, strict=True):
        leaks = part in SPLITS and earliest[record.group] != part
        if leaks:
            notes.add(Note.LEAKED, record.file)
        kept.append(EXCLUDED if leaks else part)
    given, left = parts.count("test"), kept.count("test")
    if 2 * left < given:
        raise TeabenchError(
            f"{given - left:,} of the {given:,} images that your split tests on share a photo with its other parts, "
            "as copies, tiles or members of one group, and the rest are too few to stand for it. Add "
            f"--folds {DEFAULT_FOLDS}, which replaces your split and tests on every photo."
        )
    return kept


def _given(records: Sequence[Record], protocol: Protocol, notes: Notes) -> list[str]:
    """The data's own split without its leaks, and with any missing part taken from the others."""
    present = {record.split for record in records}
    parts = []
    for record in records:
        part = record.split or (EXCLUDED if "train" in present else "train")
        if part == EXCLUDED:
            notes.add(Note.UNLISTED, record.file)
        if part == "val" and "test" not in present:
            part = "test"
            notes.add(Note.VAL_AS_TEST, record.file)
        parts.append(part)
    parts = _without_leaks(records, parts, notes)
    if not {"val", "test"} <= present:
        _require_groups([record for record, part in zip(records, parts, strict=True) if part == "train"], 2)
        parts = _with_validation(records, parts, protocol, protocol.split_seed)
        for record in Split(records, tuple(parts)).part("val"):
            notes.add(Note.VAL_FROM_TRAIN, record.file)
    return parts


def scored_once(records: Sequence[Record], parts: Sequence[str], notes: Notes) -> tuple[str, ...]:
    """Of each set of copies, validation and test keep one: the set's own picture if it is there."""
    kept, seen = list(parts), set()
    scored = [number for number, part in enumerate(parts) if part in ("val", "test")]
    for number in sorted(scored, key=lambda number: records[number].picture != records[number].digest):
        record = records[number]
        if (picture := record.picture or record.digest) in seen:
            kept[number] = EXCLUDED
            if parts[number] == "test":
                notes.add(Note.SCORED_ONCE, record.file)
        seen.add(picture)
    return tuple(kept)


def _check(split: Split, own: bool, notes: Notes) -> None:
    if empty := next((name for name in SPLITS if not split.classes(name)), None):
        leaked = len(notes.get(Note.LEAKED, ()))
        cause = f" after {leaked} leaked images were left out" if leaked else ""
        if split.fold is not None:
            where, cure = f" of fold {split.fold}", "Use fewer --folds, or add labelled photos"
        else:
            where, cure = "", "Correct your split, or replace it with --folds" if own else "Add labelled photos"
        raise TeabenchError(
            f"The {empty} split{where} has no labelled image{cause}. {cure}; copies and groups count as one."
        )
    # In folds every image is tested, so a class of one group is unseen once; the leaderboard says so.
    if split.fold is None and (
        unseen := sorted((split.classes("val") | split.classes("test")) - split.classes("train"))
    ):
        raise TeabenchError(
            f"No training image shows the class {some(map(repr, unseen))}, so no model could learn it. "
            "Check its spelling, or add it to the training split."
        )


def has_own_split(records: Sequence[Record]) -> bool:
    given = {record.split for record in records}
    return len(given) > 1 and bool(given & {"val", "test"})


def _make(records: Sequence[Record], protocol: Protocol, folds: int | None) -> Splits:
    notes, own = Notes(), not folds and has_own_split(records)
    if folds:
        assignments = _folds(records, protocol, folds)
    else:
        assignments = [
            _given(records, protocol, notes) if own else _dealt(records, protocol.split, protocol.split_seed)
        ]
    each = tuple(
        Split(records, scored_once(records, parts, notes), fold if folds else None)
        for fold, parts in enumerate(assignments)
    )
    for split in each:
        _check(split, own, notes)
    seeds = protocol.seeds or (1 if folds else DEFAULT_SEEDS)
    return Splits(each, protocol.model_copy(update={"folds": folds, "seeds": seeds}), own, notes)


def one_split(records: Sequence[Record], protocol: Protocol) -> Splits:
    """The data's own split if it has one, and else one with the protocol's shares."""
    return _make(records, protocol, None)


def asked_splits(records: Sequence[Record], protocol: Protocol) -> Splits:
    """Folds only where they are stated, and else the one split. With the default five folds, that is fold 0."""
    return _make(records, protocol, protocol.folds)


def make_splits(records: Sequence[Record], protocol: Protocol) -> Splits:
    """The splits that the protocol asks for. They follow from the images' content, never from names or order.

    Stated folds replace any split that came with the data. Stated seeds without folds mean one split, and
    so do a split that came with the data and shares that do not test on a fifth. Otherwise there are five
    folds, or as many as the groups can fill. Raises `TeabenchError` if the data cannot be split.
    """
    rotates = math.isclose(sum(protocol.split), DEFAULT_FOLDS * protocol.split[2])
    if protocol.folds or protocol.seeds or has_own_split(records) or not rotates:
        return asked_splits(records, protocol)
    for folds in range(DEFAULT_FOLDS, 2, -1):
        try:
            return _make(records, protocol, folds)
        except TeabenchError:
            continue
    return one_split(records, protocol)
