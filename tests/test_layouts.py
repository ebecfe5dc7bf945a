"""Folders as they are downloaded or half made, and the options that say what to take from them."""

import json

import numpy as np
import pytest
from PIL import Image

import scenes
import teabench
from helpers import by_file, cli, load, picture, save, splits_of, write
from scenes import fill
from teabench import TeabenchError
from teabench.data.images import Resize, read_photo
from teabench.data.notes import Note
from teabench.report import audit

LINE = "0 .5 .5 .25 .25"


def boxed(root, count=10, line=LINE):
    for number in range(count):
        save(root / f"images/p{number}.jpg")
        write(root / f"labels/p{number}.txt", line)
    return root


def with_spec(root, keys, suite="cultivar"):
    return write(root.parent / "spec.yaml", f"name: s\nsuite: {suite}\npath: {root.name}\n{keys}\n")


@pytest.mark.parametrize(
    ("folders", "tested"),
    [
        ("training_set/a training_set/b test_set/a test_set/b", "test_set"),
        ("tea_train/a tea_train/b tea_test/a tea_test/b", "tea_test"),
        ("train/a train/b testA/a", "testA"),
        ("训练集/a 训练集/b 测试集/a", "测试集"),
        ("a/TrainImages a/TestImages b/TrainImages", "TestImages"),
        ("Original/a Original/b Augmented/a Augmented/b", None),
        ("Tea_Raw/a Tea_Raw/b Tea_Augmented/a Tea_Augmented/b", None),
        ("Original/train/a Original/test/b Augmented/train/a Augmented/train/b", "test"),
        ("train/Original/a train/Original/b train/aug/a train/aug/b test/a test/b", "test"),
        ("a/Original a/Augmented b/Original b/Augmented", None),
        ("a/plant1 a/plant2 b/plant1 b/plant2", None),
        ("batch1/a batch1/b batch2/a batch2/b", None),
        ("a b more/a more/b", None),
    ],
)
def test_folders_around_the_classes_are_not_classes(tmp_path, folders, tested):
    records = load(fill(tmp_path, folders)).records
    assert len(records) == 2 * len(folders.split())
    for record in records:
        path = record.file.split("/")
        assert record.label == ("a" if "a" in path else "b")
        assert (record.split == "test") == (tested in path)


def test_two_levels_that_could_be_the_classes_need_a_choice(tmp_path):
    fill(tmp_path, "spring/a spring/b autumn/a autumn/b")
    with pytest.raises(TeabenchError, match=r"'autumn' against 'a'.*--format subfolders"):
        load(tmp_path)
    assert load(tmp_path, format="subfolders").classes == ("a", "b")
    assert load(tmp_path, format="folders").classes == ("autumn", "spring")


def test_loose_photos_beside_the_split_folders_are_no_class(tmp_path):
    dataset = load(fill(tmp_path, "train/a train/b test1 examples"))
    assert (dataset.classes, len(dataset.notes[Note.NO_CLASS])) == (("a", "b"), 4)


def test_masks_and_unsorted_photos_are_no_classes_but_a_short_name_is(tmp_path):
    dataset = load(fill(tmp_path, "images/GT images/BT masks/GT masks/BT test/unlabeled"))
    assert (dataset.classes, len(dataset.records)) == (("BT", "GT"), 4)
    assert (len(dataset.notes[Note.DERIVED]), len(dataset.notes[Note.NO_CLASS])) == (4, 2)


@pytest.mark.parametrize(
    ("name", "answer"),
    [("sample_submission.csv", "{}"), ("test.csv", "0"), ("test.csv", ""), ("answers.csv", "-1")],
)
def test_placeholder_answers_are_not_the_truth(tmp_path, name, answer):
    fill(tmp_path, "train_images test_images", 4)
    write(tmp_path / "train.csv", "image_id,label\n" + "".join(f"{n},{n % 2}\n" for n in range(4)))
    write(tmp_path / name, "image_id,label\n" + "".join(f"test_images/{n},{answer.format(n)}\n" for n in range(4)))
    dataset = load(tmp_path)
    assert {r.file: r.label for r in dataset.records} == {f"train_images/{n}.png": str(n % 2) for n in range(4)}
    assert dataset.notes[Note.PLACEHOLDER] == [name]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("filename, a, b, Unlabeled", ("1, 0, 0", "0, 1, 0")),
        ("ID,Variety", "ab"),
        ("图片名称,类别", "ab"),
        ("img,target", "ab"),
    ],
)
def test_tables_with_other_headings_or_a_column_for_each_class(tmp_path, header, cells):
    fill(tmp_path, "p", 4)
    write(tmp_path / "table.csv", f"{header}\n" + "".join(f"{n}.png,{cells[n % 2]}\n" for n in range(4)))
    write(tmp_path / "legend.csv", "id,class\n7,a\n8,b\n")
    dataset = load(tmp_path)
    assert {r.file: r.label for r in dataset.records} == {f"p/{n}.png": "ab"[n % 2] for n in range(4)}
    assert dataset.notes[Note.UNUSED] == ["legend.csv"]


