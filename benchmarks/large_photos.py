"""Small objects in large photos: tiles beside the same tiles stitched together, and the memory for 12 MP photos."""

import argparse
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

import teabench
from common import TEABENCH, report, split_of
from photos import foliage
from teabench.data.records import SPLITS

GRID = 4


def save(root: Path, name: str, image: Image.Image, boxes: np.ndarray) -> None:
    """A photo and its boxes (N x 4 corners), as YOLO's files of one class."""
    for kind in ("images", "labels"):
        (root / kind).mkdir(parents=True, exist_ok=True)
    image.save(root / "images" / f"{name}.jpg", quality=95)
    shares = boxes.reshape(-1, 4) / np.tile(image.size, 2)
    rows = np.hstack([(shares[:, :2] + shares[:, 2:]) / 2, shares[:, 2:] - shares[:, :2]])
    (root / "labels" / f"{name}.txt").write_text("".join(f"0 {x} {y} {w} {h}\n" for x, y, w, h in rows))


def letters(number: int) -> str:
    """A name that is not taken for a tile's."""
    return "".join(chr(ord("a") + int(digit)) for digit in str(number))


def stitch(data: Path, scratch: Path) -> tuple[Path, Path]:
    """One split of equal square tiles, as they are and in photos of `GRID` x `GRID`. Both hold the same tiles."""
    dataset, split = split_of(data, "bud")
    for part in SPLITS:
        records = sorted(split.part(part), key=lambda record: record.file)
        side, count = records[0].width, GRID**2
        for number in range(len(records) // count):
            photo, all_boxes = Image.new("RGB", (GRID * side, GRID * side)), []
            for place, record in enumerate(records[number * count : (number + 1) * count]):
                tile, corner = Image.open(dataset.root / record.file), (place % GRID * side, place // GRID * side)
                boxes = np.array([box[:4] for box in record.objects]).reshape(-1, 4)
                save(scratch / "tiles" / part, Path(record.file).stem, tile.convert("RGB"), boxes)
                photo.paste(tile, corner)
                all_boxes.append(boxes + np.tile(corner, 2))
            save(scratch / "stitched" / part, part + letters(number), photo, np.vstack(all_boxes))
    return scratch / "tiles", scratch / "stitched"


def scores(args: argparse.Namespace, scratch: Path) -> list[dict[str, object]]:
    rows = []
    for folder in stitch(args.data, scratch):
        settings = {"models": "yolov5s", "seeds": 1, "epochs": args.epochs, "image_size": 320, "batch_size": 8}
        (result,) = teabench.run("bud", folder, out=f"{folder}-out", figures=False, **settings).results
        found = {"Tile size": result.protocol.tile_size, "Test AP50": f"{result.metrics['ap50']:.3f}"}
        rows.append({"Photos": folder.name, "Epochs": args.epochs, **found})
    return rows


def peak_gigabytes(command: list[str], steps_seconds: float, sign: Path) -> float:
    """The most that a command and its worker hold together, until so long after `sign` appears."""
    process, peak, deadline = psutil.Popen(command, stderr=subprocess.DEVNULL), 0, float("inf")
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)]))
        if sign.exists():
            deadline = min(deadline, time.monotonic() + steps_seconds)
        time.sleep(0.1)
    if process.poll():
        raise SystemExit(f"{command} failed")
    with suppress(psutil.NoSuchProcess):
        process.kill()
    return peak / 1e9


def memory(args: argparse.Namespace, scratch: Path) -> list[dict[str, object]]:
    rng, data, out = np.random.default_rng(0), scratch / "photos", scratch / "out"
    for number in range(args.photos):
        corners = rng.uniform(0, [3950, 2950], (150, 2))
        photo = Image.fromarray(foliage(rng)).resize((4000, 3000), Image.Resampling.NEAREST)
        save(data, letters(number), photo, np.hstack([corners, corners + 45]))
    command = [*TEABENCH, "run", "--suite=bud", f"--data={data}", "--models=yolov5s", "--seeds=1", f"--out={out}"]
    peak = peak_gigabytes(command, args.seconds, out / "models/source.json")
    return [{"12 MP photos": args.photos, "Seconds of training": args.seconds, "Peak (GB)": f"{peak:.2f}", "Target": 4}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="tiles to stitch; without it, memory is measured")
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--photos", type=int, default=1000, help="how many to generate")
    parser.add_argument("--seconds", type=float, default=60, help="for how long to watch their training")
    parser.add_argument("--save", type=Path, help="a folder for the result")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = (scores if args.data else memory)(args, Path(scratch))
    report(f"stitched-{args.data.name}" if args.data else "memory", rows, args.save)


if __name__ == "__main__":
    main()
