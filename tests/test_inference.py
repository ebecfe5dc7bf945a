"""Using trained models: predict, export and time."""

import csv
import json
import shutil
import time
from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import teabench
from helpers import TINY, cli, write
from teabench import Limits, TeabenchError
from teabench.commands import time as time_command
from teabench.data.images import Resize
from teabench.inference.predictor import Predictor
from teabench.results.store import read_result
from teabench.tasks.registry import TASKS
from teabench.timing import cost, latency
from teabench.timing.deploy import deployable_forms


def test_predictions_for_a_folder_give_the_leaderboards_scores(classified, detected, photos, buds, tmp_path):
    for out, data, suite, suffix, model in (
        (classified, photos, "cultivar", "csv", "tiny"),
        (detected, buds, "bud", "json", "yolov5-lite"),
    ):
        to, pictures = tmp_path / f"p.{suffix}", tmp_path / suite
        teabench.predict(out, data, model=model, seed=0, to=to, pictures=pictures, plugins=[TINY], device="cpu")
        stored = read_result(out / f"results/{model}-seed0.json").metrics
        scores = teabench.score(suite, out / f"models/test-truth.{suffix}", to, threshold=stored.get("threshold"))
        for key in stored.keys() - {"classes", "confusion", "auroc", "top2", "ece"}:  # a CSV has no probabilities
            assert scores[key] == pytest.approx(stored[key], abs=1e-3)
        assert len(list(pictures.rglob("*.jpg"))) == len(list(data.rglob("*.png")))


def test_counts_cover_every_photo_and_pictures_keep_their_size(detected, buds, tmp_path):
    new, counts = shutil.copytree(buds / "images", tmp_path / "new"), tmp_path / "counts.csv"
    Image.new("RGB", (2000, 1500)).save(new / "=empty.png")
    rows = teabench.predict(detected, new, counts=counts, pictures=tmp_path / "drawn", plugins=[TINY], device="cpu")
    confident = Counter(row["file_name"] for row in rows if row["confident"])
    with counts.open(encoding="utf-8-sig") as stream:
        lines = {line["file"]: (line["total"], line["bud"]) for line in csv.DictReader(stream)}
    assert lines.pop("'=empty.png") == ("0", "0") and confident
    assert lines == {path.name: (str(confident[path.name]),) * 2 for path in buds.glob("images/*")}
    assert [Image.open(tmp_path / "drawn" / name).size for name in ("=empty.jpg", "0.jpg")] == [
        (2000, 1500),
        (640, 480),
    ]
    write(counts, "mine")
    for target, message in ((counts, "--force"), (new / "c.csv", "inside"), (tmp_path / "c.xlsx", "Counts are CSV")):
        with pytest.raises(TeabenchError, match=message):
            teabench.predict(detected, new, counts=target, plugins=[TINY])


def test_predict_prints_csv_and_explains_a_missing_plugin(classified, photos):
    done = cli("predict", classified, photos / "red/0.png", "--plugin", TINY)
    assert done.stdout.startswith("file,label,confidence\n0.png,")
    with pytest.raises(TeabenchError, match=r"--plugin tiny\.py"):
        teabench.predict(classified, photos)


def test_predict_refuses_a_file_name_of_the_other_tasks_format(classified, detected, photos, tmp_path):
    for out, name, wanted in ((classified, "found.json", "CSV"), (detected, "found.CSV", "COCO JSON")):
        with pytest.raises(TeabenchError, match=wanted):
            teabench.predict(out, photos, to=tmp_path / name, plugins=[TINY])
    assert not list(tmp_path.iterdir())


def test_predict_names_unreadable_photos(classified, photos, tmp_path):
    folder = shutil.copytree(photos / "red", tmp_path / "new")
    write(folder / "broken.jpg", "")
    with pytest.raises(TeabenchError, match=r"broken\.jpg"):
        teabench.predict(classified, folder, plugins=[TINY])
    assert len(teabench.predict(classified, folder, plugins=[TINY], skip_unreadable=True)) == 15


