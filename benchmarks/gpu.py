"""Everything that needs a GPU, within ten minutes and with no network: random weights and generated data.

Runs the GPU tests, trains and times every model briefly, and runs the speed benchmarks. Each stage's
output goes to a file in the given folder. A stage that fails or overruns does not stop the others.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from common import DEVICE, TEABENCH

HERE = Path(__file__).parent
BUDGET_SECONDS = 570


def stages(out: Path, scratch: Path) -> dict[str, tuple[int, list[object]]]:
    """Each stage's share of the time, and its command."""
    brief = ["--epochs=1", "--seeds=1", "--batch-size=16", "--no-pretrained"]
    save, python = f"--save={out}", sys.executable
    generated = ["--megapixels=0.25", "--photos=400", "--models=efficientnet-b0", "--no-pretrained"]
    found = {
        "tests": (5, [python, "-m", "pytest", "-q", HERE.parent / "tests/test_gpu.py"]),
        "cultivar": (
            3,
            [*TEABENCH, "run", "--suite=cultivar", "--image-size=224", *brief, f"--out={scratch}/cultivar"],
        ),
        "bud": (3, [*TEABENCH, "run", "--suite=bud", "--image-size=640", *brief, f"--out={scratch}/bud"]),
        "steps": (1, [python, HERE / "steps.py", "--models=efficientnet-b0,yolov5s", save]),
        "classifiers": (4, [python, HERE / "classifiers.py", *generated, "--epochs=20", save]),
        "detectors": (4, [python, HERE / "detectors.py", "--epochs=25", save]),
    }
    if not find_spec("ultralytics"):
        print("detectors: skipped, since ultralytics is not installed")
        del found["detectors"]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the results")
    out = parser.parse_args().out
    if DEVICE.type != "cuda":
        sys.exit("This needs a CUDA device.")
    out.mkdir(parents=True, exist_ok=True)
    deadline, failed = time.monotonic() + BUDGET_SECONDS, False
    with tempfile.TemporaryDirectory() as folder:
        todo = stages(out, Path(folder))
        for name, (share, command) in list(todo.items()):
            limit = (deadline - time.monotonic()) * share / sum(share for share, _ in todo.values())
            del todo[name]
            with (out / f"{name}.log").open("w") as log:
                try:
                    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
                    code = subprocess.call(
                        list(map(str, command)), stdout=log, stderr=log, env=environment, timeout=limit
                    )
                    verdict = "failed" if code else "ok"
                except subprocess.TimeoutExpired:
                    verdict = f"stopped after {limit:.0f} s"
            print(f"{name}: {verdict}", flush=True)
            failed |= verdict != "ok"
            if (results := Path(folder, name, "results")).exists():
                shutil.copytree(results, out / name / "results", dirs_exist_ok=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
