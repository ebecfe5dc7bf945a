"""Label files as tools and spreadsheets save them."""

import json
import shutil

import openpyxl
import pytest

import teabench
from helpers import by_file, class_folder, load, picture, save, splits_of, write
from teabench import TeabenchError
from teabench.data.notes import Note

WIDTH, HEIGHT = 640, 480
NAMES = ["茶芽", "leaf"]
SCENE = {f"p.{n}": [("茶芽", 10 + n, 20, 50.5, 121), ("leaf", 300, 200.25, 640, 333)] if n else [] for n in range(6)}


def images(folder):
    for name in SCENE:
        save(folder / f"{name}.jpg", picture(name, (WIDTH, HEIGHT)))


def voc_text(boxes, size=(WIDTH, HEIGHT), head=""):
    items = "".join(
        f"<object><name>{label}</name><difficult>1</difficult><bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>"
        f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
        for label, x1, y1, x2, y2 in boxes
    )
    sizes = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"{head}<annotation><filename>old.jpg</filename><path>C:\\old.jpg</path>{sizes}{items}</annotation>"


def voc(root, labels="", photos="", encoding="utf-8", **options):
    images(root / photos)
    for name, boxes in SCENE.items():
        write(root / labels / f"{name}.xml", voc_text(boxes, **options), encoding)


def yolo(root, labels="labels", photos="images", names="classes.txt", polygon=False, encoding="utf-8"):
    images(root / photos)
    for name, boxes in SCENE.items():
        lines = []
        for label, x1, y1, x2, y2 in boxes:
            x1, y1, x2, y2 = x1 / WIDTH, y1 / HEIGHT, x2 / WIDTH, y2 / HEIGHT
            values = (x1, y1, x2, y1, x1, y2) if polygon else ((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1)
            lines.append(f"{NAMES.index(label)} " + " ".join(f"{value:.6f}" for value in values))
        write(root / labels / f"{name}.txt", "\r\n".join(lines))
    if names:
        write(root / names, f"names: [{', '.join(NAMES)}]" if names.endswith("yaml") else "\n".join(NAMES), encoding)


def coco(root, file="annotations/instances.json", encoding="utf-8"):
    images(root / "images")
    ids = {"茶芽": 1, "leaf": 7}
    document = {
        "images": [
            {"id": 3 * n, "file_name": f"{name}.jpg", "width": WIDTH, "height": HEIGHT} for n, name in enumerate(SCENE)
        ],
        "categories": [{"id": 0, "name": "parent"}, *({"id": key, "name": name} for name, key in ids.items())],
        "annotations": [
            {"id": 0, "image_id": 3 * n, "category_id": ids[label], "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for n, boxes in enumerate(SCENE.values())
            for label, x1, y1, x2, y2 in boxes
        ],
    }
    write(root / file, json.dumps(document, ensure_ascii=False), encoding)


def labelme(root, corners=2):
    images(root)
    for name, boxes in SCENE.items():
        shapes = [
            {"label": label, "shape_type": "rectangle", "points": [[x2, y1], [x1, y2], [x1, y1], [x2, y2]][:corners]}
            for label, x1, y1, x2, y2 in boxes
        ]
        write(root / f"{name}.json", json.dumps({"shapes": shapes, "imageWidth": WIDTH, "imageHeight": HEIGHT}))


def scene_of(root, **options):
    return {
        line["file"].rpartition("/")[2].removesuffix(".jpg"): [
            (label, *box) for label, box in zip(line["labels"], line["boxes"], strict=True)
        ]
        for line in teabench.list_data(root, "bud", **options)
    }


FORMS = {
    "voc beside": voc,
    "voc devkit": lambda root: voc(root, "VOC2007/Annotations", "VOC2007/JPEGImages"),
    "voc size 0": lambda root: voc(root, size=(0, 0)),
    "voc bom": lambda root: voc(root, encoding="utf-8-sig"),
    "voc gbk declared": lambda root: voc(root, encoding="gbk", head='<?xml version="1.0" encoding="GBK"?>'),
    "yolo": yolo,
    "yolo beside": lambda root: yolo(root, "", ""),
    "yolo labelImg": lambda root: yolo(root, names="labels/classes.txt", encoding="utf-8-sig"),
    "yolo yaml": lambda root: yolo(root, names="data.yaml"),
    "yolo polygons": lambda root: yolo(root, polygon=True),
    "coco": coco,
    "coco bom": lambda root: coco(root, "images/_annotations.coco.json", "utf-8-sig"),
    "labelme": labelme,
    "x-anylabeling": lambda root: labelme(root, corners=4),
    "two that agree": lambda root: (voc(root), yolo(root, "", "", names=None)),
}


@pytest.mark.parametrize("form", FORMS)
def test_one_scene_in_every_format_gives_identical_records(tmp_path, form):
    FORMS[form](tmp_path / "a")
    voc(tmp_path / "reference")
    assert scene_of(tmp_path / "a") == SCENE
    assert load(tmp_path / "a", "bud").fingerprint == load(tmp_path / "reference", "bud").fingerprint


def test_formats_that_disagree_are_both_named(tmp_path):
    voc(tmp_path)
    yolo(tmp_path, "", "")
    write(tmp_path / "p.3.txt", "0 0.5 0.5 0.1 0.1")
    with pytest.raises(TeabenchError, match=r"voc and yolo.*p\.3\.jpg.*--format"):
        load(tmp_path, "bud")
    assert scene_of(tmp_path, format="voc") == SCENE


def test_a_broken_second_format_is_named_with_the_way_around_it(tmp_path):
    voc(tmp_path)
    write(tmp_path / "export.json", "{half")
    with pytest.raises(TeabenchError, match=r"export\.json is not valid JSON.*--format voc"):
        load(tmp_path, "bud")


def test_boxes_are_repaired_and_counted(tmp_path):
    voc(tmp_path)
    boxes = [("茶芽", 50, 60, 10, 20), ("茶芽", 5, 5, 5, 9), ("茶芽", -4, 470, 30, 500), ("茶芽", 700, 0, 720, 9)]
    write(tmp_path / "p.1.xml", voc_text(boxes))
    (tmp_path / "p.2.xml").unlink()
    write(tmp_path / "gone.xml", voc_text(boxes))
    dataset = load(tmp_path, "bud")
    assert [box[:4] for box in by_file(dataset)["p.1.jpg"].boxes] == [(0, 470, 30, 480), (10, 20, 50, 60)]
    assert len(dataset.records) == 6
    assert dataset.notes == {
        **{note: ["p.1.jpg"] for note in (Note.SWAPPED, Note.ZERO_AREA, Note.CLIPPED, Note.OUTSIDE)},
        Note.EMPTY_LABEL_FILE: ["p.0.jpg"],
        Note.NO_LABEL_FILE: ["p.2.jpg"],
        Note.ORPHAN: ["gone.xml"],
    }


def test_yolo_without_names_uses_the_numbers_and_classes_txt_is_never_labels(tmp_path):
    yolo(tmp_path, "", "", names=None)
    assert load(tmp_path, "bud").classes == ("0", "1")
    save(tmp_path / "classes.jpg")
    write(tmp_path / "classes.txt", "bud\nleaf\n")
    assert by_file(load(tmp_path, "bud"))["classes.jpg"].boxes == ()


def test_yaml_class_names_stay_text(tmp_path):
    yolo(tmp_path, names=None)
    write(tmp_path / "data.yaml", "names:\n  0: no\n  1: 1.10\n")
    assert load(tmp_path / "data.yaml", "bud").classes == ("1.10", "no")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2 .5 .5 .1 .1", "id 2 is out of range"),
        ("0 320 240 9 9", "fractions"),
        ("0 0,5 0,5 0,1 0,1", "expected"),
        ("0 nan .5 .1 .1", "fractions"),
    ],
)
def test_a_bad_yolo_line_is_named(tmp_path, line, message):
    yolo(tmp_path)
    write(tmp_path / "labels/p.2.txt", f"0 .5 .5 .1 .1\n\n{line}\n")
    with pytest.raises(TeabenchError, match=rf"labels/p\.2\.txt, line 3: .*{message}"):
        load(tmp_path, "bud")


