"""Splits, duplicates and leaks."""

import itertools
import random
import shutil
from collections import Counter, defaultdict

import pytest
from PIL import Image

from helpers import by_file, class_folder, load, picture, save, write
from teabench import TeabenchError
from teabench.data.notes import Note, Notes
from teabench.data.records import Record
from teabench.data.split import split
from teabench.suites.cultivar import SUITE


def splits_by(records, key):
    found = defaultdict(set)
    for record in records:
        found[key(record)].add(record.split)
    return found


def test_the_split_is_stratified_6_2_2(photos):
    counts = Counter((record.label, record.split) for record in load(photos).records)
    assert counts == {(c, s): n for c in ("red", "green", "blue") for s, n in (("train", 9), ("val", 3), ("test", 3))}


@pytest.mark.parametrize("seed", range(30))
def test_random_groups_stay_whole_and_every_class_reaches_every_split(seed):
    rng = random.Random(seed)
    records = [
        Record(f"{label}{group}-{n}", f"{label}{group}-{n}", 9, 9, label, group=f"{label}{group}")
        for label in "abcd"[: rng.randint(2, 4)]
        for group in range(rng.randint(3, 40))
        for n in range(rng.choice([1, 1, 2, 5]))
    ]
    dealt, _ = split(records, SUITE.protocol, Notes())
    assert {len(found) for found in splits_by(dealt, lambda r: r.group).values()} == {1}
    for label, total in Counter(record.label for record in records).items():
        counts = Counter(record.split for record in dealt if record.label == label)
        assert len(counts) == 3
        assert abs(counts["test"] - total / 5) <= 5
    assert sorted(split(rng.sample(records, len(records)), SUITE.protocol, Notes())[0], key=str) == sorted(
        dealt, key=str
    )


def test_the_split_follows_content_and_its_own_seed_only(tmp_path, photos):
    for number, path in enumerate(sorted(photos.rglob("*.png"), reverse=True)):
        (tmp_path / "moved" / path.parent.name).mkdir(exist_ok=True, parents=True)
        shutil.copy(path, tmp_path / "moved" / path.parent.name / f"renamed {number}.png")
    assert load(tmp_path / "moved", size=64).fingerprint == load(photos).fingerprint
    spec = write(tmp_path / "s.yaml", "name: s\nsuite: cultivar\npath: moved\nprotocol: {split_seed: 1}")
    assert load(spec).fingerprint != load(photos).fingerprint


def test_a_class_too_small_to_split_is_named(tmp_path):
    class_folder(tmp_path)
    class_folder(tmp_path, ("rare",), per_class=2)
    shutil.copy(tmp_path / "rare/0.png", tmp_path / "rare/copy.png")
    with pytest.raises(TeabenchError, match=r"too small to split.*'rare' has 2"):
        load(tmp_path)


def test_copies_of_every_kind_stay_together(tmp_path):
    for number in range(12):
        folder, image = tmp_path / "ab"[number % 2], picture(number, (400, 300))
        shutil.copy(save(folder / f"{number}.png", image), folder / f"{number}-same.png")
        save(folder / f"{number}-small.jpg", image.resize((160, 120)), quality=60)
        save(folder / f"{number}-turned.jpg", image.transpose(Image.Transpose.TRANSVERSE))
    dataset = load(tmp_path)
    assert Counter(Counter(record.group for record in dataset.records).values()) == {4: 12}
    assert {len(found) for found in splits_by(dataset.records, lambda r: r.group).values()} == {1}
    assert (len(dataset.copies.identical), len(dataset.copies.near), dataset.copies.conflicting) == (12, 12, [])


@pytest.mark.parametrize("how", ["roboflow", "pattern", "column"])
def test_named_groups_stay_together(tmp_path, how):
    names = {
        f"{'ab'[g % 2]}/tree{g}_jpg.{'rf' if how == 'roboflow' else 'x'}.{n}f3a.jpg": g
        for g in range(10)
        for n in range(4)
    }
    for name in names:
        save(tmp_path / name)
    if how == "column":
        write(tmp_path / "groups.csv", "file,group\n" + "".join(f"{name},{g}\n" for name, g in names.items()))
    dataset = load(tmp_path, group_pattern=r"tree(\d+)" if how == "pattern" else None)
    assert [len(found) for found in splits_by(dataset.records, lambda r: names[r.file]).values()] == [1] * 10
    assert len({record.group for record in dataset.records}) == 10


