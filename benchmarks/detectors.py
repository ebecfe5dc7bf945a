"""teabench beside Ultralytics: whole commands, a cold cache, and the same split, size and epochs.

Needs `pip install ultralytics`, which teabench itself never uses. That package's yolov5s is an
anchor-free variant with more parameters and FLOPs than the original.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from common import DEVICE, TEABENCH, report, split_of, timed
from teabench.data.records import SPLITS


def yolo_folders(dataset, split, target: Path) -> Path:
    """The split as a YOLO project, which both programs then read."""
    for number, (record, part) in enumerate(zip(dataset.records, split.parts, strict=True)):
        if part not in SPLITS:
            continue
        for kind in ("images", "labels"):
            (target / part / kind).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(dataset.root / record.file, target / part / f"images/{number}{Path(record.file).suffix}")
        w, h = record.width, record.height
        lines = [
            f"{dataset.classes.index(label)} {(x1 + x2) / 2 / w} {(y1 + y2) / 2 / h} {(x2 - x1) / w} {(y2 - y1) / h}\n"
            for x1, y1, x2, y2, label, _ in record.objects
        ]
        (target / part / f"labels/{number}.txt").write_text("".join(lines))
    config = {"path": str(target), "names": dataset.classes} | {s: f"{s}/images" for s in SPLITS}
    (target / "data.yaml").write_text(json.dumps(config))
    return target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="default: the synthetic demo data")
    parser.add_argument("--split-lists", type=Path)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--image-size", type=int, default=320)
    parser.add_argument("--save", type=Path, help="a folder for the result")
    args = parser.parse_args()
    dataset, split = split_of(args.data, "bud", split_lists=args.split_lists)
    images = args.epochs * len(split.part("train"))

    def row(program: str, seconds: float, ap50: float) -> dict:
        speed = {"Seconds": round(seconds, 1), "Images/s": round(images / seconds, 1)}
        return {"Program": program, "Epochs": args.epochs, **speed, "Validation AP50": f"{ap50:.2f}"}

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        data = yolo_folders(dataset, split, scratch / "data")
        command = [*TEABENCH, "run", "--suite=bud", f"--data={data}", "--models=yolov5s", f"--out={scratch / 'out'}"]
        settings = ["--seeds=1", f"--epochs={args.epochs}", f"--image-size={args.image_size}"]
        ours, _ = timed([*command, *settings], TEABENCH_CACHE=scratch / "cache")
        curve = json.loads(next(scratch.glob("out/results/*.json")).read_text())["training"]["curve"]
        rows = [row("teabench", ours, max(epoch["val_score"] for epoch in curve))]
        (scratch / "config").mkdir()
        for setting, target in (("defaults", 3 if DEVICE.type == "cuda" else 2.5), ("fast", 1)):
            peer = [sys.executable, Path(__file__).with_name("peer_ultralytics.py"), data / "data.yaml"]
            command = [*peer, args.epochs, args.image_size, scratch / setting, setting]
            theirs, printed = timed(command, YOLO_CONFIG_DIR=scratch / "config")
            ratio = {"teabench is faster by": f"{theirs / ours:.2f}", "Target": target}
            rows.append(row(f"Ultralytics, {setting}", theirs, float(printed.split()[-1])) | ratio)
            print(rows[0], rows[-1], file=sys.stderr)
    report(f"detectors-{args.data.name if args.data else 'synthetic'}", rows, args.save)


if __name__ == "__main__":
    main()
