"""Groups: what names join, what the real sets give, and the picture of it."""

import random
import shutil
from collections import Counter, defaultdict
from itertools import product

import numpy as np
import pytest
from PIL import Image

import teabench
from helpers import class_folder, load, parts_of, picture, save, write
from teabench import TeabenchError
from teabench.data.notes import Note
from teabench.data.records import Record
from teabench.data.tiles import tile_sets
from teabench.report.groups_sheet import groups_sheet

PHOTOS = [f"DSC_{number}" for number in range(1350, 1353)]
CORNERS = [f"_{x}_{y}_{x + 1280}_{y + 1280}" for x in (0, 1000, 2000) for y in (0, 1184)]
TAILS = {
    "from 0": [f"_{n}" for n in range(6)],
    "from 1": [f"-{n:02}" for n in range(1, 13)],
    "many": [f"_{n}" for n in range(70)],
    "row and column": [f"_{row}_{column}" for row in range(3) for column in range(3)],
    "words": [f"_r{row}_c{column}" for row in range(2) for column in range(3)],
    "augmented": ["", *(f"_aug_{n}" for n in range(4))],
    "origins": [f"_{x}_{y}" for x in (0, 640, 1280) for y in (0, 640)],
    "corners": CORNERS,
}


def sets_by_name(files):
    """Files in a folder have that class."""
    records = [Record(f"{file}.jpg", file, 9, 9, file.rpartition("/")[0] or None) for file in files]
    return {frozenset(files[position] for position in members) for members in tile_sets(records)}


def members_by(key, values):
    found = defaultdict(set)
    for value in values:
        found[key(value)].add(value)
    return set(map(frozenset, found.values()))


def groups_of(dataset):
    group = {record.file: record.group for record in dataset.records}
    return members_by(group.get, group)


@pytest.mark.parametrize("tails", TAILS)
@pytest.mark.parametrize("suffix", ["", "_jpg.rf.5d41402abc4b2a76"])
@pytest.mark.parametrize(
    "photos",
    [
        PHOTOS,
        [f"img_{number}" for number in range(12)],
        ["IMG_20231226_123655", "IMG_20231226_123659", "IMG_20231227_080000"],
        [f"{camera}_2024_07_{day:02}-16_09_36" for camera in ("153", "NODE1") for day in (3, 8)],
        [random.Random(seed).randbytes(8).hex() for seed in range(12)],
        [*PHOTOS, "P1010042b"],
    ],
    ids=lambda photos: photos[-1],
)
def test_tiles_stay_together_however_they_are_numbered(photos, tails, suffix):
    photo_of = {f"{photo}{tail}{suffix}": photo for photo in photos for tail in TAILS[tails]}
    assert sets_by_name(list(photo_of)) == members_by(photo_of.get, photo_of)


