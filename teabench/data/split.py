"""Stratified, seeded splits that keep groups whole, and users' own splits without their leaks."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from teabench.data.notes import Note, Notes
from teabench.data.records import EXCLUDED, SPLITS, Record
from teabench.errors import TeabenchError, some
from teabench.protocol import Protocol


def _deal(records: Sequence[Record], shares: Mapping[str, float], seed: int) -> list[Record]:
    """Give each group, largest first, to the split that is furthest short of its share of those classes."""
    groups: dict[str | None, Counter[str]] = defaultdict(Counter)
    for record in records:
        groups[record.group].update(record.classes or [""])  # background images are a stratum too
    totals = Counter(name for counts in groups.values() for name in counts.elements())
    spread = Counter(name for counts in groups.values() for name in counts)
    small = sorted({r.label for r in records if r.label is not None and spread[r.label] < len(shares)})
    if small:
        listing = some(f"'{name}' has {spread[name]}" for name in small)
        raise TeabenchError(
            f"A class is too small to split: each needs at least {len(shares)} different photos, and "
            f"{listing}. Copies and photos of one group count as one. Add photos, or remove the class."
        )

    def order(name: str | None) -> tuple[int, int, bytes]:
        rarest = min(min(spread[stratum], 10) for stratum in groups[name])
        return rarest, -groups[name].total(), hashlib.sha256(f"{seed} {name}".encode()).digest()

    whole = sum(shares.values())
    filled: dict[str, Counter[str]] = {split: Counter() for split in shares}
    chosen = {}
    for name in sorted(groups, key=order):
        counts = groups[name]
        fullness = {
            split: sum(n * filled[split][c] / totals[c] ** 2 for c, n in counts.items()) * whole / share
            for split, share in shares.items()
        }
        chosen[name] = min(fullness, key=fullness.__getitem__)
        filled[chosen[name]].update(counts)
    return [replace(record, split=chosen[record.group]) for record in records]


def _moved(records: Sequence[Record], old: str | None, new: str, note: Note, notes: Notes) -> list[Record]:
    for record in records:
        if record.split == old:
            notes.add(note, record.file)
    return [replace(record, split=new) if record.split == old else record for record in records]


def _without_leaks(records: Sequence[Record], notes: Notes) -> list[Record]:
    first: dict[str | None, str] = {}
    for split in SPLITS:
        first = {record.group: split for record in records if record.split == split} | first
    kept = []
    for record in records:
        leaks = record.split in SPLITS and first[record.group] != record.split
        if leaks:
            notes.add(Note.LEAKED, record.file)
        kept.append(replace(record, split=EXCLUDED) if leaks else record)
    return kept


def _complete(records: list[Record], protocol: Protocol, notes: Notes) -> list[Record]:
    """The user's own split, with whichever of its three parts is missing taken from the others."""
    given = {record.split for record in records}
    if "train" in given:
        records = _moved(records, None, EXCLUDED, Note.UNLISTED, notes)
    else:
        records = [replace(record, split=record.split or "train") for record in records]
    if "test" not in given:
        records = _moved(records, "val", "test", Note.VAL_AS_TEST, notes)
    records = _without_leaks(records, notes)
    if {"val", "test"} <= given:
        return records
    shares = dict(zip(SPLITS[:2], protocol.split, strict=False))
    dealt = iter(_deal([r for r in records if r.split == "train"], shares, protocol.split_seed))
    records = [next(dealt) if record.split == "train" else record for record in records]
    return _moved(records, "val", "val", Note.VAL_FROM_TRAIN, notes)


def split(records: list[Record], protocol: Protocol, notes: Notes) -> tuple[list[Record], bool]:
    """The records, each with its split, and whether that split is the user's own."""
    given = {record.split for record in records}
    own = len(given) > 1 and bool(given & {"val", "test"})
    if own:
        records = _complete(records, protocol, notes)
    else:
        records = _deal(records, dict(zip(SPLITS, protocol.split, strict=True)), protocol.split_seed)

    classes = {name: {c for r in records if r.split == name for c in r.classes} for name in SPLITS}
    for name in SPLITS:
        if not classes[name]:
            leaked = len(notes.get(Note.LEAKED, ()))
            cause = f" after {leaked} leaked images were left out" if leaked else ""
            cure = "Correct your split" if own else "Add labelled photos; copies and groups count as one"
            raise TeabenchError(f"The {name} split has no labelled image{cause}. {cure}.")
    if unseen := sorted((classes["val"] | classes["test"]) - classes["train"]):
        raise TeabenchError(
            f"No training image shows the class {some(map(repr, unseen))}, so no model could learn it. "
            "Check its spelling, or add it to the training split."
        )
    return records, own
