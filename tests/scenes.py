"""One random set of boxed photos, writers of it in every label format, and folders of plain photos."""

import json
import random

from helpers import picture, save, write

NAMES = ["one bud", "茶芽", "a&b"]


def random_scene(seed, count=6):
    """For each photo's name: its size, and boxes of (class, x1, y1, x2, y2). The first photo shows nothing."""
    rng, scene = random.Random(seed), {}
    for number in range(count):
        width, height, boxes = rng.randint(40, 90), rng.randint(40, 90), set()
        for _ in range(rng.randint(1, 4) if number else 0):
            (x1, x2), (y1, y2) = (sorted(rng.sample(range(0, 4 * side, 5), 2)) for side in (width, height))
            boxes.add((rng.choice(NAMES), x1 / 4, y1 / 4, x2 / 4, y2 / 4))
        scene[f"{rng.choice(['茶 ', 'a.b', 'IMG'])}{number}"] = (width, height), sorted(boxes)
    return scene


def fill(root, folders, count=2):
    for folder in folders.split():
        for number in range(count):
            path = root / folder / f"{number}.png"
            save(path, picture(path.relative_to(root), (16, 12)))
    return root


def photos(root, scene):
    for name, (size, _) in scene.items():
        save(root / f"{name}.png", picture(name, size))


def _escaped(label):
    return label.replace("&", "&amp;")


def _sideways(x1, y1, x2, y2):
    """The box that a quarter turn about its centre makes this one."""
    x, y, a, b = (x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) / 2, (y2 - y1) / 2
    return x - b, y - a, x + b, y + a


def _tags(names, values):
    return "".join(f"<{name}>{value}</{name}>" for name, value in zip(names.split(), values, strict=True))


def voc(root, scene, form="box"):
    def shape(x1, y1, x2, y2):
        if form == "roLabelImg":
            values = (x1 + x2) / 2, (y1 + y2) / 2, y2 - y1, x2 - x1, 1.57079633
            return f"<robndbox>{_tags('cx cy w h angle', values)}</robndbox>"
        if form == "cvat":
            turn = f"<attributes><attribute>{_tags('name value', ('rotation', 270))}</attribute></attributes>"
            return f"<bndbox>{_tags('xmin ymin xmax ymax', _sideways(x1, y1, x2, y2))}</bndbox>{turn}"
        return f"<bndbox>{_tags('xmin ymin xmax ymax', (x1, y1, x2, y2))}</bndbox>"

    photos(root / "JPEGImages", scene)
    for name, (_, boxes) in scene.items():
        items = "".join(f"<object><name>{_escaped(label)}</name>{shape(*box)}</object>" for label, *box in boxes)
        write(root / f"Annotations/{name}.xml", f"<annotation>{items}</annotation>")


def yolo(root, scene, form="box", config=""):
    photos(root / "images", scene)
    for name, ((width, height), boxes) in scene.items():
        lines = []
        for label, x1, y1, x2, y2 in boxes:
            x1, y1, x2, y2 = x1 / width, y1 / height, x2 / width, y2 / height
            x, y = (x1 + x2) / 2, (y1 + y2) / 2
            values = {
                "box": (x, y, x2 - x1, y2 - y1),
                "points": (x, y, x2 - x1, y2 - y1, x, y2),
                "visible points": (x, y, x2 - x1, y2 - y1, x, y2, 2, 0, 0, 0),
                "diamond": (x, y1, x2, y, x, y2, x1, y),
                "polygon": (x1, y1, x, y1, x2, y, x, y2, x1, y),
            }[form]
            lines.append(" ".join([str(NAMES.index(label)), *(f"{value:.7f}" for value in values)]))
        write(root / f"labels/{name}.txt", "\n".join(lines))
    if config:
        write(root / "data.yaml", f"{config}\nnames: {json.dumps(NAMES, ensure_ascii=False)}\n")
    else:
        write(root / "labels/labels.txt", "\n".join(NAMES))


def coco(root, scene, form="box"):
    def shape(x1, y1, x2, y2):
        if form == "polygon":
            return {"bbox": [], "segmentation": [[x1, y1, x2, y1, x1, y1 + 0.1], [x2, y2, x1, y2, x2, y2 - 0.1]]}
        x1, y1, x2, y2 = _sideways(x1, y1, x2, y2) if form == "cvat" else (x1, y1, x2, y2)
        return {"bbox": [x1, y1, x2 - x1, y2 - y1], "attributes": {"rotation": 90.0} if form == "cvat" else {}}

    photos(root / "images", scene)
    document = {
        "images": [{"id": 10 + n, "file_name": f"{name}.png"} for n, name in enumerate(scene)],
        "categories": [{"id": 1 + n, "name": name} for n, name in enumerate(NAMES)],
        "annotations": [
            {"image_id": 10 + n, "category_id": 1 + NAMES.index(label), **shape(*box)}
            for n, (_, boxes) in enumerate(scene.values())
            for label, *box in boxes
        ],
    }
    return write(root / "annotations/instances_all.json", json.dumps(document))


def labelme(root, scene, form="box"):
    def shapes(number, label, x1, y1, x2, y2):
        x, y = (x1 + x2) / 2, (y1 + y2) / 2
        if form == "parts":
            halves = [[x1, y1], [x, y1], [x, y]], [[x, y], [x2, y], [x2, y2]]
            return [{"label": label, "shape_type": "polygon", "points": p, "group_id": number} for p in halves]
        if form == "turned":
            return [{"label": label, "shape_type": "rotation", "points": [[x, y1], [x2, y], [x, y2], [x1, y]]}]
        return [{"label": label, "shape_type": "rectangle", "points": [[x2, y1], [x1, y2]], "group_id": None}]

    photos(root, scene)
    for name, (_, boxes) in scene.items():
        drawn = [shape for number, box in enumerate(boxes) for shape in shapes(number, *box)]
        write(root / f"{name}.json", json.dumps({"shapes": drawn}))


def cvat(root, scene, form="box"):
    def shape(label, x1, y1, x2, y2):
        if form == "polygon":
            return f'<polygon label="{label}" points="{x1},{y1};{x2},{y1};{x1},{y2}"/>'
        if form == "ellipse":
            place = f'cx="{(x1 + x2) / 2}" cy="{(y1 + y2) / 2}" rx="{(y2 - y1) / 2}" ry="{(x2 - x1) / 2}"'
            return f'<ellipse label="{label}" {place} rotation="90"/>'
        x1, y1, x2, y2 = _sideways(x1, y1, x2, y2) if form == "turned" else (x1, y1, x2, y2)
        turn = 90 if form == "turned" else 0
        return f'<box label="{label}" xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}" rotation="{turn}"/>'

    photos(root / "images", scene)
    images = "".join(
        f'<image name="{name}.png" width="{width}" height="{height}">'
        f"{''.join(shape(_escaped(label), *box) for label, *box in boxes)}</image>"
        for name, ((width, height), boxes) in scene.items()
    )
    write(root / "annotations.xml", f"<annotations><version>1.1</version>{images}</annotations>")


WRITERS = [
    *((voc, form) for form in ("box", "roLabelImg", "cvat")),
    *((yolo, form) for form in ("box", "points", "visible points", "diamond", "polygon")),
    (yolo, "points", "kpt_shape: [1, 2]"),
    (yolo, "diamond", "task: obb"),
    *((coco, form) for form in ("box", "cvat", "polygon")),
    *((labelme, form) for form in ("box", "parts", "turned")),
    *((cvat, form) for form in ("box", "turned", "ellipse", "polygon")),
]
