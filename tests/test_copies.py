"""Finding copies, bursts and overlapping views by content, and keeping different photos apart."""

import shutil
import subprocess
import sys
from random import Random

import numpy as np
import pytest
from PIL import Image, ImageDraw

import effects
from copies import grouped, measure
from helpers import ROOT, bud_folder, load, picture, save
from photos import field_photos, foliage
from teabench import TeabenchError
from teabench.data.copies import search
from teabench.data.copies.candidates import Votes


def canopy(seed, size=(320, 240)):
    return Image.fromarray(foliage(np.random.default_rng(seed), size))


def records_of(folder, images):
    return grouped([save(folder / f"{number}.jpg", image, quality=90) for number, image in enumerate(images)])


def numbered(values):
    """Each value's number, in order of first appearance."""
    numbers = {}
    return [numbers.setdefault(value, len(numbers)) for value in values]


def groups(records):
    return numbered(record.group for record in records)


def pictures(records):
    return numbered(record.picture or record.digest for record in records)


def test_altered_copies_are_one_picture_and_an_unaltered_one_stands_for_them(tmp_path):
    random, originals = Random(0), [canopy(seed) for seed in range(6)]
    altering = [effect for effect in effects.EFFECTS if effect is not effects.mirrored]
    sets = [[image, *(effect(image, random) for effect in altering)] for image in originals]
    records = records_of(tmp_path, [image for images in sets for image in images])
    expected = [number for number, images in enumerate(sets) for _ in images]
    assert groups(records) == pictures(records) == expected
    assert {record.picture for record in records} == {record.digest for record in records[:: len(sets[0])]}


def test_copies_find_each_other_without_their_original(tmp_path):
    images = []
    for seed, fill in enumerate(["black", "white", "grey"]):
        images += [canopy(seed).rotate(angle, Image.Resampling.BILINEAR, fillcolor=fill) for angle in (-15, 40, 200)]
    assert pictures(records_of(tmp_path, images)) == [0, 0, 0, 1, 1, 1, 2, 2, 2]


def test_stretched_copies_are_found(tmp_path):
    wide, usual = canopy(0, (480, 270)), canopy(1)
    images = [wide, wide.resize((320, 320)), usual, effects.dimmed(usual.resize((256, 256)), Random(0))]
    assert pictures(records_of(tmp_path, images)) == [0, 0, 1, 1]


def test_a_pan_is_one_group_but_its_views_are_all_scored(tmp_path):
    scene = canopy(0, (1200, 240))
    views = [scene.crop((left, 0, left + 320, 240)) for left in range(0, 880, 110)]
    records = records_of(tmp_path, [*views, canopy(1)])
    assert groups(records) == [0] * len(views) + [1]
    assert not any(record.picture for record in records)


def test_the_ends_of_a_slow_pan_are_not_one_picture(tmp_path):
    scene, lefts = canopy(0, (560, 240)), range(0, 240, 6)
    records = records_of(tmp_path, [scene.crop((left, 0, left + 320, 240)) for left in lefts])
    left_of = {record.digest: left for record, left in zip(records, lefts, strict=True)}
    assert set(groups(records)) == {0}
    assert max(abs(left_of[r.digest] - left_of[r.picture or r.digest]) for r in records) <= 0.1 * 320 + 1
    assert len(set(pictures(records))) < len(records)


def test_long_bursts_are_found_whole(tmp_path):
    files = sorted(field_photos(tmp_path, 150, burst=True).rglob("*.jpg"), key=lambda file: int(file.stem))
    assert groups(grouped(files)) == [0, 1, 2] * 50


def stamped(image, text):
    draw = ImageDraw.Draw(image := image.copy())
    draw.text((6, image.height - 22), text, "white", font_size=16, stroke_width=1, stroke_fill="black")
    return image


def test_a_time_stamp_neither_joins_photos_nor_parts_frames(tmp_path):
    different = [stamped(picture(seed, (320, 240)), "2024-07-08 16:09:36 CAMERA 1") for seed in range(8)]
    frames = [stamped(canopy(0), f"2024-07-08 16:{second}:{99 - second}") for second in (11, 28, 47)]
    assert groups(records_of(tmp_path, different + frames)) == [*range(8), 8, 8, 8]


