"""The audit of a dataset, in words, tables and a contact sheet."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice, zip_longest

import numpy as np
from PIL import Image

from teabench.data.dataset import Dataset, is_expected
from teabench.data.images import Resize, decode
from teabench.data.notes import Notes
from teabench.data.records import SPLITS
from teabench.data.split import Splits
from teabench.display.pictures import GREEN, Painter, draw_boxes
from teabench.display.table import Cell, Table, number, plural
from teabench.errors import some
from teabench.report.groups_sheet import groups_sheet

_TILE, _ACROSS, _DOWN = 256, 6, 4
_WIDTH, _MOST_CLASSES = 120, 12
_LEAST_ROOM, _MOST_ROOM = 24, 48
"""For the examples in a finding's line."""


def _findings(dataset: Dataset, notes: Notes) -> dict[str, list[str]]:
    copies = {
        "sets of identical files": dataset.copies.identical,
        "sets of copies that were resized, turned, cropped or otherwise altered": dataset.copies.near,
        "sets of copies with one Roboflow name": dataset.copies.augmented,
        "sets of copies that carry different labels": dataset.copies.conflicting,
    }
    found = {str(note): places for note, places in (dataset.notes | notes).items()}
    return found | {kind: [" = ".join(files) for files in sets] for kind, sets in copies.items() if sets}


def _parts(splits: Splits) -> str:
    counts = ", ".join(f"{len(splits.each[0].numbers(part)):,} {part}" for part in SPLITS)
    if splits.protocol.folds:
        return f"{splits.protocol.folds} folds, the first with {counts}"
    return f"{'your split' if splits.own else 'split'}: {counts}"


def _shortened(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[: room // 2 - 1]}...{text[len(text) - room // 2 + 2 :]}"


def _finding(kind: str, places: list[str], examples: int | None) -> list[str]:
    line = f"  {len(places):,} {kind}"
    if examples is None:
        return [line, *(f"      {place}" for place in dict.fromkeys(places))]
    room = min(_MOST_ROOM, _WIDTH - len(f"{line} ()"))
    if not examples or room < _LEAST_ROOM:
        return [line]
    few = ", ".join(dict.fromkeys(places)) if len(places) <= examples else ""
    return [f"{line} ({few if 0 < len(few) <= room else _shortened(places[0], room)})"]


def finding_lines(dataset: Dataset, notes: Notes, examples: int | None) -> list[str]:
    """The lines of a `summary` for the dataset's own findings and these further notes."""
    return [line for kind, places in _findings(dataset, notes).items() for line in _finding(kind, places, examples)]


def summary(dataset: Dataset, splits: Splits, examples: int | None = 0) -> list[str]:
    """One line for each finding, naming its files if they are at most `examples` and fit, and else the first.

    With 0 it names none, and with None all, one to a line.
    """
    images = plural(len(dataset.records), "synthetic image" if dataset.spec.synthetic else "image")
    classes = "1 class" if len(dataset.classes) == 1 else f"{len(dataset.classes)} classes"
    lines = [f"{dataset.spec.name}: {images}, {classes}, {dataset.format} format; {_parts(splits)}."]
    findings = finding_lines(dataset, splits.notes, examples)
    lines += findings
    if examples and findings:
        lines.append("  In brackets: examples. --all lists every file.")
    if splits.own and dataset.spec.protocol.split:
        lines.append("  The data's own split is used, not the spec's shares. --folds replaces it.")
    if tile := splits.protocol.tile_size:
        lines.append(
            f"  Photos are seen in windows of {tile:,} px, scaled to {splits.protocol.image_size}, so that "
            "their objects are large enough to find. --tile-size 0 fits them whole."
        )
    if not is_expected(dataset, splits):
        lines.append(f"  The fingerprint is {dataset.fingerprint}, where the spec expects {dataset.spec.fingerprint}.")
    return lines


def tables(dataset: Dataset, splits: Splits, everything: bool = True) -> list[Table]:
    """Counts by class and part (for folds, by the fold that tests them), and the sizes of images and boxes.

    Without `everything`, only the rarest of many classes are shown.
    """
    if splits.protocol.folds:
        heading, parts = "test fold", {str(split.fold): split.part("test") for split in splits.each}
    else:
        heading, parts = "split", {name: splits.each[0].part(name) for name in SPLITS}
    counts = [Counter(name for record in part for name in dataset.labelling.labels(record)) for part in parts.values()]
    shown, note = list(dataset.classes), ""
    if len(shown) > _MOST_CLASSES and not everything:
        shown = sorted(shown, key=lambda name: sum(of_part[name] for of_part in counts))[:_MOST_CLASSES]
        note = f"The {_MOST_CLASSES} rarest of {len(dataset.classes):,} classes. --all lists every one."
    rows: list[list[Cell]] = [[name, *(of_part[name] for of_part in counts)] for name in shown]
    rows.append(["(independent groups)", *(len({record.group for record in part}) for part in parts.values())])
    found = [Table(f"{dataset.labelling.counted} by class and {heading}", ["Class", *parts], rows, note)]
    boxes = [len(record.objects) for record in dataset.records]
    sizes: dict[str, Sequence[float]] = {
        "Image width (px)": [record.width for record in dataset.records],
        "Image height (px)": [record.height for record in dataset.records],
        "Boxes in an image": boxes if any(boxes) else [],
        "Box width (px)": [box.x2 - box.x1 for record in dataset.records for box in record.objects],
        "Box height (px)": [box.y2 - box.y1 for record in dataset.records for box in record.objects],
    }
    spread = [[n, *(number(q, 0) for q in np.percentile(v, [0, 5, 50, 95, 100]))] for n, v in sizes.items() if v]
    return [*found, Table("Sizes", ["", "least", "5%", "median", "95%", "most"], spread)]


def contact_sheet(dataset: Dataset) -> Image.Image:
    """Photos from every class in turn, upright and with their labels as the harness sees them.

    Below them are the most doubtful of the sets that were grouped.
    """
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
        painter.write(tile, some(sorted(record.classes), 2))
        sheet.paste(tile, (place % _ACROSS * _TILE + 2, place // _ACROSS * _TILE + 2))
    if groups := groups_sheet(dataset, sheet.width):
        sheet = sheet.crop((0, 0, sheet.width, sheet.height + groups.height))
        sheet.paste(groups, (0, sheet.height - groups.height))
    return sheet
