"""Dealing groups into one split or into folds, and users' own splits."""

import random
from collections import Counter, defaultdict
from dataclasses import replace

import pytest

import teabench
from helpers import class_folder, load, parts_of, splits_of, write
from teabench import TeabenchError
from teabench.data.notes import Note
from teabench.data.records import Box, Record
from teabench.data.split import make_splits, one_split
from teabench.suites import bud, cultivar

PROTOCOL = cultivar.SUITE.protocol


def with_(protocol=PROTOCOL, **changes):
    return protocol.model_copy(update=changes)


def random_records(seed):
    rng = random.Random(seed)
    return [
        Record(f"{label}{group}-{n}", f"{label}{group}-{n}", 9, 9, label, group=f"{label}{group}")
        for label in "abcd"[: rng.randint(2, 4)]
        for group in range(rng.randint(3, 40))
        for n in range(rng.choice([1, 1, 2, 5]))
    ]


def singles(count, labels="ab", **fields):
    names = [(label, f"{fields.get('split')}{label}{n}") for label in labels for n in range(count)]
    return [Record(name, name, 9, 9, label, group=name, **fields) for label, name in names]


def assignments(splits):
    return [{record.file: part for record, part in zip(s.records, s.parts, strict=True)} for s in splits.each]


def test_one_split_is_stratified_6_2_2(photos):
    counts = Counter((file.split("/")[0], part) for file, part in parts_of(load(photos)).items())
    assert counts == {(c, s): n for c in ("red", "green", "blue") for s, n in (("train", 9), ("val", 3), ("test", 3))}


@pytest.mark.parametrize("seed", range(30))
def test_folds_keep_groups_whole_test_every_image_once_and_ignore_order(seed):
    records, count = random_records(seed), 2 + seed % 5
    splits = make_splits(records, with_(folds=count))
    assert sorted(number for split in splits.each for number in split.numbers("test")) == list(range(len(records)))
    for split in splits.each:
        parts = defaultdict(set)
        for record, part in zip(records, split.parts, strict=True):
            parts[record.group].add(part)
        assert {len(found) for found in parts.values()} == {1}
        assert split.classes("train") == {record.label for record in records}
        tested = Counter(record.label for record in split.part("test"))
        assert all(abs(tested[label] - n / count) <= 5 for label, n in Counter(r.label for r in records).items())
    shuffled = random.Random(seed).sample(records, len(records))
    assert assignments(make_splits(shuffled, with_(folds=count))) == assignments(splits)


@pytest.mark.parametrize(("suite", "sizes"), [(cultivar, (120, 40, 40)), (bud, (140, 20, 40))])
def test_five_folds_are_the_papers_split_in_rotation(suite, sizes):
    records, protocol = singles(100), suite.SUITE.protocol
    splits = make_splits(records, protocol)
    assert [tuple(map(split.parts.count, ("train", "val", "test"))) for split in splits.each] == [sizes] * 5
    assert splits.each[0].parts == one_split(records, protocol).each[0].parts


OWN = [*singles(9, split="train"), *singles(3, split="val"), *singles(3, split="test")]


@pytest.mark.parametrize(
    ("records", "settings", "runs"),
    [
        (singles(10), {}, [(n, n) for n in range(5)]),
        (singles(10), {"seeds": 2}, [(0, None), (1, None)]),
        (singles(10), {"folds": 2, "seeds": 2}, [(0, 0), (1, 1), (2, 0), (3, 1)]),
        (singles(10), {"split": (8, 1, 1)}, [(0, None), (1, None), (2, None)]),
        (OWN, {}, [(0, None), (1, None), (2, None)]),
        (OWN, {"folds": 3}, [(0, 0), (1, 1), (2, 2)]),
        ([replace(r, label=None, boxes=(Box(0, 0, 1, 1, "bud"),)) for r in singles(2)], {}, [(n, n) for n in range(4)]),
    ],
)
def test_the_runs_that_each_setting_gives(records, settings, runs):
    assert [(seed, split.fold) for seed, split in make_splits(records, with_(**settings)).runs()] == runs


def test_the_split_follows_content_and_its_own_seed_only(tmp_path, photos):
    for number, path in enumerate(sorted(photos.rglob("*.png"), reverse=True)):
        write(tmp_path / "moved" / path.parent.name / f"renamed {number}.png", "").write_bytes(path.read_bytes())
    usual = splits_of(load(photos)).fingerprint
    assert splits_of(load(tmp_path / "moved", size=64)).fingerprint == usual
    spec = write(tmp_path / "s.yaml", "name: s\nsuite: cultivar\npath: moved\nprotocol: {split_seed: 1}")
    assert load(spec).fingerprint == load(photos).fingerprint
    assert splits_of(load(spec)).fingerprint != usual


def test_too_few_groups_are_named():
    with pytest.raises(TeabenchError, match=r"too small to split.*'r' has 2"):
        make_splits([*singles(9), *singles(2, "r")], PROTOCOL)
    with pytest.raises(TeabenchError, match="Use fewer --folds"):
        make_splits(singles(3), with_(folds=7))


@pytest.mark.parametrize("folds", [None, 5])
def test_a_set_of_copies_is_trained_on_whole_and_scored_once_by_its_own_picture(folds):
    originals = singles(10)
    records = [
        replace(r, file=f"{r.file}-{n}", digest=r.digest + n, picture=r.digest) for r in originals for n in ("x", "")
    ]
    splits = make_splits(records, with_(folds=folds, seeds=1))
    for split in splits.each:
        assert len(split.part("train")) == 2 * 12
        assert [record.digest == record.picture for record in split.part("val") + split.part("test")] == [True] * 8
    assert len(splits.notes[Note.SCORED_ONCE]) == 4 * len(splits.each)


def leaking(count):
    return [
        *OWN,
        *(replace(record, file=f"leak{n}", digest=f"leak{n}", split="test") for n, record in enumerate(OWN[:count])),
    ]


def test_an_own_split_loses_its_leaks_and_is_refused_when_most_of_its_test_set_leaks():
    splits = make_splits(leaking(6), PROTOCOL)
    assert assignments(splits) == [{r.file: "excluded" if "leak" in r.file else r.split for r in leaking(6)}]
    assert len(splits.notes[Note.LEAKED]) == 6
    with pytest.raises(TeabenchError, match=r"7 of the 13 images.*--folds 5"):
        make_splits(leaking(7), PROTOCOL)
    assert len(make_splits(leaking(7), with_(folds=5)).each) == 5


@pytest.mark.parametrize("held_out", ["valid", "test"])
def test_with_two_parts_the_second_is_the_test_set(tmp_path, held_out):
    class_folder(tmp_path / "train", per_class=8)
    class_folder(tmp_path / held_out)
    counts = Counter((file.split("/")[0], part) for file, part in parts_of(load(tmp_path)).items())
    assert counts == {("train", "train"): 18, ("train", "val"): 6, (held_out, "test"): 15}


def test_the_listing_gives_folds_when_asked_and_the_reading_when_nothing_can_be_split(photos, tmp_path, capsys):
    plain, folded = teabench.list_data(photos, "cultivar"), teabench.list_data(photos, "cultivar", folds=5)
    assert Counter(line.pop("fold") for line in folded) == dict.fromkeys(range(5), 9)
    assert folded == plain
    few = teabench.list_data(class_folder(tmp_path, per_class=1), "cultivar")
    assert [(line["label"], line["split"]) for line in few] == [("blue", None), ("green", None), ("red", None)]
    assert "too small to split" in capsys.readouterr().err
