"""Run the GPU tests, time every model and run the speed benchmarks, offline, and write one archive.

This is the main program of the bundle that gpu_bundle.py writes, so it imports the standard library alone.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

ARCHIVE = "teabench-run.zip"
SECONDS, _RESERVE_SECONDS, _SAVE_SECONDS = 540, 10, 5
_OVERDRAFT = 2
"""A stage may take this many times its share of the time that is left, since most need less than theirs."""
_KEPT = ("*.log", "doctor.json", "benchmarks/*.json", "runs/*/results/*.json", "runs/*/models/*/error.log")
_WRITE_PHOTOS = """
import pathlib, sys
sys.path.insert(0, "benchmarks")
from photos import camera_photos
camera_photos(pathlib.Path("fruit"), int(sys.argv[1]), megapixels=0.1)
"""


class Stage(NamedTuple):
    share: int
    arguments: Sequence[str]
    """Of Python."""


class Sizes(NamedTuple):
    tests: str
    """Which of them, for pytest's -k."""
    photos: int
    cultivar: str
    bud: str
    timing: str
    classifiers: str
    steps: str
    detectors: str


SIZES = {
    "cuda": Sizes(
        tests="test",
        photos=200,
        cultivar="--image-size=224 --epochs=3",
        bud="--image-size=640 --epochs=10",
        timing="--seconds=6",
        classifiers="--photos=400 --epochs=20",
        steps="--models=efficientnet-b0,yolov5s",
        detectors="--epochs=25 --shorter=12",
    ),
    "cpu": Sizes(
        tests="not shapes_are_fixed or yolov5-lite",
        photos=40,
        cultivar="--image-size=80 --epochs=1",
        bud="--image-size=64 --epochs=1",
        timing="--seconds=0.1",
        classifiers="--photos=60 --epochs=1 --image-size=32",
        steps="--models=yolov5-lite --image-size=32",
        detectors="--epochs=1 --shorter=1 --image-size=64 --peers=tuned",
    ),
}


def stages(device: str, work: Path) -> dict[str, Stage]:
    """In the order of their worth. Each runs in the unpacked bundle, and writes under `work`."""
    sizes, save = SIZES[device], f"--save={work / 'benchmarks'}"
    found = {
        "doctor": Stage(4, ["-m", "teabench", "doctor", "--json"]),
        "tests": Stage(6, ["-m", "pytest", "-v", "--tb=short", "-k", sizes.tests, "tests/test_gpu.py"]),
        "photos": Stage(1, ["-c", _WRITE_PHOTOS, str(sizes.photos)]),
    }
    for suite, settings in (("cultivar", f"--data=fruit {sizes.cultivar}"), ("bud", f"--tile-size=0 {sizes.bud}")):
        out, brief = work / "runs" / suite, ["--seeds=1", "--no-pretrained", "--no-figures", *settings.split()]
        found[f"train-{suite}"] = Stage(5, ["-m", "teabench", "run", f"--suite={suite}", f"--out={out}", *brief])
        found[f"time-{suite}"] = Stage(3, ["-m", "teabench", "time", str(out), sizes.timing])
    generated = ["--megapixels=0.25", "--models=efficientnet-b0", "--no-pretrained"]
    found["classifiers"] = Stage(8, ["benchmarks/classifiers.py", *generated, *sizes.classifiers.split(), save])
    found["steps"] = Stage(1, ["benchmarks/steps.py", *sizes.steps.split(), save])
    if find_spec("teabench_ultralytics"):
        found["detectors"] = Stage(4, ["benchmarks/detectors.py", *sizes.detectors.split(), save])
    return found


def install(bundle: Path, folder: Path, device: str) -> dict[str, str]:
    """Unpack the bundle and its wheels, and return the environment in which they are used."""
    with zipfile.ZipFile(bundle) as packed:
        packed.extractall(folder)
    for path in folder.glob("wheels/*.whl"):
        with zipfile.ZipFile(path) as wheel:
            wheel.extractall(folder / "site-packages")  # by this name, teabench tells libraries from edited code
    (folder / "tmp").mkdir()
    first_gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    return os.environ | {
        "PYTHONPATH": str(folder / "site-packages"),
        "PYTHONUNBUFFERED": "1",
        "TMPDIR": str(folder / "tmp"),
        "TEABENCH_CACHE": str(folder / "cache"),
        "TEABENCH_TEST_DEVICE": device,
        "CUDA_VISIBLE_DEVICES": first_gpu if device == "cuda" else "",
        "HF_HUB_OFFLINE": "1",
    }