def test_a_photo_in_two_class_columns_is_refused(tmp_path):
    write(fill(tmp_path, "p", 3) / "_classes.csv", "filename,a,b\n0.png,1,0\n1.png,0,1\n2.png,1,1")
    with pytest.raises(TeabenchError, match=r"row 4.*a, b"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("name", "head", "line"),
    [
        ("sets/{}.txt", "", "{}"),
        ("meta/tea_{}.txt", "", "{} 3"),
        ("{}_list.csv", "file\n", "{}"),
        ("s/{}.csv", "", "{}"),
    ],
)
def test_split_lists_are_found_anywhere(tmp_path, name, head, line):
    fill(tmp_path, "a b", 3)
    for number, part in enumerate(("train", "val", "test")):
        write(tmp_path / name.format(part), head + "\n".join(line.format(f"{c}/{number}.png") for c in "ab"))
    assert {(r.file[2], r.split) for r in load(tmp_path).records} == {("0", "train"), ("1", "val"), ("2", "test")}


def test_several_splits_are_chosen_between_or_counted(tmp_path):
    fill(tmp_path, "a b")
    for place, (train, test) in (("one", "01"), ("two", "10")):
        write(tmp_path / place / "train.txt", f"a/{train}.png")
        write(tmp_path / place / "test.txt", f"a/{test}.png")
    with pytest.raises(TeabenchError, match=r"one and in .*two disagree.*--split-lists"):
        load(tmp_path)
    dataset = load(tmp_path, split_lists=tmp_path / "two")
    assert by_file(dataset)["a/0.png"].split == "test"
    assert dataset.notes[Note.UNUSED] == ["one/test.txt", "one/train.txt"]


def test_lists_may_divide_a_training_folder_but_not_undo_a_test_folder(tmp_path):
    fill(tmp_path, "train/a train/b test/a")
    write(tmp_path / "val.txt", "train/a/0.png")
    write(tmp_path / "old/train.txt", "test/a/0.png")
    dataset = load(tmp_path)
    assert [by_file(dataset)[f"{file}.png"].split for file in ("train/a/0", "train/a/1", "test/a/0")] == [
        "val",
        "train",
        "test",
    ]
    assert dataset.notes[Note.OTHER_SPLIT] == ["old/train.txt"]


@pytest.mark.parametrize(
    "name", ["SegmentationClass/p1.png", "drawn/p1.jpg", "images/p1_mask.gif", "images/p1 - copy.jpg", "images/p1.png"]
)
def test_a_mask_or_preview_is_never_background(tmp_path, name):
    save(boxed(tmp_path / "d", 3) / name, picture(0).convert("L"))
    dataset = load(with_spec(tmp_path / "d", "unlabelled: background", "bud"), "bud")
    assert (len(dataset.records), dataset.notes[Note.DERIVED]) == (3, [name])


def test_photos_without_a_label_file_are_background_only_if_few_or_declared(tmp_path):
    root = fill(boxed(tmp_path / "d"), "negatives later")
    for number in (0, 1):
        (root / f"labels/p{number}.txt").unlink()
    dataset = load(root, "bud")
    assert dataset.notes[Note.NO_LABEL_FILE] == ["images/p0.jpg", "images/p1.jpg", "negatives/0.png", "negatives/1.png"]
    assert dataset.notes[Note.UNLABELLED_FOLDER] == ["later/0.png", "later/1.png"]
    (root / "labels/p2.txt").unlink()
    with pytest.raises(TeabenchError, match=r"3 of 12 photos have no label file.*--unlabelled skip"):
        load(root, "bud")
    for choice, count in (("skip", 7), ("background", 14)):
        assert len(load(with_spec(root, f"unlabelled: {choice}", "bud"), "bud").records) == count


