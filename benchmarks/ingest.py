"""Reading photos: 12 MP files beside plain Pillow, a second start, and growth with the number of images (Linux)."""

import argparse
import os
import re
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from photos import camera_photos, small_photos
from teabench.extensions.registry import Registry
from teabench.runs.inputs import resolve


def load(data: Path, size: int = 224):
    """What `teabench run` does before it trains: list, hash, decode, find copies, split, fingerprint."""
    dataset = resolve(Registry(), "cultivar", data, {}, image_size=size).load()
    return dataset.fingerprint, len(dataset.copies.near)


def peak_megabytes() -> int:
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) // 1024


def main() -> None:
    from common import report, timed  # imports torch, which `--load` must not pay for

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", type=Path, help="a folder for the result")
    save, rows = parser.parse_args().save, []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["TEABENCH_CACHE"] = str(scratch / "cache")
        large = camera_photos(scratch / "large", 60)
        start = time.perf_counter()
        for path in large.rglob("*.jpg"):
            Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR)
        middle = time.perf_counter()
        load(large)
        plain, ours = (middle - start) / 60, (time.perf_counter() - middle) / 60
        found = f"{plain / ours:.1f}x: {1e3 * ours:.0f} ms a photo against {1e3 * plain:.0f} ms"
        rows.append({"Measure": "12 MP photos, beside plain Pillow", "Result": found, "Target": "4x"})

        for count in (5_000, 50_000):
            data = small_photos(scratch / str(count), count)
            time.sleep(2)  # files younger than this are hashed again on every start
            for start in ("first", "second"):
                seconds, printed = timed([sys.executable, __file__, "--load", data], TEABENCH_CACHE=f"{data}-cache")
                copies, megabytes = printed.split()
                found = f"{seconds:.1f} s, {megabytes} MB, {copies} of {count // 100} copies found"
                target = "2 s" if (count, start) == (5_000, "second") else "linear, 2 GB" if count > 5_000 else ""
                rows.append({"Measure": f"{count:,} images, {start} start", "Result": found, "Target": target})
    report("ingest", rows, save)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--load"]:
        print(load(Path(sys.argv[2]))[1], peak_megabytes())
    else:
        main()