@contextmanager
def process_group() -> Iterator[int]:
    """A group whose processes are all killed when this block ends, or when this process dies in any way.

    Its leader waits for the end of a pipe that only this process holds.
    """
    with subprocess.Popen(["sh", "-c", "read line; kill -s KILL 0"], stdin=subprocess.PIPE, process_group=0) as leader:
        yield leader.pid


def wait(process: subprocess.Popen[bytes], seconds: float, meanwhile: Callable[[], None]) -> str:
    """The verdict on a process that gets this long."""
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        with suppress(subprocess.TimeoutExpired):
            return "failed" if process.wait(min(left, _SAVE_SECONDS)) else "ok"
        meanwhile()
    return "out of time"


@dataclass
class Trip:
    """Runs stages in `folder`, and keeps the archive up to date with what they write under `work`."""

    folder: Path
    work: Path
    archive: Path
    environment: Mapping[str, str]
    outcomes: dict[str, dict[str, object]] = field(default_factory=dict)

    def save(self) -> None:
        draft = self.archive.with_suffix(".part")
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("stages.json", json.dumps(self.outcomes, indent=1))
            for path in sorted(path for pattern in _KEPT for path in self.work.glob(pattern)):
                with suppress(FileNotFoundError):  # a running stage has just replaced it
                    archive.writestr(path.relative_to(self.work).as_posix(), path.read_bytes())
        draft.replace(self.archive)

    def run_one(self, name: str, stage: Stage, seconds: float) -> None:
        """Its messages go to NAME.log, and so does its output, unless that is JSON."""
        self.outcomes[name], start = {"verdict": "cut short"}, time.monotonic()
        self.save()
        log = self.work / f"{name}.log"
        output = log.with_suffix(".json") if "--json" in stage.arguments else log
        with log.open("ab") as stderr, output.open("ab") as stdout, process_group() as group:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            command = [sys.executable, *stage.arguments]
            process = subprocess.Popen(command, cwd=self.folder, env=self.environment, process_group=group, **streams)
            verdict = wait(process, seconds, self.save)
        process.wait()
        self.outcomes[name] = {"verdict": verdict, "seconds": round(time.monotonic() - start)}
        print(f"{name}: {verdict}, {self.outcomes[name]['seconds']} s", flush=True)

    def run(self, todo: Mapping[str, Stage], deadline: float, go_on: Callable[[], bool] = lambda: True) -> bool:
        """Whether every stage went well. One that fails or overruns does not stop the others."""
        self.outcomes = {name: {"verdict": "not run"} for name in todo}
        shares = sum(stage.share for stage in todo.values())
        try:
            for name, stage in todo.items():
                if (left := deadline - time.monotonic()) <= 0:
                    break
                self.run_one(name, stage, left * min(1, _OVERDRAFT * stage.share / shares))
                shares -= stage.share
                if not go_on():
                    break
        finally:
            self.save()
        return all(outcome["verdict"] == "ok" for outcome in self.outcomes.values())


def has_device(work: Path, device: str) -> bool:
    """Whether the doctor found this kind of device. If not, what it did find is printed."""
    report = (work / "doctor.json").read_text(encoding="utf-8")
    with suppress(ValueError, IndexError):
        if json.loads(report)["devices"][0]["name"].startswith(device):
            return True
    print(f"Found no working {device} device.", report, (work / "doctor.log").read_text(errors="replace"), sep="\n")
    return False


def main() -> None:
    start, bundle = time.monotonic(), Path(sys.argv[0])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help=f"a folder for {ARCHIVE}")
    parser.add_argument("--device", choices=SIZES, default="cuda", help="cpu is a rehearsal, at small sizes")
    parser.add_argument("--seconds", type=float, default=SECONDS, help="for the whole command")
    parser.add_argument("--only", help="stages, with commas; doctor and photos always run")
    args = parser.parse_args()
    if not zipfile.is_zipfile(bundle):
        parser.error("this runs from a bundle. Write one with gpu_bundle.py")
    if (archive := args.out / ARCHIVE).exists():
        parser.error(f"{archive} exists. Move it, or give another folder")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, frame: sys.exit(128 + number))  # so that the archive is saved
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder, work = Path(scratch), Path(scratch, "work")
        todo = stages(args.device, work)
        wanted = {"doctor", "photos", *(args.only.split(",") if args.only else todo)}
        if unknown := wanted - todo.keys():
            parser.error(f"there is no stage '{unknown.pop()}'. There are {', '.join(todo)}")
        work.mkdir()
        args.out.mkdir(parents=True, exist_ok=True)
        trip = Trip(folder, work, archive, install(bundle, folder, args.device))
        chosen = {name: stage for name, stage in todo.items() if name in wanted}
        passed = trip.run(chosen, start + args.seconds - _RESERVE_SECONDS, lambda: has_device(work, args.device))
    print(archive)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