def test_different_subjects_before_one_backdrop_stay_apart(tmp_path):
    images = [canopy(0) for _ in range(12)]
    for seed, image in enumerate(images, 1):
        image.paste(canopy(seed).crop((0, 0, 48, 48)), (136, 96))
    assert groups(records_of(tmp_path, images)) == list(range(12))


def test_simple_pictures_stay_apart(tmp_path):
    patches = sorted(bud_folder(tmp_path / "buds", 80).rglob("*.png"))
    smooth = [picture(f"smooth {seed}") for seed in range(80)]
    odd = [Image.new("RGB", size, colour) for size, colour in [((1, 1), "red"), ((900, 2), "blue"), ((9, 9), "white")]]
    files = patches + [save(tmp_path / f"{number}.png", image) for number, image in enumerate(smooth + odd)]
    assert groups(grouped(files)) == list(range(len(files)))


def test_the_result_follows_content_alone_and_is_cached(tmp_path, monkeypatch):
    random = Random(1)
    for seed, effect in enumerate(effects.EFFECTS):
        save(tmp_path / f"first/{'ab'[seed % 2]}/{seed}.jpg", canopy(seed))
        save(tmp_path / f"first/{'ab'[seed % 2]}/x{seed}.jpg", effect(canopy(seed), random))
    for number, file in enumerate(sorted((tmp_path / "first").rglob("*.jpg"), reverse=True)):
        (tmp_path / "second" / file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, tmp_path / "second" / file.parent.name / f"renamed {number}.jpg")

    def found(folder, size):
        return [(record.digest, record.group, record.picture) for record in load(tmp_path / folder, size=size).records]

    first = found("first", 32)
    assert len({group for _, group, _ in first}) == len(effects.EFFECTS)
    monkeypatch.setenv("TEABENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("teabench.data.cache.pixels.THREADS", 1)
    assert found("second", 400) == first
    monkeypatch.delattr(search, "search")
    assert found("first", 64) == first
    script = "import sys, teabench; teabench.list_data(sys.argv[1], 'cultivar'); print('cv2' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "first"], text=True, cwd=ROOT)
    assert printed.strip() == "False"


def test_a_broken_opencv_is_named_with_its_cure(photos, empty_cache, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(TeabenchError, match=r"OpenCV.*opencv-python-headless"):
        load(photos)


@pytest.mark.parametrize("seed", range(3))
def test_votes_find_planted_pairs_and_stay_few(seed):
    rng, count, each = np.random.default_rng(seed), 600, 20
    descriptors = rng.integers(10, 90, (count, each, 128))
    planted = np.sort(rng.permutation(count)[:100].reshape(-1, 2))
    descriptors[planted[:, 1], :8] = descriptors[planted[:, 0], :8] + rng.integers(-8, 9, (50, 8, 128))
    votes = Votes(descriptors.reshape(-1, 128).astype(np.uint8), np.repeat(np.arange(count), each))
    for _ in range(2):
        votes.search(np.arange(count))
    pairs = votes.pairs(2)
    assert set(map(tuple, planted.tolist())) <= set(pairs)
    assert len(pairs) <= 2 * count


def test_votes_end_among_equal_descriptors_and_skip_an_images_own_set():
    votes, sets = Votes(np.full((3000, 128), 7, np.uint8), np.arange(3000)), np.arange(3000) % 2
    votes.search(sets)
    assert {sets[first] + sets[second] for first, second in votes.pairs(1)} == {1}


def test_copies_of_real_photos_are_found(real, tmp_path):
    photos = [
        *sorted((real / "pear640").rglob("*.jpg"))[::12],
        *sorted((real / "grapevine-leaves").rglob("*.png"))[::8],
        *sorted((real / "tea-sickness-100px").rglob("*.jpg"))[::11],
    ]
    counts = measure(photos, 200, tmp_path)
    assert counts["Found"] >= 198
    assert counts["Their groups"] >= len(photos) - 2  # a few of the sick leaves were shot twice


def test_small_real_leaves_on_white_stay_apart(real, tmp_path):
    frames = []
    for file in sorted((real / "grapevine-leaves").rglob("*.png"))[1::5]:
        frames.append(Image.new("RGB", (600, 600), "white"))
        frames[-1].paste(Image.open(file).convert("RGB").resize((120, 120)), (240, 240))
    assert groups(records_of(tmp_path, frames)) == list(range(100))