def test_an_export_can_be_used_from_its_metadata_alone(classified, photos, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    path = teabench.export(classified, to=tmp_path / "m.onnx", plugins=[TINY])
    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    facts = session.get_modelmeta().custom_metadata_map
    size, classes = int(facts["image_size"]), json.loads(facts["classes"])
    for row in teabench.predict(classified, photos, plugins=[TINY]):
        pixels = np.array(Image.open(photos / row["file"]).resize((size, size), Image.Resampling.BILINEAR))
        (logits,) = session.run(None, {"images": pixels.transpose(2, 0, 1)[None].astype(np.float32) / 255})
        assert classes[logits.argmax()] == row["label"]
    assert str(TINY.parent).encode() not in path.read_bytes()


def test_timing_again_replaces_its_own_column_and_adds_onnx(classified, tmp_path):
    pytest.importorskip("onnxruntime")
    out = shutil.copytree(classified, tmp_path / "out")
    fresh = [teabench.time(out, runtime=r, seconds=0, device="cpu", plugins=[TINY])["tiny"] for r in ("torch", "onnx")]
    assert list(read_result(out / "results/tiny-seed1.json").timings) == fresh
    assert (out / "README.md").read_text(encoding="utf-8").count("### Timing on") == 2


def test_timing_without_the_plugin_says_so_and_does_not_wait(classified, tmp_path, capsys):
    with pytest.raises(TeabenchError, match="No model could be timed"):
        teabench.time(shutil.copytree(classified, tmp_path / "out"), seconds=3600, device="cpu")
    assert "Add --plugin tiny.py" in capsys.readouterr().err


def test_a_form_that_changes_the_predictions_is_not_timed():
    class Shared(nn.Module):
        """The convolution's output has a second reader, so folding its norm changes the result."""

        def __init__(self):
            super().__init__()
            self.conv, self.norm = nn.Conv2d(3, 2, 1), nn.BatchNorm2d(2)
            self.norm.bias.data = torch.tensor([2.0, -2])

        def forward(self, images):
            features = self.conv(images)
            return (self.norm(features) - features).mean((2, 3))

    scored = Predictor(TASKS["classification"].for_torch("ab", Resize(8, False)), Shared().eval(), Limits())
    assert {form.folded for form in deployable_forms(scored, torch.zeros(2, 8, 8, 3, dtype=torch.uint8))} == {False}


class Clock:
    """Simulated time, and models whose calls take `cost(now)` of it."""

    def __init__(self, monkeypatch):
        self.now, self.calls = 0.0, []
        monkeypatch.setattr(time, "perf_counter", lambda: self.now)
        monkeypatch.setattr(time, "sleep", self.wait)

    def wait(self, seconds):
        self.now += seconds

    def model(self, name, cost):
        def predict(pixels):
            self.calls.append(name)
            self.wait(len(pixels) * cost(self.now))

        return predict


def test_models_take_turns_and_a_noisy_timing_goes_on(monkeypatch):
    clock = Clock(monkeypatch)
    models = {"steady": clock.model("steady", lambda now: 0.05)}
    assert latency.latencies(models, torch.zeros(4, 1), 0) == {"steady": latency.Latency(50, 50, 0)}
    assert len(clock.calls) == 5 * 4

    clock.calls.clear()
    models["drifting"] = clock.model("drifting", lambda now: 0.05 + 0.05 * now)
    measured = latency.latencies(models, torch.zeros(4, 1), 0)
    assert measured["steady"].spread == 0 and measured["drifting"].spread > latency.NOISY
    assert clock.calls[::4] == ["steady", "drifting"] * 10


@pytest.mark.parametrize("seed", range(5))
def test_long_slow_spells_of_the_machine_do_not_reach_a_timing(monkeypatch, seed):
    clock, random = Clock(monkeypatch), np.random.default_rng(seed)
    clock.now, slow = random.uniform(0, 100), random.uniform(60, 80)  # of every 100 s, at 1.25 times the cost
    costs = {"small": 0.01, "large": 0.06}
    models = {n: clock.model(n, lambda now, c=c: c * (1.25 if now % 100 < slow else 1)) for n, c in costs.items()}
    measured = latency.latencies(models, torch.zeros(4, 1), time_command.SECONDS)
    assert {name: found.median_ms for name, found in measured.items()} == {"small": 10, "large": 60}
    assert latency.throughputs(models, torch.zeros(4, 1), 100) == {"small": 100, "large": 16.67}


def test_peak_memory_counts_weights_and_live_tensors():
    network, x = nn.Sequential(*(nn.Linear(500, 500, bias=False) for _ in range(4))), torch.zeros(1000, 500)
    assert cost.peak_memory_mb(network, lambda: network(x)) == 4 * 1 + 2 * 2
