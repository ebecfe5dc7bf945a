"""The time to a validation score, beside an earlier release: whole commands, a cold cache, the same split."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import mean

import teabench
from common import TEABENCH, report, timed
from teabench.extensions.registry import Registry

ROOT = Path(__file__).parents[1]


def checkout(commit: str, target: Path) -> Path:
    target.mkdir()
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "x"], cwd=target, input=archive, check=True)
    return target


def measure(source: Path, arguments: list[str], seeds: int, out: Path) -> tuple[float, float]:
    """The seconds for the first seed, and the mean over all seeds of the best validation score."""
    places = {"PYTHONPATH": os.pathsep.join(map(str, (source, source / "plugins"))), "PYTHONSAFEPATH": 1}
    command, cache = [*TEABENCH, "run", *arguments, f"--out={out}"], f"{out}-cache"
    seconds, _ = timed([*command, "--seeds=1"], TEABENCH_CACHE=cache, **places)
    if seeds > 1:
        timed([*command, f"--seeds={seeds}"], TEABENCH_CACHE=cache, **places)
    curves = [json.loads(path.read_text())["training"]["curve"] for path in out.glob("results/*.json")]
    return seconds, mean(max(epoch["val_score"] or 0 for epoch in curve) for curve in curves)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model")
    parser.add_argument("--then", type=int, nargs="+", required=True, help="epochs; the first sets the score to reach")
    parser.add_argument("--now", type=int, nargs="+", required=True, help="epochs, tried in turn until one reaches it")
    parser.add_argument("--batch-size", type=int, nargs=2, default=[16, 16], metavar=("THEN", "NOW"))
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--commit", default="e206455", help="default: release 0.1.0")
    parser.add_argument("--save", type=Path, help="a folder for the result")
    args = parser.parse_args()
    suite, rows = Registry().model(args.model).suite, []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        teabench.export_data(args.data, suite, to=scratch / "data")
        sources = {args.commit: checkout(args.commit, scratch / "release"), "now": ROOT}
        for (name, source), counts, batch in zip(sources.items(), (args.then, args.now), args.batch_size, strict=True):
            for epochs in counts:
                settings = {"suite": suite, "data": scratch / "data", "models": args.model, "epochs": epochs}
                settings |= {"batch-size": batch, "image-size": args.image_size}
                arguments = [f"--{option}={value}" for option, value in settings.items()]
                seconds, score = measure(source, arguments, args.seeds, scratch / f"{name}-{epochs}")
                row = {"Code": name, "Epochs": epochs, "Batch": batch, "Seeds": args.seeds}
                rows.append(row | {"Seconds": round(seconds, 1), "Validation score": round(score, 3)})
                rows[-1]["Share of the first's time"] = f"{seconds / rows[0]['Seconds']:.2f}"
                if source == ROOT and rows[-1]["Validation score"] >= rows[0]["Validation score"]:
                    break
    report(f"release-{args.data.name}-{args.model}", rows, args.save)


if __name__ == "__main__":
    main()
