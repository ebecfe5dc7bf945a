"""A classifier's split, laid out for other frameworks."""

import re
from collections.abc import Sequence

from teabench.data.records import Record
from teabench.errors import TeabenchError, some
from teabench.tasks.layouts import Parts

_UNFIT_FOR_A_FOLDER = re.compile(r'[<>:"/\\|?*]|^\.|\.$')


def folders(parts: Parts, classes: Sequence[str]) -> dict[str, Record | str]:
    """`PART/CLASS/photo`, as timm, torchvision and Ultralytics read it."""
    if unfit := [name for name in classes if _UNFIT_FOR_A_FOLDER.search(name)]:
        raise TeabenchError(f"{some(map(repr, unfit))} cannot be the name of a folder. Rename it with --classes.")
    return {f"{part}/{record.label}/{record.file}": record for part, records in parts.items() for record in records}
