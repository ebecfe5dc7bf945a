"""The audit of a dataset, in words, tables and a contact sheet."""

from collections import Counter
from itertools import islice, zip_longest

import numpy as np
from PIL import Image

from teabench.data.dataset import Dataset
from teabench.data.images import Resize, decode
from teabench.data.records import SPLITS
from teabench.display.table import Cell, Table, number, plural
from teabench.errors import some
from teabench.report.pictures import GREEN, Painter, draw_boxes, jpeg

_TILE, _ACROSS, _DOWN = 256, 6, 4


def _findings(dataset: Dataset) -> dict[str, list[str]]:
    copies = {
        "sets of identical files": dataset.copies.identical,
        "sets of resized, re-saved or mirrored copies": dataset.copies.near,
        "sets of augmented copies": dataset.copies.augmented,
        "sets of copies that carry different labels": dataset.copies.conflicting,
    }
    found = {str(note): places for note, places in dataset.notes.items()}
    return found | {kind: [" = ".join(files) for files in sets] for kind, sets in copies.items() if sets}


def summary(dataset: Dataset, examples: int | None = 0) -> list[str]:
    """A few lines, with this many examples of each finding; None lists them all."""
    counts = ", ".join(f"{len(dataset.part(split)):,} {split}" for split in SPLITS)
    images = plural(len(dataset.records), "synthetic image" if dataset.spec.synthetic else "image")
    classes = f"{len(dataset.classes)} class{'es' * (len(dataset.classes) > 1)}"
    split = "your split" if dataset.own_split else "split"
    lines = [f"{dataset.spec.name}: {images}, {classes}, {dataset.format} format; {split}: {counts}."]
    for kind, places in _findings(dataset).items():
        lines.append(f"  {len(places):,} {kind}")
        distinct = list(dict.fromkeys(places))
        lines += [f"      {place}" for place in distinct[:examples]]
        if examples and len(distinct) > examples:
            lines.append(f"      and {len(distinct) - examples:,} more (--all lists them)")
    if dataset.spec.fingerprint not in (None, dataset.fingerprint):
        lines.append(f"  The fingerprint is {dataset.fingerprint}, where the spec expects {dataset.spec.fingerprint}.")
    return lines


def tables(dataset: Dataset) -> list[Table]:
    detects = dataset.task == "detection"
    counts = Counter(
        (name, r.split) for r in dataset.records for name in ([b.label for b in r.objects] if detects else [r.label])
    )
    rows: list[list[Cell]] = [[name, *(counts[name, split] for split in SPLITS)] for name in dataset.classes]
    rows.append(["(independent groups)", *(len({r.group for r in dataset.part(split)}) for split in SPLITS)])
    found = [Table(f"{'Boxes' if detects else 'Images'} by class and split", ["Class", *SPLITS], rows)]
    sizes: dict[str, list[float]] = {
        "Image width (px)": [record.width for record in dataset.records],
        "Image height (px)": [record.height for record in dataset.records],
        "Boxes in an image": [len(record.objects) for record in dataset.records if detects],
        "Box width (px)": [box.x2 - box.x1 for record in dataset.records for box in record.objects],
        "Box height (px)": [box.y2 - box.y1 for record in dataset.records for box in record.objects],
    }
    spread = [[n, *(number(q, 0) for q in np.percentile(v, [0, 5, 50, 95, 100]))] for n, v in sizes.items() if v]
    return [*found, Table("Sizes", ["", "least", "5%", "median", "95%", "most"], spread)]


def contact_sheet(dataset: Dataset) -> bytes:
    """A JPEG of photos from every class in turn, upright and with their labels as the harness sees them."""
    by_class = [[record for record in dataset.records if name in record.classes] for name in dataset.classes]
    in_turn = {record.file: record for row in zip_longest(*by_class) for record in row if record}
    chosen, painter = list(islice(in_turn.values(), _ACROSS * _DOWN)), Painter(dataset.classes)
    sheet = Image.new("RGB", (_ACROSS * _TILE, -(-len(chosen) // _ACROSS) * _TILE), "#202020")
    for place, record in enumerate(chosen):
        resize = Resize(_TILE - 4, pad=True)
        tile = decode(dataset.root / record.file, resize)[0].resize(resize.content(record.width, record.height))
        scale = tile.width / record.width
        draw_boxes(tile, [box[:4] for box in record.boxes], scale, GREEN)
        for box in record.boxes if len(dataset.classes) > 1 else ():
            painter.write(tile, box.label, scale * box.x1, scale * box.y1 - 16)
        painter.write(tile, f"{record.split}: {some(sorted(record.classes), 2)}")
        sheet.paste(tile, (place % _ACROSS * _TILE + 2, place // _ACROSS * _TILE + 2))
    return jpeg(sheet)
