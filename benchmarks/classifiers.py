"""teabench beside timm: whole commands, a cold cache, and the same model, rate, split, size and epochs."""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import mean
from typing import Any

from common import DEVICE, TEABENCH, report, split_of, timed
from photos import camera_photos
from teabench.data.records import SPLITS
from teabench.extensions.registry import Registry
from teabench.files import slug

TIMM_NAMES = {"efficientnet-b0": "efficientnet_b0.ra_in1k", "resnet50": "resnet50.tv_in1k"}
PEERS = {"defaults": [], "channels-last": ["--channels-last"], "amp": ["--channels-last", "--amp"]}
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


Row = dict[str, Any]


def measure(name: str, epochs: int, data: Path, args: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    """Seconds are the first seed's, and accuracy is the mean over all."""

    def row(program: str, seconds: float, accuracies: Iterable[float]) -> Row:
        facts = {"Model": name, "Epochs": epochs, "Seeds": args.seeds, "Program": program}
        return facts | {"Seconds": round(seconds, 1), "Test accuracy (%)": round(100 * mean(accuracies), 1)}

    flags = [f"--image-size={args.image_size}", *(["--no-pretrained"] if args.no_pretrained else [])]
    rate, out = Registry().model(name).recipe.learning_rate or args.lr, scratch / f"{slug(name)}-{epochs}"
    command = [*TEABENCH, "run", "--suite=cultivar", f"--data={data}", f"--models={name}", f"--out={out}", *flags]
    command += [f"--lr={rate}", f"--epochs={epochs}"]
    seconds, _ = timed([*command, "--seeds=1"], TEABENCH_CACHE=f"{out}-cache")
    if args.seeds > 1:
        timed([*command, f"--seeds={args.seeds}"], TEABENCH_CACHE=f"{out}-cache")
    yield row(
        "teabench", seconds, (json.loads(path.read_text())["metrics"]["oa"] for path in out.glob("results/*.json"))
    )
    peer = [sys.executable, Path(__file__).with_name("peer_timm.py"), data]
    peer += [TIMM_NAMES.get(name, name.removeprefix("timm/")), rate, epochs, *flags]
    for setting in args.peers:
        runs = [timed([*peer, *PEERS[setting], f"--seed={seed}"]) for seed in range(args.seeds)]
        yield row(f"timm, {setting}", runs[0][0], (float(printed) for _, printed in runs))


def judged(row: Row, rows: list[Row]) -> Row:
    """A peer's row, with how many times faster teabench is at equal epochs, and in its quickest run that is as good."""
    if row["Program"] == "teabench":
        return row
    ours = [own for own in rows if own["Program"] == "teabench" and own["Model"] == row["Model"]]
    equal = next(own["Seconds"] for own in ours if own["Epochs"] == row["Epochs"])
    as_good = [own["Seconds"] for own in ours if own["Test accuracy (%)"] >= row["Test accuracy (%)"]]
    return row | {
        "Faster at equal epochs": f"{row['Seconds'] / equal:.2f}",
        "Faster to that accuracy": f"{row['Seconds'] / min(as_good):.2f}" if as_good else "",
        "Target": 3 if DEVICE.type == "cuda" else 2,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="class folders; default: generated photos")
    parser.add_argument("--megapixels", type=float, default=12, help="of the generated photos")
    parser.add_argument("--photos", type=int, default=200, help="how many to generate")
    parser.add_argument("--models", default=",".join(TIMM_NAMES))
    parser.add_argument("--lr", type=float, default=1e-4, help="for a model that states none")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--epochs", type=int, nargs="+", default=[10], help="both programs run for each number")
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--no-pretrained", action="store_true")
    parser.add_argument("--save", type=Path, help="a folder for the result")
    args = parser.parse_args()
    title = f"classifiers-{args.data.name if args.data else f'synthetic-{args.megapixels:g}mp'}"
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        source = args.data or camera_photos(scratch / "generated", args.photos, args.megapixels)
        data = split_folders(source, scratch / "data")
        for name in args.models.split(","):
            rows = [row for epochs in args.epochs for row in measure(name, epochs, data, args, scratch)]
            report(f"{title}-{name.rpartition('/')[2]}", [judged(row, rows) for row in rows], args.save)


if __name__ == "__main__":
    main()