def test_coco_uses_only_the_photos_and_files_that_hold_its_objects(tmp_path):
    root, scene = tmp_path / "d", scenes.random_scene(0)
    document = json.loads(scenes.coco(root, scene).read_text())
    fill(root, "images test", 1)
    others = {
        "captions_all": {"annotations": [{"image_id": 10, "caption": "a shoot"}]},
        "person_keypoints_all": {"annotations": document["annotations"][:1]},
        "test": {"images": [{"id": 1, "file_name": "test/0.png"}], "annotations": []},
    }
    for name, changes in others.items():
        write(root / f"annotations/{name}.json", json.dumps(document | changes))
    dataset = load(with_spec(root, "unlabelled: background", "bud"), "bud")
    assert len(dataset.records) == len(scene)
    assert dataset.notes[Note.NOT_LISTED] == ["images/0.png", "test/0.png"]
    assert dataset.notes[Note.PLACEHOLDER] == ["annotations/test.json"]


def test_a_box_turned_by_any_angle_gets_the_box_around_its_corners(tmp_path):
    save(tmp_path / "a.png", picture(0, (200, 200)))
    shape = '<box label="bud" xtl="60" ytl="90" xbr="140" ybr="110" rotation="30"/>'
    write(tmp_path / "all.xml", f'<annotations><image name="a.png">{shape}</image></annotations>')
    corners = np.array([40 + 10j, 40 - 10j, -40 + 10j, -40 - 10j]) * np.exp(1j * np.pi / 6) + (100 + 100j)
    expected = corners.real.min(), corners.imag.min(), corners.real.max(), corners.imag.max()
    assert load(tmp_path, "bud").records[0].boxes[0][:4] == pytest.approx(expected, abs=0.01)


def test_rows_that_could_be_polygons_or_keypoints_are_not_guessed_at(tmp_path):
    write(boxed(tmp_path, 1) / "labels/p0.txt", "\n".join(f"0 .5 .5 .6 .6 .55 .{400 + n}" for n in range(9)))
    with pytest.raises(TeabenchError, match=r"p0.txt, line 1.*kpt_shape: \[1, 2\]"):
        load(tmp_path, "bud")


def test_labelmes_reserved_labels_and_invisible_differences_make_no_classes(tmp_path):
    labels = ["one bud", "one\u00a0bud", "\u200bone  bud", "leaf", "_background_", "__ignore__"]
    scenes.labelme(tmp_path, {"a": ((64, 48), [(label, n, 0, n + 5, 5) for n, label in enumerate(labels)])})
    dataset = load(tmp_path, "bud")
    assert dataset.classes == ("leaf", "one bud")
    assert [(box.x1, box.label) for box in dataset.records[0].boxes if box.crowd] == [(5, "leaf"), (5, "one bud")]
    assert len(dataset.records[0].objects) == 4


@pytest.mark.parametrize(
    ("keys", "labels"),
    [
        ("classes: a=x, b=x", "xxcd"),
        ("classes: {a: b, b: a, c: }", "ba-d"),
        ("classes: 'a=a,*=rest'", ["a", "rest", "rest", "rest"]),
        ("classes: [a, b, c, d]\nrename: 'a=a,b=b,*='", "ab--"),
    ],
)
def test_classes_are_renamed_merged_and_dropped(tmp_path, keys, labels):
    dataset = load(with_spec(fill(tmp_path / "d", "a b c d", 1), keys))
    found = {record.file[0]: record.label for record in dataset.records}
    assert [found.get(name, "-") for name in "abcd"] == list(labels)
    assert len(dataset.notes.get(Note.CLASS_DROPPED, ())) == list(labels).count("-")


@pytest.mark.parametrize(
    ("keys", "message"),
    [("assan=x", "no class 'assan'. Did you mean 'assam'"), ("a,b", "OLD=NEW"), ("b=x,b=y", "two new")],
)
def test_a_mistaken_renaming_is_refused(tmp_path, keys, message):
    with pytest.raises(TeabenchError, match=message):
        load(with_spec(fill(tmp_path / "d", "assam b"), f"classes: {keys}"))


def test_a_photo_stays_when_its_boxes_are_dropped(tmp_path):
    write(boxed(tmp_path / "d", 2) / "labels/p0.txt", "1 .5 .5 .1 .1")
    records = by_file(load(with_spec(tmp_path / "d", "classes: 0=bud,1=", "bud"), "bud"))
    assert [[box.label for box in records[f"images/p{n}.jpg"].boxes] for n in (0, 1)] == [[], ["bud"]]


