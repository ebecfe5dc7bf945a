"""What the benchmarks share."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

from teabench.backend import devices
from teabench.backend.allocator import ALLOCATOR
from teabench.backend.hardware import hardware, versions
from teabench.data.dataset import Dataset
from teabench.data.split import Split, one_split
from teabench.extensions.registry import Registry
from teabench.interface.model import Model
from teabench.results.store import Store
from teabench.runs.inputs import resolve
from teabench.runs.plan import Effort, Planner
from teabench.training.loop import Trainer
from teabench.training.tuning import RATES

TEABENCH = [sys.executable, "-m", "teabench"]
DEVICE = devices.select(devices.find_devices()[0])


def like_a_worker() -> None:
    """Start this script again with the allocator settings that teabench's workers have."""
    if not ALLOCATOR.keys() <= os.environ.keys():
        sys.exit(subprocess.call([sys.executable, *sys.argv], env=ALLOCATOR | os.environ))


def timed(command: list[object], **environment: object) -> tuple[float, str]:
    """The seconds that a whole command takes, and what it printed."""
    start = time.perf_counter()
    done = subprocess.run(
        [str(word) for word in command],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr[-3000:]}")
    return time.perf_counter() - start, done.stdout


def trainer(model: Model, precision: str = "auto", **settings) -> Trainer:
    """The trainer that `teabench run` would make for this model, from random weights on the demo data."""
    inputs = resolve(Registry(), model.suite, None, {}, seeds=1, pretrained=False, **settings)
    dataset, splits = inputs.for_training()
    with tempfile.TemporaryDirectory() as scratch:
        planner = Planner(inputs, dataset, splits, Effort(precision), {model.name: ""}, Store(scratch))
        job = planner.job(model.name, splits.of(None), 0)
    made = Trainer(job, model, DEVICE, job.recipe.learning_rate or RATES[0])
    made.network.train()
    return made


def split_of(data: Path | None, suite: str, **options) -> tuple[Dataset, Split]:
    """The data, and the one split that teabench trains on when it is asked for seeds and not for folds."""
    inputs = resolve(Registry(), suite, data, options, seeds=1)
    dataset = inputs.load(pixels=False)
    return dataset, one_split(dataset.records, inputs.protocol).of(None)


def report(name: str, rows: list[dict[str, object]], folder: Path | None) -> None:
    """Print a table and, given a folder, write it there as JSON with its hardware."""
    print(f"{name}, measured on {hardware(DEVICE)}\n\n{tabulate(rows, 'keys', 'github', disable_numparse=True)}\n")
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        machine = {"hardware": hardware(DEVICE), "precision": devices.fast_precision(DEVICE), "versions": versions()}
        record = machine | {"rows": rows}
        (folder / f"{name}.json").write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