@pytest.mark.parametrize("paths", ["../{}/images", "C:\\work\\set\\{}\\images", "{}.txt"])
def test_a_yolo_export_keeps_its_split(tmp_path, paths):
    for part in ("one", "two", "three"):
        save(tmp_path / part / "images/a.jpg")
        write(tmp_path / part / "labels/a.txt", f"0 .5 .5 .{len(part)} .1")
        write(tmp_path / f"{part}.txt", f"./{part}/images/a.jpg\n")
    lines = [f"{key}: {paths.format(part)}" for key, part in (("train", "one"), ("val", "two"), ("test", "three"))]
    write(tmp_path / "data.yaml", "\n".join([*lines, "names: [bud]"]))
    found = {record.file[:3]: (record.split, round(record.boxes[0].x2)) for record in load(tmp_path, "bud").records}
    assert found == {"one": ("train", 42), "two": ("val", 42), "thr": ("test", 48)}


def test_coco_files_for_each_split_may_reuse_names_and_ids(tmp_path):
    for number, split in enumerate(("train", "val", "test"), 1):
        save(tmp_path / f"{split}2017/1.jpg")
        document = {
            "images": [{"id": "1", "file_name": "1.jpg"}],
            "categories": [{"id": number, "name": "bud"}],
            "annotations": [{"image_id": 1, "category_id": number, "bbox": [number, 1, 5, 5]}],
        }
        write(tmp_path / f"annotations/instances_{split}2017.json", json.dumps(document))
    assert {r.split: r.boxes[0].x1 for r in load(tmp_path, "bud").records} == {"train": 1, "val": 2, "test": 3}


