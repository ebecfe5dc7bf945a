"""What users stored with release 0.1.0 opens whole."""

import json
import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

import teabench
from format1 import scenes
from helpers import ROOT, edit, planner, snapshot
from teabench import TeabenchError
from teabench.data.dataset import is_expected
from teabench.results.store import Store, metadata_of, read_result
from teabench.training import tuning

FILES = ROOT / "tests/format1"
NETS = [FILES / "nets.py"]
RESULTS = sorted(FILES.glob("*/results/*.json"))


@pytest.fixture
def old(tmp_path):
    folder = shutil.copytree(FILES, tmp_path / "old")
    scenes.colours(folder / "photos"), scenes.patches(folder / "buds")
    return folder


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("path", RESULTS, ids=lambda path: path.stem)
def test_a_result_keeps_every_value(path, tmp_path):
    stored = json.loads(path.read_text(encoding="utf-8"))
    Store(tmp_path).save(read_result(path), tmp_path / "new.json")
    new = json.loads((tmp_path / "new.json").read_text(encoding="utf-8"))
    assert (stored.pop("schema_version"), new["schema_version"], new["fold"]) == (1, 2, None)
    assert all(new["training"][name] == stored.pop(name) for name in ("hardware", "versions"))
    assert holds(new, stored)
    assert read_result(tmp_path / "new.json") == read_result(path)


def test_its_page_is_rendered_again_and_an_edited_score_is_still_caught(old):
    for name in ("classified", "detected"):
        before = snapshot(old / name / "results")
        teabench.leaderboard(old / name, figures=False)
        assert teabench.leaderboard(old / name, check=True, plugins=NETS).exists()
        assert snapshot(old / name / "results") == before
    edit(old / "classified/results/net-seed1.json", lambda result: result["metrics"].update(oa=0.123))
    with pytest.raises(TeabenchError, match=r"metrics\.oa is 0\.123"):
        teabench.leaderboard(old / "classified")
    edit(old / "detected/results/spotter-seed0.json", lambda result: result.pop("recipe"))
    with pytest.raises(TeabenchError, match="not a valid result file"):
        teabench.leaderboard(old / "detected")


def test_trained_weights_give_their_stored_predictions(old, capsys):
    rows = teabench.predict(old / "classified", old / "photos", seed=0, plugins=NETS, device="cpu")
    stored = (old / "classified/models/net-seed0/predictions.csv").read_text(encoding="utf-8-sig").splitlines()[1:]
    ours = {row["file"]: (row["label"], pytest.approx(row["confidence"], abs=2e-4)) for row in rows}
    assert len(stored) == 3
    assert all(ours[file] == (label, float(value)) for file, label, value in (line.split(",") for line in stored))

    teabench.predict(old / "detected", old / "buds", to=old / "found.json", plugins=NETS, device="cpu")
    scores = teabench.score("bud", old / "detected/models/test-truth.json", old / "found.json")
    assert scores["ap50"] == pytest.approx(read_result(old / "detected/results/spotter-seed0.json").metrics["ap50"])
    assert scores["ap50"] > 0.5
    assert "has changed" not in capsys.readouterr().err


def test_a_spec_keeps_its_fingerprint_and_notices_other_data(old):
    found = teabench.check_data(old / "spec.yaml", "cultivar")
    assert is_expected(found.dataset, found.splits)
    (old / "photos/red/0.bmp").unlink()
    found = teabench.check_data(old / "spec.yaml", "cultivar")
    assert not is_expected(found.dataset, found.splits)


def test_a_checkpoint_is_continued_from(old, tmp_path):
    made = planner(old / "spec.yaml", tmp_path / "out", models=["net"], plugins=NETS, seeds=1, batch_size=None)
    saved = metadata_of(old / "checkpoint.safetensors")
    job, events = replace(made.plan().jobs[0], key=saved["key"], folder=old), []
    fitted = tuning.fit(job, made.inputs.registry.model("net"), torch.device("cpu"), events.append)
    assert events[0].text == "continuing after epoch 3"
    assert holds([epoch.model_dump() for epoch in fitted.training.curve[:3]], json.loads(saved["state"])["curve"])
    assert len(fitted.training.curve) == 6

    # With no epoch left to train, what comes out is the stored best weights.
    shutil.copy(FILES / "checkpoint.safetensors", old)
    job = replace(job, protocol=job.protocol.model_copy(update={"epochs": 3}))
    network = tuning.fit(job, made.inputs.registry.model("net"), torch.device("cpu"), events.append).learner.network
    tensors = load_file(old / "checkpoint.safetensors")
    assert all(torch.equal(tensor, tensors[f"best/{name}"]) for name, tensor in network.state_dict().items())


def test_a_new_row_joins_an_old_folder_and_a_retrained_one_sets_its_files_aside(old):
    out, settings = old / "classified", {"seeds": 1, "figures": False, "device": "cpu"}
    weights = (out / "models/net-seed1/weights.safetensors").read_bytes()
    plugins = [*NETS, ROOT / "tests/plugins/tiny.py"]
    done = teabench.run("cultivar", old / "spec.yaml", models="tiny", out=out, plugins=plugins, **settings)
    assert [result.model for result in done.results] == ["net", "net", "tiny"]
    assert "fingerprint" not in (out / "README.md").read_text(encoding="utf-8").partition("## Ranking")[0]

    teabench.run("cultivar", old / "spec.yaml", models="net", out=out, plugins=plugins, **settings)
    assert [path.read_bytes() for path in out.glob("superseded/*/models/net-seed1/weights.safetensors")] == [weights]
