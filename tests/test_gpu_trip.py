"""The run on an offline machine and the import of its archive, with stand-ins for its stages."""

import json
import shutil
import signal
import subprocess
import sys
import time
import zipfile

import psutil
import pytest

from gpu_import import REHEARSAL, file_away
from gpu_run import Stage, Trip, has_device
from helpers import ROOT, edit, write
from teabench import TeabenchError
from teabench.results.store import Store

LINGERS = """
import subprocess, sys, time
print(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"]).pid, flush=True)
time.sleep(float(sys.argv[1]))
"""
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the bundle is for Linux")


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(log):
    try:
        return psutil.Process(int(log.read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def verdicts(archive):
    with zipfile.ZipFile(archive) as opened:
        return {name: outcome["verdict"] for name, outcome in json.loads(opened.read("stages.json")).items()}


def test_a_stage_that_fails_or_overruns_stops_no_other_and_leaves_no_process(tmp_path):
    trip = Trip(tmp_path, tmp_path, tmp_path / "run.zip", {})
    todo = {
        "fails": Stage(10, ["-c", "raise SystemExit('why')"]),
        "hangs": Stage(1, ["-c", LINGERS, "60"]),
        "ends": Stage(39, ["-c", LINGERS, "0"]),
    }
    assert not trip.run(todo, time.monotonic() + 40)
    assert verdicts(trip.archive) == {"fails": "failed", "hangs": "out of time", "ends": "ok"}
    assert zipfile.Path(trip.archive, "fails.log").read_text() == "why\n"
    soon(lambda: has_ended(tmp_path / "hangs.log") and has_ended(tmp_path / "ends.log"))


def test_a_killed_run_keeps_its_finished_stages_and_leaves_no_process(tmp_path):
    script = f"""
import pathlib, time
from gpu_run import Stage, Trip
here = pathlib.Path({str(tmp_path)!r})
todo = dict(first=Stage(1, ["-c", "pass"]), second=Stage(1, ["-c", {LINGERS!r}, "60"]), third=Stage(1, []))
Trip(here, here, here / "run.zip", dict()).run(todo, time.monotonic() + 600)
"""
    log = tmp_path / "second.log"
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT / "benchmarks") as running:
        soon(lambda: log.exists() and log.read_text().strip())
        running.send_signal(signal.SIGKILL)
    soon(lambda: has_ended(log))
    assert verdicts(tmp_path / "run.zip") == {"first": "ok", "second": "cut short", "third": "not run"}


def keep_one_timing(result):
    result["timings"] = [timing for timing in result["timings"] if timing["runtime"] == "torch"][:1]


def unpacked(folder, device, hardware=None):
    """As an archive holds them: one model's timed result, and the doctor's device."""
    (folder / "runs/bud/results").mkdir(parents=True)
    shutil.copy(ROOT / "leaderboards/bud/demo-bud/results/yolov5s-seed0.json", folder / "runs/bud/results")
    edit(folder / "runs/bud/results/yolov5s-seed0.json", keep_one_timing)
    (result,) = Store(folder / "runs/bud").results().values()
    found = {"name": device, "hardware": hardware or result.timings[0].hardware}
    versions = dict.fromkeys(("teabench", "python", "torch", "timm"), "1")
    write(folder / "doctor.json", json.dumps({"devices": [found], "versions": versions}))
    write(folder / "doctor.log", "")
    write(folder / "stages.json", json.dumps({"tests": {"verdict": "failed"}}))
    return result.timings[0]


@pytest.mark.parametrize("device", ["cpu", "cuda:0"])
def test_an_archive_is_filed_under_the_device_that_ran_it(tmp_path, device):
    timing = unpacked(tmp_path, device)
    assert has_device(tmp_path, "cuda") == (device == "cuda:0")
    folder = file_away(tmp_path, tmp_path / "results")
    page = (folder / "README.md").read_text(encoding="utf-8")
    assert (folder.name == REHEARSAL) == ("no GPU figure" in page) == (device == "cpu")
    assert all(words in page for words in (f"{timing.median_ms:.2f}", "failed", "Not timed:", "yolov5-lite"))
    assert json.loads((folder / "latency-bud.json").read_text())["rows"][0]["median_ms"] == timing.median_ms


def test_a_cpus_figures_are_never_filed_under_a_gpu(tmp_path):
    unpacked(tmp_path, "cuda:0", "NVIDIA H100")
    with pytest.raises(TeabenchError, match="holds figures from"):
        file_away(tmp_path, tmp_path / "results")
    assert not (tmp_path / "results").exists()