@pytest.mark.parametrize(("scenes", "groups"), [(10, 20), (1, 8)])
def test_tiles_are_grouped_by_name_but_plain_numbering_is_not(tmp_path, scenes, groups):
    for label, scene, tile in itertools.product("ab", range(scenes), range(4)):
        save(tmp_path / label / f"DSC_13{scene}_{tile}.jpg")
    assert len({record.group for record in load(tmp_path).records}) == groups


def test_a_group_pattern_that_matches_nothing_is_refused(photos):
    with pytest.raises(TeabenchError, match="matches no file name"):
        load(photos, group_pattern="tree")


def test_an_own_split_is_kept_without_its_leaks(tmp_path):
    for part in ("train", "val", "test"):
        class_folder(tmp_path / part)
    shutil.copy(tmp_path / "train/red/0.png", tmp_path / "val/red/leak.png")
    shutil.copy(tmp_path / "val/red/1.png", tmp_path / "test/red/leak.png")
    save(tmp_path / "test/blue/leak.jpg", Image.open(tmp_path / "train/red/2.png").resize((128, 96)), quality=95)
    dataset = load(tmp_path)
    for file, record in by_file(dataset).items():
        assert record.split == ("excluded" if "leak" in file else file.split("/")[0])
    assert len(dataset.notes[Note.LEAKED]) == 3
    assert dataset.copies.conflicting == [["test/blue/leak.jpg", "train/red/2.png"]]


@pytest.mark.parametrize("held_out", ["valid", "test"])
def test_with_two_parts_the_second_is_the_test_set(tmp_path, held_out):
    class_folder(tmp_path / "train", per_class=8)
    class_folder(tmp_path / held_out)
    counts = Counter((record.file.split("/")[0], record.split) for record in load(tmp_path).records)
    assert counts == {("train", "train"): 18, ("train", "val"): 6, (held_out, "test"): 15}


def test_tea_sickness_has_three_identical_pairs_and_one_with_two_labels(real):
    copies = load(real / "tea-sickness-100px").copies
    assert [len(files) for files in copies.identical] == [2, 2, 2]
    (pair,) = copies.conflicting
    assert pair in copies.identical
    assert len({file.split("/")[0] for file in pair}) == 2


def test_pear640_is_audited_and_split_by_photo(real):
    dataset = load(real / "pear640", "bud", dataset="pear640")
    assert (len(dataset.notes[Note.ZERO_AREA]), len(dataset.notes[Note.NO_LABEL_FILE])) == (51, 14)
    assert sum(len(record.boxes) for record in dataset.records) == 8340 - 51
    assert [len(found) for found in splits_by(dataset.records, lambda r: r.file.rpartition("_")[0]).values()] == [
        1
    ] * 59
    assert dataset.fingerprint == dataset.spec.fingerprint
    assert [r.split for r in load(real / "pear640", "bud").records] == [r.split for r in dataset.records]


def test_grapevine_leaves_are_not_merged_but_their_copies_are_caught(real, tmp_path):
    dataset = load(real / "grapevine-leaves", dataset="grapevine-leaves")
    assert len({record.group for record in dataset.records}) == 500
    assert dataset.fingerprint == dataset.spec.fingerprint
    shutil.copytree(real / "grapevine-leaves", tmp_path / "a", copy_function=shutil.copyfile)
    expected = []
    for number, (side, quality) in enumerate([(400, 90), (256, 75), (128, 60), (700, 40), (100, 85)], 1):
        leaf = Image.open(tmp_path / f"a/Ak/Ak ({number}).png").convert("RGB")
        (tmp_path / "a/Ak").chmod(0o755)
        save(tmp_path / f"a/Ak/copy{number}.jpg", leaf.resize((side, side)), quality=quality)
        expected.append([f"Ak/Ak ({number}).png", f"Ak/copy{number}.jpg"])
    assert load(tmp_path / "a").copies.near == expected
