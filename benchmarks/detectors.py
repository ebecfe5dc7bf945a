"""One network from random weights, trained by teabench and by Ultralytics' own command, and scored by one scorer.

Needs plugins/teabench-ultralytics. Both sides get the same split and image size, and a cold cache. The script takes
a user's round trip: `data export`, Ultralytics' `train` and `val`, `add` and `compare`.

teabench's seconds are those of its whole `run`, which also audits the data, tests and times the model, and writes
the leaderboard. Ultralytics' are those of its `train` alone.
"""

import argparse
import json
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import DEVICE, TEABENCH, report, timed

NETWORK = "yolo11n"
MODEL = f"ultralytics/{NETWORK}"
YOLO = [sys.executable, "-m", "teabench_ultralytics.peer"]
SPEED_OPTIONS = ["cache=ram", "val=False", "plots=False", "deterministic=False"]
PEERS = {
    "defaults": [],
    "speed-options": SPEED_OPTIONS,
    "tuned": [*SPEED_OPTIONS, "batch=4", "nbs=4", "warmup_epochs=1"],
}
"""A short training gains from more steps, which `tuned` takes."""
NMS_IOU = 0.5
"""teabench's, for both sides."""

Row = dict[str, Any]


@dataclass
class Trip:
    work: Path
    data: Path | None
    dataset: str | None
    image_size: int

    def _fresh(self, name: str) -> Path:
        shutil.rmtree(folder := self.work / name, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder

    def _data(self, prefix: str) -> list[str]:
        """The words that say which data to read. `prefix` comes before the path."""
        path = [f"{prefix}{self.data}"] if self.data else []
        return ["--suite=bud", *path, *([f"--dataset={self.dataset}"] if self.dataset else [])]

    def _teabench(self, *words: object) -> str:
        """What an untimed command printed."""
        return timed([*TEABENCH, *words], TEABENCH_CACHE=self.work / "cache")[1]

    def _ap50(self, data: Path, predictions: Path) -> float:
        printed = self._teabench("score", "--suite=bud", f"--truth={data}", f"--predictions={predictions}", "--json")
        return json.loads(printed)["ap50"]

    def ours(self, epochs: int) -> Row:
        folder = self._fresh(f"teabench-{epochs}")
        settings = ["--no-pretrained", "--seeds=1", f"--epochs={epochs}", f"--image-size={self.image_size}"]
        settings.append("--tile-size=0")  # whole photos, as the peer sees them
        command = [*TEABENCH, "run", *self._data("--data="), f"--models={MODEL}", f"--out={folder / 'out'}"]
        seconds, _ = timed([*command, *settings], TEABENCH_CACHE=folder / "cache")
        result = json.loads(next(folder.glob("out/results/*.json")).read_text(encoding="utf-8"))
        validation = max(epoch["val_score"] or 0 for epoch in result["training"]["curve"])
        return row("teabench", epochs, seconds, validation, result["metrics"]["ap50"])

    def theirs(self, setting: str, epochs: int) -> Row:
        folder = self._fresh(setting)
        data = folder / "data"  # its own copy, since it writes its caches there
        self._teabench("data", "export", *self._data(""), f"--to={data}")
        shared = [f"data={data / 'data.yaml'}", f"imgsz={self.image_size}", f"iou={NMS_IOU}", f"project={folder}"]
        shared.append(f"device={DEVICE}")
        train = ["detect", "train", f"model={NETWORK}.yaml", "pretrained=False", f"epochs={epochs}", *PEERS[setting]]
        seconds, _ = timed([*YOLO, *train, *shared], YOLO_CONFIG_DIR=folder)
        scores = []
        for part in ("val", "test"):
            predict = ["detect", "val", f"model={folder / 'train/weights/best.pt'}", f"split={part}", f"name={part}"]
            timed([*YOLO, *predict, "save_json=True", "plots=False", *shared], YOLO_CONFIG_DIR=folder)
            scores.append(self._ap50(data / "data.yaml", folder / part / "predictions.json"))
        return row(f"Ultralytics, {setting}", epochs, seconds, *scores)

    def compare(self, epochs: int) -> None:
        """Add to teabench's leaderboard each peer whose predictions are at hand, and print the paired difference."""
        out = self.work / f"teabench-{epochs}/out"
        for setting in PEERS:
            if out.exists() and (predictions := self.work / setting / "test/predictions.json").exists():
                self._teabench("add", out, f"--name={setting}", f"--predictions={predictions}")
                print(self._teabench("compare", out, MODEL, setting))


def row(program: str, epochs: int, seconds: float, validation: float, test: float) -> Row:
    scores = {"Validation AP50": round(validation, 3), "Test AP50": round(test, 3)}
    print(made := {"Program": program, "Epochs": epochs, "Seconds": round(seconds, 1), **scores}, file=sys.stderr)
    return made


def judged(peer: Row, ours: list[Row]) -> Row:
    """The peer's row, with teabench's lead at equal epochs and its quickest run that scores as well on validation."""
    leads = [100 * (own["Test AP50"] - peer["Test AP50"]) for own in ours if own["Epochs"] == peer["Epochs"]]
    seconds = [own["Seconds"] for own in ours if own["Validation AP50"] >= peer["Validation AP50"]]
    return peer | {
        "teabench's lead (target -2)": f"{leads[0]:+.1f}" if leads else "",
        "teabench is faster by (target 2)": f"{peer['Seconds'] / min(seconds):.2f}" if seconds else "",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, help="default: the synthetic demo data")
    parser.add_argument("--dataset", help="a dataset spec, such as pear640")
    parser.add_argument("--epochs", type=int, default=12, help="for both sides")
    parser.add_argument("--shorter", type=int, nargs="*", default=[3, 7], help="the epochs of teabench's further runs")
    parser.add_argument("--image-size", type=int, default=320)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=["speed-options", "tuned"])
    parser.add_argument("--only", choices=["teabench", "peer"], help="other rows stay as they are in --save")
    parser.add_argument("--work", type=Path, help="a folder that keeps the runs, for comparing them after --only")
    parser.add_argument("--save", type=Path, help="a folder for the result")
    args = parser.parse_args()
    name = f"detectors-{args.data.name if args.data else 'synthetic'}"
    rows: list[Row] = []
    if args.only and args.save and (stored := args.save / f"{name}.json").exists():
        rows = json.loads(stored.read_text(encoding="utf-8"))["rows"]

    with tempfile.TemporaryDirectory() as scratch:
        trip = Trip((args.work or Path(scratch)).resolve(), args.data, args.dataset, args.image_size)
        if args.only != "peer":
            rows += [trip.ours(epochs) for epochs in dict.fromkeys([args.epochs, *args.shorter])]
        if args.only != "teabench":
            rows += [trip.theirs(setting, args.epochs) for setting in args.peers]
        trip.compare(args.epochs)
    rows = list({(one["Program"], one["Epochs"]): one for one in rows}.values())  # the newest of each
    ours = [own for own in rows if own["Program"] == "teabench"]
    report(name, [*ours, *(judged(peer, ours) for peer in rows if peer not in ours)], args.save)


if __name__ == "__main__":
    main()
