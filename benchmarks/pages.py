"""The CPU time and peak memory of `teabench leaderboard` on large synthetic results of detectors (Linux)."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from teabench import DetectionOutcomes
from teabench.results.store import Store, read_result

TEMPLATE = next((Path(__file__).parents[1] / "leaderboards/bud/demo-bud/results").glob("*.json"))
FOLDS, OBJECTS, DETECTIONS = 5, 20, 300
"""The last two are for each image. A detector keeps at most 300."""


def outcomes(fold: int, images: int) -> DetectionOutcomes:
    """Most detections are weak false alarms, as a real detector's are."""
    rng, shape = np.random.default_rng(fold), (images, DETECTIONS)
    scores = np.sort(rng.beta(0.3, 5, shape), 1)[:, ::-1].clip(0.001).round(5)
    hits = (np.arange(DETECTIONS) < OBJECTS) & (rng.random(shape) < 0.8)
    return DetectionOutcomes(
        classes=("bud",),
        groups=range(fold * images, (fold + 1) * images),
        threshold=0.25,
        objects=[(OBJECTS,)] * images,
        objects_by_size=[((OBJECTS,), (0,), (0,))] * images,
        detections=[DETECTIONS] * images,
        labels=[0] * scores.size,
        scores=scores.ravel().tolist(),
        matched=(hits * (2 ** rng.integers(1, 11, shape) - 1)).ravel().tolist(),
        sizes=np.where(hits, 0, rng.integers(0, 3, shape)).ravel().tolist(),
    )


def write(folder: Path, models: int, images: int) -> None:
    """The models of one fold have the same outcomes, each in a file of its own."""
    store, template = Store(folder), read_result(TEMPLATE)
    for fold in range(FOLDS):
        own = outcomes(fold, images)
        changes = {"model": "MODEL", "fold": fold, "seed": fold, "outcomes": own, "evaluations": (), "timings": ()}
        changes["metrics"] = template.task.scores(own)
        changes["protocol"] = template.protocol.model_copy(update={"folds": FOLDS, "seeds": 1})
        changes["dataset"] = template.dataset.model_copy(update={"images": template.dataset.images | {"test": images}})
        store.save(result := template.model_copy(update=changes))
        path = store.result_path(result.run)
        for model in range(models):
            path.with_name(f"{model}-{path.name}").write_bytes(path.read_bytes().replace(b"MODEL", b"m%d" % model))
        path.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=10, help=f"each has a result for each of {FOLDS} folds")
    parser.add_argument("--images", type=int, default=10_000, help="in each result")
    parser.add_argument("--save", type=Path, help="a folder for the result")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak starts from its parent's size, so this process stays small and another writes the files.
        subprocess.run(
            [sys.executable, __file__, "--write", folder, f"{options.models}", f"{options.images}"], check=True
        )
        command = subprocess.Popen([sys.executable, "-m", "teabench", "leaderboard", folder], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(command.pid, 0)
    if status:
        sys.exit("`teabench leaderboard` failed.")
    from common import report  # imports torch

    row = {"Results": FOLDS * options.models, "Images in each": options.images, "Detections an image": DETECTIONS}
    row |= {"CPU seconds": round(usage.ru_utime + usage.ru_stime), "Peak MB": usage.ru_maxrss // 1024}
    report("pages", [row | {"Target": "2 GB for 50 results of 10,000"}], options.save)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        write(Path(sys.argv[2]), *map(int, sys.argv[3:]))
    else:
        main()
