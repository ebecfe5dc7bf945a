"""Reading photos: a first and a second start as their number grows, and 12 MP files beside plain Pillow (Linux).

Generating the photos takes a while and about 0.1 GB a thousand, so they are kept in a folder that you name.
"""

import argparse
import contextlib
import json
import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from teabench.data.split import make_splits
from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.runs.inputs import resolve

SECONDS = {"first": 60, "second": 2}
"""The most that each start may take on 5,000 photos."""
KINDS = {"photos": False, "frames": True}
"""Whether each is a burst."""
Row = dict[str, object]


def start(data: Path) -> dict[str, int]:
    """What `teabench run` does before it trains: list, hash, decode, cache pixels, find copies and split."""
    inputs = resolve(Registry(), "cultivar", data, {}, image_size=224)
    dataset = inputs.load()
    with contextlib.suppress(TeabenchError):  # a burst has too few scenes
        make_splits(dataset.records, inputs.protocol)
    kilobytes = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return {"groups": len({record.group for record in dataset.records}), "megabytes": kilobytes // 1024}


def starts(data: Path, count: int, kind: str, smallest: dict[str, tuple[int, float]]) -> Iterator[Row]:
    """`smallest` keeps each start's count and seconds on the smallest set of this kind."""
    from common import timed  # imports torch, which a start must not pay for
    from photos import SCENES

    expected = SCENES if KINDS[kind] else count - count // 100
    with tempfile.TemporaryDirectory(dir=data.parent) as cache:
        for which in ("first", "second"):
            seconds, printed = timed([sys.executable, __file__, "--start", data], TEABENCH_CACHE=cache)
            found = json.loads(printed)
            result = f"{seconds:.1f} s, {found['megabytes']} MB, {found['groups']:,} groups of {expected:,}"
            target = f"{SECONDS[which]} s for 5,000"
            fewer, sooner = smallest.setdefault(which, (count, seconds))
            if count > fewer:
                result += f", {seconds / sooner:.1f} times as long"
                target = f"{1.2 * count / fewer:g} times, 2 GB"
            yield {"Measure": f"{count:,} {kind}, {which} start", "Result": result, "Target": target}


def large_photos() -> Row:
    from photos import camera_photos

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TEABENCH_CACHE"] = str(Path(scratch, "cache"))
        large, began = camera_photos(Path(scratch, "large"), 60), time.perf_counter()
        for path in large.rglob("*.jpg"):
            Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR)
        middle = time.perf_counter()
        start(large)
        plain, ours = (middle - began) / 60, (time.perf_counter() - middle) / 60
    found = f"{plain / ours:.1f}x: {1e3 * ours:.0f} ms a photo against {1e3 * plain:.0f} ms"
    return {"Measure": "12 MP photos, beside plain Pillow", "Result": found, "Target": "4x"}


def main() -> None:
    from photos import field_photos

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the generated photos are kept")
    parser.add_argument("--counts", type=int, nargs="+", default=[5_000, 50_000])
    parser.add_argument("--generate", action="store_true", help="only generate the photos")
    parser.add_argument("--save", type=Path, help="a folder for the result")
    options = parser.parse_args()
    sets = [
        (field_photos(options.folder / f"{kind}-{count}", count, burst), count, kind)
        for kind, burst in KINDS.items()
        for count in sorted(options.counts)
    ]
    if options.generate:
        return
    from common import report

    rows = [large_photos()]  # first, since files that are only seconds old are hashed again on every start
    smallest = {kind: {} for kind in KINDS}
    for data, count, kind in sets:
        rows += starts(data, count, kind, smallest[kind])
    report("ingest", rows, options.save)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--start"]:
        print(json.dumps(start(Path(sys.argv[2]))))
    else:
        main()
