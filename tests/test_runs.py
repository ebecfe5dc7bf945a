"""Running, running again, and surviving what goes wrong."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import psutil
import pytest

import teabench
from helpers import TEABENCH, TINY, class_folder, cli, load, planner, run, snapshot, write
from teabench import TeabenchError, files
from teabench.results.store import Store
from teabench.runs.privacy import publishable

posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")


def copy(out, tmp_path):
    return shutil.copytree(out, tmp_path / "out")


def weight_times(out):
    return {path.parent.name: path.stat().st_mtime_ns for path in out.glob("models/*/weights.safetensors")}


def test_a_run_learns_and_its_predictions_give_its_scores(classified, detected):
    for out, suite, suffix, headline in ((classified, "cultivar", "csv", "oa"), (detected, "bud", "json", "ap50")):
        for path in out.glob("results/*.json"):
            result = json.loads(path.read_text())
            predictions = out / "models" / path.stem / f"predictions.{suffix}"
            scores = teabench.score(
                suite, out / f"models/test-truth.{suffix}", predictions, threshold=result["metrics"].get("threshold")
            )
            of_probabilities = dict.fromkeys(["auroc", "top2", "ece"] if suite == "cultivar" else [])
            assert scores == result["metrics"] | of_probabilities
            assert scores[headline] > 0.4
            assert 0 < result["timings"][0]["median_ms"] <= result["timings"][0]["p90_ms"]


def test_results_hold_no_names_or_paths(classified, photos):
    text = (classified / "results/tiny-seed0.json").read_text() + (classified / "README.md").read_text()
    assert not any(secret in text for secret in ("0.png", str(photos.parent), str(TINY.parent), str(classified)))


def test_a_job_holds_nothing_that_tells_a_test_label_and_seeds_never_move_the_split(photos, tmp_path):
    made = planner(photos, tmp_path, seeds=2)
    first, second = made.plan().jobs
    assert (first.train, first.val, first.test) == (second.train, second.val, second.test)

    (split,) = made.splits.each
    relabelled = [
        replace(record, label="red", group="g", tags={"a": "b"}, file="red/1.png") if part == "test" else record
        for record, part in zip(split.records, split.parts, strict=True)
    ]
    assert made.job("tiny", replace(split, records=relabelled), 0) == first


def test_only_what_is_missing_is_trained_and_a_seed_reproduces(classified, photos, tmp_path):
    out = copy(classified, tmp_path)
    before, page = weight_times(out), (out / "README.md").read_bytes()
    run(photos, out, models="tiny,tiny-wide", seeds=2, figures=True)
    assert (weight_times(out), (out / "README.md").read_bytes()) == (before, page)

    (out / "results/tiny-seed1.json").unlink()
    assert len(run(photos, out, seeds=3).results) == 5
    assert {name for name, stamp in weight_times(out).items() if before.get(name) != stamp} == {
        "tiny-seed1",
        "tiny-seed2",
    }
    predictions = [
        (root / f"models/tiny-seed{seed}/predictions.csv").read_text()
        for root, seed in ((classified, 1), (out, 1), (out, 0))
    ]
    assert predictions[0] == predictions[1] != predictions[2]


@pytest.mark.parametrize("change", ["setting", "label", "plugin"])
def test_a_change_sets_old_results_aside_and_the_old_command_gets_them_back(
    classified, photos, tmp_path, change, capsys
):
    out, data, settings = copy(classified, tmp_path), shutil.copytree(photos, tmp_path / "photos"), {}
    if change == "setting":
        settings = {"epochs": 1}
    elif change == "label":
        (data / "red/0.png").rename(data / "blue/moved.png")
    else:
        settings = {"plugins": [write(tmp_path / "tiny.py", TINY.read_text().replace("Dropout(0.1)", "Dropout(0.2)"))]}
    old = {result.key for result in Store(out).results().values() if result.model == "tiny"}
    assert not old & {result.key for result in run(data, out, **settings).results}
    assert "superseded" in capsys.readouterr().err
    run(photos, out, models="tiny,tiny-wide", seeds=2)
    assert weight_times(out) == weight_times(classified)


def test_new_conditions_reach_the_tables_without_training(detected, buds, tmp_path):
    out, data = copy(detected, tmp_path), shutil.copytree(buds, tmp_path / "buds")
    assert "F1 by illumination" not in (out / "README.md").read_text()
    write(data / "metadata.csv", (buds / "metadata.csv").read_text().replace("weather", "illumination"))
    run(data, out, "bud", models="yolov5-lite", image_size=64, tile_size=0, epochs=22, batch_size=4)
    assert "F1 by illumination" in (out / "README.md").read_text()
    assert weight_times(out) == weight_times(detected)


def arguments(data, out, models="tiny", epochs=3):
    options = {"data": data, "out": out, "plugin": TINY, "models": models, "epochs": epochs, "device": "cpu"}
    return [
        "run",
        "--suite=cultivar",
        "--seeds=1",
        "--image-size=32",
        "--batch-size=8",
        "--no-figures",
        *(f"--{k}={v}" for k, v in options.items()),
    ]


def test_each_failure_costs_its_own_run_alone(photos, tmp_path):
    done = cli(*arguments(photos, tmp_path, "raises,dies,tiny,nan,exhausts,absent"))
    page = (tmp_path / "README.md").read_text()
    assert (done.returncode, done.stdout.strip()) == (1, str(tmp_path / "README.md"))
    assert "Traceback" not in done.stderr
    assert "leaked" not in done.stderr
    assert [path.name for path in tmp_path.glob("results/*")] == ["tiny-seed0.json"]
    for cause in (
        "ValueError: a bug near tiny.py (tiny.py, line",
        "worker process",
        "not finite",
        "Out of memory",
        "flux capacitor",
    ):
        assert cause in page
    assert "Traceback" in (tmp_path / "models/raises-seed0/error.log").read_text()


@pytest.mark.parametrize(
    ("cause", "published"),
    [
        (
            r"cannot open '/home/li wei/x/a.py' or C:\Users\li\b.py; see https://example.org/a/b for timm/c, 1/2",
            "cannot open 'a.py' or b.py; see https://example.org/a/b for timm/c, 1/2",
        ),
        ("no file:///home/alice/w.pt in /home/alice", "no w.pt in …"),
        (r"no C:\Users\li.wei", "no …"),
        (r"'\\lab-nas\alice\sets' and ~alice/sets are gone", "'…' and … are gone"),
        ("no /data/alice, nor /scratch/alice/runs/w.safetensors", "no …, nor w.safetensors"),
        ("expected a / b, for Zhang.San at zhang.san_pc", "expected a / b, for … at …_pc"),
    ],
)
def test_a_published_cause_names_no_folder_and_no_user(cause, published, monkeypatch):
    monkeypatch.setenv("LOGNAME", "zhang.san")
    assert publishable(cause) == published


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, "the run ended too early"
        assert time.monotonic() < deadline
        time.sleep(0.005)


def stamp(path):
    return path.stat().st_mtime_ns if path.exists() else None


def interrupt(command, checkpoint, how=signal.SIGTERM, delay=0.0, **environment):
    """Signal the command a moment after it writes a new checkpoint, and see that nothing of it lives on."""
    before = stamp(checkpoint)
    process = subprocess.Popen(
        [*TEABENCH, *command],
        env=os.environ | environment,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    wait_for(lambda: stamp(checkpoint) != before, process)
    time.sleep(delay)
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(how)
    _, messages = process.communicate(timeout=10)  # the workers hold this pipe too
    assert children
    for child in psutil.wait_procs(children, timeout=0.5)[1]:
        assert child.status() == psutil.STATUS_ZOMBIE
    return process.returncode, messages


@posix
@pytest.mark.parametrize("suite", ["cultivar", "bud"])
def test_a_run_killed_three_times_ends_with_the_same_predictions(suite, photos, buds, tmp_path):
    def command(out):
        if suite == "cultivar":
            return [*arguments(photos, out, epochs=14), "--folds=2", "--tune"]
        return [*arguments(buds, out, "tiny-yolo", epochs=14), "--suite=bud", "--image-size=64"]

    name, suffix = ("tiny-fold1-seed1", "csv") if suite == "cultivar" else ("tiny-yolo-seed0", "json")
    whole, killed = (tmp_path / part / "models" / name for part in ("whole", "killed"))
    for delay in (0.0, 0.13, 0.31):
        interrupt(
            command(tmp_path / "killed"),
            killed / "checkpoint.safetensors",
            signal.SIGKILL,
            delay,
            TINY_STEP_SECONDS="0.1",
        )
    assert "continuing after epoch" in cli(*command(tmp_path / "killed")).stderr
    assert cli(*command(tmp_path / "whole")).returncode == 0
    assert (killed / f"predictions.{suffix}").read_text() == (whole / f"predictions.{suffix}").read_text()
    outcomes = [[r.outcomes for r in Store(tmp_path / out).results().values()] for out in ("whole", "killed")]
    assert outcomes[0] == outcomes[1]
    assert snapshot(killed).keys() == snapshot(whole).keys()
    assert not (killed / "checkpoint.safetensors").exists()


@posix
def test_ctrl_c_stops_at_once_and_the_checkpoint_outlives_other_settings_but_not_damage(
    classified, photos, tmp_path, capsys
):
    out, checkpoint = tmp_path / "out", "models/tiny-seed0/checkpoint.safetensors"
    code, messages = interrupt(arguments(photos, out), out / checkpoint, signal.SIGINT, TINY_STEP_SECONDS="0.2")
    assert code == 130
    assert "same command again" in messages
    assert "Traceback" not in messages
    damaged = shutil.copytree(out, tmp_path / "damaged")
    (damaged / checkpoint).write_bytes((out / checkpoint).read_bytes()[:-100])
    run(photos, out, epochs=1)  # a quick look with other settings

    predictions = "models/tiny-seed0/predictions.csv"
    for folder, message in ((out, "continuing after epoch"), (damaged, "starting again")):
        run(photos, folder)
        assert message in capsys.readouterr().err
        assert (folder / predictions).read_text() == (classified / predictions).read_text()


def test_a_full_disk_gets_a_clear_message_and_loses_nothing(classified, photos, tmp_path, monkeypatch):
    out = copy(classified, tmp_path)
    run(photos, out)
    load(photos)
    before = snapshot(out / "results")

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(files.os, "fsync", full)
    with pytest.raises(TeabenchError, match="The disk is full"):
        run(photos, out, seeds=3)
    assert all(
        json.loads(text)["metrics"] == json.loads(before[name])["metrics"]
        for name, text in snapshot(out / "results").items()
    )
    assert snapshot(out / "results").keys() == before.keys()
    assert not list(out.rglob("*.partial"))


def test_a_second_command_on_one_folder_is_turned_away(photos, tmp_path):
    with Store(tmp_path).locked():
        done = cli(*arguments(photos, tmp_path))
    assert done.returncode == 1
    assert "Another teabench command" in done.stderr


def test_someone_elses_readme_is_never_overwritten(photos, tmp_path):
    with pytest.raises(TeabenchError, match="would be lost"):
        run(photos, write(tmp_path / "README.md", "mine").parent)


def test_several_devices_share_the_runs_from_a_script_with_no_main_guard(photos, tmp_path):
    options = f"out={str(tmp_path / 'out')!r}, plugins=[{str(TINY)!r}], models='tiny', seeds=2, epochs=1, image_size=32"
    script = f"import sys, teabench\nr = teabench.run('cultivar', {str(photos)!r}, device='cpu,cpu', {options})\n"
    script += "print(len(r.results), 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, write(tmp_path / "a.py", script)], text=True).strip() == "2 False"


def test_a_dry_run_measures_and_writes_nothing(photos, tmp_path, monkeypatch):
    monkeypatch.setenv("TINY_STEP_SECONDS", "0.05")
    forecast = run(photos, tmp_path / "out", seeds=2, epochs=500, dry_run=True).forecast
    assert forecast.total_seconds >= 2 * 500 * 4 * 0.05
    assert [row[:3] for row in forecast.table().rows] == [["tiny", 0, 2]]
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--models", "resnet5"], "Did you mean 'resnet50'?"),
        (["--models", "yolov5s"], "for --suite bud"),
        (["--data", "nowhere"], "nowhere does not exist"),
        (["--data", "empty"], "holds no photos"),
        (["--data", "small"], "too small to split"),
        (["--data", "small/red"], "one folder for each class"),
        (["--epochs", "0"], "epochs"),
        (["--suite", "bud", "--image-size", "100"], "multiple of 32"),
        (["--suite", "tea"], "no suite named"),
    ],
)
def test_a_mistake_gets_one_clear_message(tmp_path, options, message):
    (tmp_path / "empty").mkdir()
    class_folder(tmp_path / "small", per_class=2)
    done = cli("run", "--suite", "cultivar", *options, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert message in done.stderr
    assert not (tmp_path / "runs").exists()
