"""How many altered copies of real photos are found, and whether different photos stay apart.

Each folder's photos are searched together with copies of some of them. Each of those photos gets one
copy, so that no copy can be found by way of another.
"""

import argparse
import os
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random

from effects import EFFECTS, saved
from teabench.data.cache.pixels import ingest
from teabench.data.groups import group
from teabench.data.images import Resize, decode
from teabench.data.notes import Notes
from teabench.data.records import Record


def grouped(files: Sequence[Path]) -> list[Record]:
    """The files' records, in the order given. They get names that say nothing."""
    names = [str(file.resolve().relative_to(file.resolve().anchor)) for file in files]
    found = ingest(Path(files[0].resolve().anchor), names, None)
    records = [Record(f"{number}", found.digests[name], 1, 1) for number, name in enumerate(names)]
    return sorted(group(records, found.photos, Notes())[0], key=lambda record: int(record.file))


def measure(photos: Sequence[Path], copies: int, scratch: Path, seed: int = 0) -> dict[str, object]:
    """Counts for this many copies among the photos, made with each effect in turn."""
    random = Random(seed)
    originals = random.sample(range(len(photos)), min(copies, len(photos)))
    effects = [EFFECTS[number % len(EFFECTS)] for number in range(len(originals))]
    files = [scratch / f"{number}.jpg" for number in originals]
    for number, effect, file in zip(originals, effects, files, strict=True):
        file.write_bytes(saved(effect(decode(photos[number], Resize(1280, pad=True))[0], random)))
    records = grouped([*photos, *files])
    pairs = [(records[number], copy) for number, copy in zip(originals, records[len(photos) :], strict=True)]
    missed = Counter(e.__name__ for e, (photo, copy) in zip(effects, pairs, strict=True) if photo.group != copy.group)
    return {
        "Photos": len(photos),
        "Their groups": len({record.group for record in records[: len(photos)]}),
        "Their pictures": len({record.picture or record.digest for record in records[: len(photos)]}),
        "Copies": len(pairs),
        "Found": len(pairs) - missed.total(),
        "Scored once": sum(copy.picture is not None and copy.picture == photo.picture for photo, copy in pairs),
        "As the original": sum(copy.picture == photo.digest for photo, copy in pairs),
        "Missed": ", ".join(f"{count} {name}" for name, count in missed.items()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="folders of real photos")
    parser.add_argument("--copies", type=int, default=480, help="for each folder")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", type=Path, help="a folder for the result")
    options, rows = parser.parse_args(), []
    for folder in options.folders:
        photos = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".png"))
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["TEABENCH_CACHE"] = str(Path(scratch, "cache"))
            rows.append({"Set": folder.name} | measure(photos, options.copies, Path(scratch), options.seed))
    from common import report  # imports torch

    report("copies", rows, options.save)


if __name__ == "__main__":
    main()