def test_one_boxed_class_a_photo_is_classification_data(tmp_path):
    boxed(tmp_path)
    for number, text in enumerate(["", f"{LINE}\n1 .2 .2 .1 .1", "1 .2 .2 .1 .1\n1 .7 .7 .1 .1"]):
        write(tmp_path / f"labels/p{number}.txt", text)
    dataset = load(tmp_path)
    assert {r.file[8]: (r.label, r.boxes) for r in dataset.records} == {n: (str(int(n == "2")), ()) for n in "23456789"}
    assert (dataset.notes[Note.NO_CLASS], dataset.notes[Note.SEVERAL_CLASSES]) == (["images/p0.jpg"], ["images/p1.jpg"])
    with pytest.raises(TeabenchError, match=r"several classes.*--crop"):
        load(boxed(tmp_path, line=f"{LINE}\n1 .2 .2 .1 .1"))


def test_crops_are_the_boxes_pixels_and_keep_their_photos_group_split_and_tags(tmp_path):
    root, scene = tmp_path / "d", scenes.random_scene(2)
    scenes.voc(root, scene)
    rows = [f"{name},{('train', 'test')[n % 2]},{'ab'[n < 3]}" for n, name in enumerate(scene)]
    write(root / "metadata.csv", "\n".join(["file,split,garden", *rows]))
    photos, dataset = load(root, "bud"), load(with_spec(root, "crop: true"))
    assert len(dataset.records) == sum(len(boxes) for _, boxes in scene.values())
    for photo in photos.records:
        for number, box in enumerate(photo.boxes):
            crop = by_file(dataset)[f"{photo.file}-{number}.png"]
            assert (crop.label, crop.group, crop.split, crop.tags) == (box.label, photo.group, photo.split, photo.tags)
            expected = Image.open(root / photo.file).crop([*np.floor(box[:2]), *np.ceil(box[2:4])])
            assert np.array_equal(Image.open(dataset.root / crop.file), expected)
            assert np.array_equal(
                dataset.pack.read([crop.digest])[0], read_photo(dataset.root / crop.file, Resize(32, False))[1]
            )
    with pytest.raises(TeabenchError, match="--suite cultivar"):
        load(with_spec(root, "crop: true", "bud"), "bud")


def test_twelve_bits_are_scaled_where_the_file_says_so_and_never_black(tmp_path):
    grey = np.array(picture(0).convert("L"))
    deep, square = Image.fromarray(grey.astype(np.uint16) << 4), Resize(32, pad=False)
    stated = read_photo(save(tmp_path / "stated.tif", deep, tiffinfo={281: 4095}), square)[1]
    assert np.array_equal(stated, read_photo(save(tmp_path / "plain.gif", Image.fromarray(grey)), square)[1])
    for name in ("a.png", "a.tif"):
        with pytest.raises(TeabenchError, match="at most 12 bits"):
            read_photo(save(tmp_path / name, deep), square)


def test_the_options_reach_the_data_from_python_and_from_the_command_line(tmp_path):
    root = boxed(tmp_path / "d", 8, f"{LINE}\n1 .2 .2 .2 .2\n2 .8 .8 .2 .2")
    fill(root, "images", 4)
    spec = with_spec(root, "classes: [a, b, c]", "bud")
    lines = teabench.list_data(spec, "bud", classes={"a": "x", "*": None}, unlabelled="background")
    assert sorted(line["labels"] for line in lines) == [[]] * 4 + [["x"]] * 8
    done = cli("data", "list", root, "--suite", "cultivar", "--crop", "--classes", "0=x,1=", "--unlabelled", "skip")
    assert sorted(json.loads(line)["label"] for line in done.stdout.splitlines()) == ["2"] * 8 + ["x"] * 8
    with pytest.raises(TeabenchError, match="'background' or 'skip'"):
        teabench.list_data(root, "bud", unlabelled="drop")


def test_the_audit_has_one_short_line_for_each_finding_and_few_for_many_classes(tmp_path):
    for number in range(30):
        name = f"{'long-' * 20}{chr(97 + number % 15)}{number}x"
        save(tmp_path / f"images/{name}.jpg")
        write(tmp_path / f"labels/{name}.txt", "".join(f"{n} .9 .{n + 10} .4 .1\n" for n in range(40)))
    dataset = load(tmp_path, "bud")
    splits = splits_of(dataset)
    lines = audit.summary(dataset, splits, 5)
    assert len(lines) < 6 and max(map(len, lines)) <= 120
    assert any(line.startswith("  1,200 boxes clipped") for line in lines)
    assert len(audit.summary(dataset, splits, None)) > 30
    assert [len(audit.tables(dataset, splits, everything)[0].rows) for everything in (False, True)] == [13, 41]