@pytest.mark.parametrize("form", [voc, yolo, coco])
def test_other_encodings_are_never_guessed(tmp_path, form):
    form(tmp_path, encoding="gbk")
    with pytest.raises(TeabenchError, match=r"\.(xml|txt|json) is not UTF-8.*--encoding"):
        load(tmp_path, "bud")
    assert scene_of(tmp_path, encoding="gbk") == SCENE


def test_xml_entities_are_never_expanded(tmp_path):
    voc(tmp_path)
    secret = write(tmp_path / "secret.md", "hidden")
    for entity in ('"aaaa"', f'SYSTEM "{secret.as_uri()}"'):
        write(
            tmp_path / "p.1.xml", voc_text([("&e;", 1, 1, 9, 9)], head=f"<!DOCTYPE annotation [<!ENTITY e {entity}>]>")
        )
        with pytest.raises(TeabenchError, match=r"p\.1\.xml declares XML entities"):
            load(tmp_path, "bud")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("deep.json", "[" * 100_000),
        ("deep.xml", "<a>" * 100_000),
        ("deep.yaml", "a: " + "[" * 5_000),
        ("loop.yaml", "a: &a [*a]"),
        ("wide.yaml", "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))),
    ],
    ids=lambda value: value[:9],
)
def test_endless_nesting_is_refused(tmp_path, name, text):
    yolo(tmp_path)
    write(tmp_path / name, text)
    with pytest.raises(TeabenchError, match=rf"{name}.*(deep|depth)"):
        load(tmp_path, "bud")


def test_split_folders_in_any_case_share_one_class_map(tmp_path):
    class_folder(tmp_path / "TRAIN", ("a", "b", "c"))
    class_folder(tmp_path / "Validation", ("b", "c"))
    class_folder(tmp_path / "Test", ("c",))
    dataset = load(tmp_path)
    assert dataset.classes == ("a", "b", "c")
    assert [{r.label for r in splits_of(dataset).each[0].part(part)} for part in ("val", "test")] == [{"b", "c"}, {"c"}]


ROWS = [(f"img/{n}.png", ("红茶", "007")[n % 2]) for n in range(8)]


def table(separator=",", header=("file", "label"), rows=ROWS, top="", end="\n"):
    return top + end.join(separator.join(row) for row in [header, *rows]) + end


SHEETS = {
    "clean": table(),
    "bom": "\ufeff" + table(),
    "semicolons": table(";"),
    "tabs": table("\t"),
    "crlf and blank rows": table(end="\r\n\r\n,\r\n"),
    "title": table(";", top="Tea survey, spring 2024;\n\n"),
    "sep line": table(";", top="sep=;\n"),
    "headings": table(header=(" File Name ", "LABEL ")),
    "spaces": table(", "),
    "backslashes": table(rows=[(file.replace("/", "\\"), label) for file, label in ROWS]),
    "other machine": table(rows=[(f"D:\\tea\\{file}", label) for file, label in ROWS]),
    "bare names": table(rows=[(file[4:-4], label) for file, label in ROWS]),
}


@pytest.fixture
def unlabelled(tmp_path):
    for file, _ in ROWS:
        save(tmp_path / file)
    return tmp_path


@pytest.mark.parametrize("form", [*SHEETS, "xlsx"])
def test_a_manifest_as_spreadsheets_save_it(unlabelled, form):
    if form == "xlsx":
        book = openpyxl.Workbook()
        for row in [("Survey",), (), (None, "File", "Label"), *((None, *row) for row in ROWS)]:
            book.active.append(row)
        book.save(unlabelled / "labels.xlsx")
    else:
        write(unlabelled / "labels.csv", SHEETS[form])
    assert [(line["file"], line["label"]) for line in teabench.list_data(unlabelled, "cultivar")] == ROWS


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("img/gone.png", "007"), "gone.png.*row 10"),
        (("img/0.png", "007"), "row 10: an earlier row"),
        (("img/0.png", ""), "row 10.*no label"),
        (("img/0.png", "a", "b"), "row 10: more cells"),
    ],
)
def test_a_bad_manifest_row_is_named(unlabelled, row, message):
    write(unlabelled / "labels.csv", table(rows=[*ROWS, row]))
    with pytest.raises(TeabenchError, match=message):
        load(unlabelled)


def test_classes_that_differ_only_in_case_are_not_guessed_at(unlabelled):
    write(unlabelled / "labels.csv", table(rows=[(file, ("Ak", "ak")[n % 2]) for n, (file, _) in enumerate(ROWS)]))
    with pytest.raises(TeabenchError, match="differ only in letter case"):
        load(unlabelled)


def test_a_per_image_table_gives_slices_but_not_free_text(tmp_path, buds):
    shutil.copytree(buds, tmp_path / "a")
    rows = [f"{n}.png;{'ab'[n % 2]};{n}.5 N" for n in range(40)]
    dataset = load(tmp_path / "a", "bud", metadata=write(tmp_path / "m.csv", "\n".join(["Image;Lighting;GPS", *rows])))
    assert dataset.slices == ("illumination",)
    assert by_file(dataset)["images/3.png"].tags["illumination"] == "b"
