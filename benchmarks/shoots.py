"""The first of five folds of the tea shoots: the time from a cold start to its result file, and its scores."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

from common import TEABENCH, report
from teabench.results.store import Store


def first_fold(model: str, epochs: int, data: Path | None, scratch: Path) -> dict[str, object]:
    command = [*TEABENCH, "run", "--suite=bud", "--dataset=tea-shoots", "--folds=5", f"--models={model}"]
    command += [f"--epochs={epochs}", f"--out={scratch / 'out'}", *([f"--data={data}"] if data else [])]
    start = time.perf_counter()
    with subprocess.Popen(command, env=os.environ | {"TEABENCH_CACHE": str(scratch / "cache")}) as process:
        while not any(scratch.glob("out/results/[!.]*.json")):
            if process.poll() is not None:
                raise SystemExit(f"{command} failed")
            time.sleep(1)
        seconds = time.perf_counter() - start
        process.terminate()
    (result,) = Store(scratch / "out").results().values()
    scores = {"Validation AP50": f"{result.training.best_score:.3f}", "Test AP50": f"{result.metrics['ap50']:.3f}"}
    return {"Model": model, "Epochs": epochs, "Seconds": round(seconds), **scores}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="default: downloaded, which is then timed too")
    parser.add_argument("--models", default="yolov5s,yolo/resnet18.a1_in1k")
    parser.add_argument("--epochs", type=int, nargs="+", required=True, help="for each model")
    parser.add_argument("--save", type=Path, help="a folder for the result")
    args, rows = parser.parse_args(), []
    for model, epochs in zip(args.models.split(","), args.epochs, strict=True):
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(first_fold(model, epochs, args.data, Path(scratch)))
        report("shoots", rows, args.save)


if __name__ == "__main__":
    main()