@pytest.mark.parametrize("seed", range(20))
def test_tiles_stay_together_when_some_are_missing_and_a_class_is_rare(seed):
    rng = random.Random(seed)
    tails = rng.choice(list(TAILS.values()))
    photo_of = {
        f"{'rare' if number == 0 else rng.choice('ab')}/DSC_{1350 + number}{tail}": number
        for number in range(rng.randint(6, 30))
        for tail in rng.sample(tails, rng.randint(len(tails) // 2 + 1, len(tails)))
    }
    assert sets_by_name(rng.sample(list(photo_of), len(photo_of))) == members_by(photo_of.get, photo_of)


@pytest.mark.parametrize(
    "files",
    [
        [f"{name}_{n}" for name in ("Longjing43", "Zhongcha108") for n in range(1, 121)],
        [f"{name}_{n}" for name in ("Longjing43", "Longjing1") for n in range(1, 121)],
        [f"{name}_{n}" for name in ("Longjing43", "Zhongcha108") for n in range(20)],
        [f"class{c}/T{c}_{n}" for c in range(12) for n in range(20)],
        [f"{name}/{name} ({n})" for name in ("Ak", "Nazli") for n in range(1, 30)],
        [f"{name}_{n}" for name in ("healthy", "rust") for n in range(9)],
        [f"DSC_{n}" for n in range(1350, 1400)],
        [f"10{folder}_{n:04}" for folder in range(3) for n in range(1350, 1380)],
        [f"IMG_202312{day}_12{minute}55" for day in (24, 25, 26) for minute in range(30, 40)],
        [f"cam1_2024_07_{day}-{hour}_00_00" for day in range(10, 30) for hour in range(10, 16)],
        [f"IMG-202312{day}-WA{n:04}" for day in (24, 25, 26) for n in range(20)],
    ],
    ids=lambda files: files[-1],
)
def test_numbered_photos_are_not_tiles(files):
    assert sets_by_name(files) == set()


def test_a_name_that_two_classes_reuse_is_two_photos():
    files = [f"{label}/{photo}_{tile}" for label, photo, tile in product("ab", PHOTOS, range(4))]
    assert sets_by_name(files) == members_by(lambda file: file[:-2], files)


def test_tiles_are_grouped_across_a_given_split_unless_the_user_names_groups(tmp_path):
    for label, photo, (tile, part) in product("ab", range(3), enumerate(("train", "train", "val", "test"))):
        save(tmp_path / part / label / f"DSC_{label == 'a':d}{photo}_{tile}.jpg")
    dataset = load(tmp_path)
    files = [record.file for record in dataset.records]
    assert groups_of(dataset) == members_by(lambda file: file.rpartition("/")[2][:6], files)
    assert sorted(dataset.notes[Note.TILES]) == sorted(files)
    assert len(groups_of(load(tmp_path, group_pattern="(.+)"))) == 24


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
    assert groups_of(dataset) == members_by(names.get, names)
    assert len({(names[file], part) for file, part in parts_of(dataset).items()}) == 10


def test_a_group_pattern_that_matches_nothing_is_refused(photos):
    with pytest.raises(TeabenchError, match="matches no file name"):
        load(photos, group_pattern="tree")


def test_resized_and_identical_copies_stay_together_even_without_keypoints(tmp_path):
    for number in range(12):
        folder, image = tmp_path / "ab"[number % 2], picture(number, (400, 300))
        shutil.copy(save(folder / f"{number}.png", image), folder / f"{number}-same.png")
        save(folder / f"{number}-small.jpg", image.resize((160, 120)), quality=60)
        save(folder / f"{number}-turned.jpg", image.transpose(Image.Transpose.TRANSVERSE))
    dataset = load(tmp_path)
    assert Counter(map(len, groups_of(dataset))) == {4: 12}
    assert len({record.picture for record in dataset.records}) == 12
    assert (len(dataset.copies.identical), len(dataset.copies.near), dataset.copies.conflicting) == (12, 12, [])


def test_a_copy_with_another_label_is_reported_and_shown(tmp_path):
    data = class_folder(tmp_path / "data")
    assert groups_sheet(load(data), 800) is None
    plain = Image.open(teabench.check_data(data, "cultivar", sheet=tmp_path / "plain.jpg").sheet).size
    original = Image.open(data / "red/2.png")
    save(data / "blue/copy.jpg", original.resize((128, 96)), quality=95)
    audit = teabench.check_data(data, "cultivar", sheet=tmp_path / "sheet.jpg")
    assert audit.dataset.copies.conflicting == [["blue/copy.jpg", "red/2.png"]]
    sheet = groups_sheet(audit.dataset, 800)
    for left in (2, 102):
        shown = np.asarray(sheet.crop((left, 20, left + 96, 92)), int)
        assert np.abs(shown - original.resize((96, 72)))[5:-5, 5:-5].mean() < 3
    assert Image.open(audit.sheet).height > plain[1]


def test_tea_sickness_has_three_identical_pairs_and_one_with_two_labels(real):
    dataset = load(real / "tea-sickness-100px")
    assert [len(files) for files in dataset.copies.identical] == [2, 2, 2]
    (pair,) = dataset.copies.conflicting
    assert pair in dataset.copies.identical
    assert len({file.split("/")[0] for file in pair}) == 2


def test_pear640_is_audited_and_grouped_by_photo(real):
    dataset = load(real / "pear640", "bud", dataset="pear640")
    assert (len(dataset.notes[Note.ZERO_AREA]), len(dataset.notes[Note.NO_LABEL_FILE])) == (51, 14)
    assert sum(len(record.boxes) for record in dataset.records) == 8340 - 51
    photos = members_by(lambda file: file.rpartition("_")[0], [record.file for record in dataset.records])
    assert (groups_of(dataset), len(photos)) == (photos, 59)
    digests = {record.file: record.digest for record in dataset.records}
    assert {record.group for record in dataset.records} == {min(map(digests.get, files)) for files in photos}
    assert not any(record.picture for record in dataset.records)
    assert [r.group for r in load(real / "pear640", "bud").records] == [r.group for r in dataset.records]


def test_the_grapevine_leaves_are_500_groups(real):
    records = load(real / "grapevine-leaves", dataset="grapevine-leaves").records
    assert len(records) == 500
    assert all(record.group == record.digest and not record.picture for record in records)
