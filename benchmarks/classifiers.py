"""teabench beside timm: whole commands, a cold cache, and the same model, split, size and epochs."""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from common import DEVICE, TEABENCH, report, split_of, timed
from photos import camera_photos
from teabench.data.records import SPLITS
from teabench.extensions.registry import Registry

TIMM_NAMES = {"efficientnet-b0": "efficientnet_b0.ra_in1k", "resnet50": "resnet50.tv_in1k"}
PEERS = {"defaults": [], "channels-last": ["--channels-last"], "channels-last, amp": ["--channels-last", "--amp"]}
"""Mixed precision is not always the faster, so timm's speed options are tried both ways."""


def split_folders(data: Path | None, target: Path) -> Path:
    """teabench's split of the data as train/, val/ and test/, which both programs then read."""
    dataset, split = split_of(data, "cultivar")
    for part in SPLITS:
        for number in split.numbers(part):
            record = dataset.records[number]
            (folder := target / part / record.label).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(dataset.root / record.file, folder / f"{number}{Path(record.file).suffix}")
    return target


def compare(name: str, data: Path, epochs: int, flags: list[str], target: float, scratch: Path) -> Iterator[dict]:
    out = scratch / name
    command = [*TEABENCH, "run", "--suite=cultivar", f"--data={data}", f"--models={name}", f"--out={out}"]
    ours, _ = timed([*command, "--seeds=1", f"--epochs={epochs}", *flags], TEABENCH_CACHE=scratch / f"cache-{name}")
    accuracy = json.loads(next(out.glob("results/*.json")).read_text())["metrics"]["oa"]
    yield {"Model": name, "Program": "teabench", "Seconds": round(ours, 1), "Test accuracy": f"{accuracy:.0%}"}
    rate = Registry().model(name).recipe.learning_rate
    for setting, options in PEERS.items():
        peer = [sys.executable, Path(__file__).with_name("peer_timm.py"), data, TIMM_NAMES[name], rate, epochs]
        theirs, printed = timed([*peer, *options, *flags])
        row = {"Model": name, "Program": f"timm, {setting}", "Seconds": round(theirs, 1)}
        row |= {"Test accuracy": f"{float(printed):.0%}", "teabench is faster by": f"{theirs / ours:.2f}"}
        yield row | {"Target": 1 if options else target}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="class folders; default: generated photos")
    parser.add_argument("--megapixels", type=float, default=12, help="of the generated photos")
    parser.add_argument("--photos", type=int, default=200, help="how many to generate")
    parser.add_argument("--models", default=",".join(TIMM_NAMES))
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--no-pretrained", action="store_true")
    parser.add_argument("--save", type=Path, help="a folder for the result")
    args = parser.parse_args()
    large = args.data is None and args.megapixels >= 12
    target = 3 if large or DEVICE.type == "cuda" else 2
    flags = [f"--image-size={args.image_size}", *(["--no-pretrained"] if args.no_pretrained else [])]
    title, rows = f"classifiers-{args.data.name if args.data else f'synthetic-{args.megapixels:g}mp'}", []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        source = args.data or camera_photos(scratch / "generated", args.photos, args.megapixels)
        data = split_folders(source, scratch / "data")
        for name in args.models.split(","):
            for row in compare(name, data, args.epochs, flags, target, scratch):
                rows.append(row)
                report(title, rows, args.save)  # each time, so that a run that is cut short keeps its rows


if __name__ == "__main__":
    main()
