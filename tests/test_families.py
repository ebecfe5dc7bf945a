"""`hf/` and `yolo/`, and `ultralytics/` where its plugin is not installed."""

import json
import shutil

import pytest
import torch

import teabench
import teabench_yolo
from families import (
    assert_exports,
    assert_finds_objects,
    assert_passes_the_plugin_check,
    assert_resumes_exactly,
    built,
    code_of,
    trained,
)
from helpers import write
from teabench import Limits, TeabenchError
from teabench.extensions.registry import Registry

transformers = pytest.importorskip("transformers")

YOLO = "yolo/test_resnet.r160_in1k"
KINDS = ("detr", "rt_detr", "rt_detr_v2", "d_fine")


def tiny_config(kind):
    shared = {"d_model": 32, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32, "encoder_layers": 1, "decoder_layers": 2}
    shared |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "num_queries": 30, "num_labels": 5}
    stages = {"embedding_size": 8, "hidden_sizes": [8, 16, 16, 32], "depths": [1] * 4, "layer_type": "basic"}
    if kind == "detr":
        backbone = transformers.ResNetConfig(**stages, out_indices=[3])
        return transformers.DetrConfig(backbone_config=backbone, dropout=0.0, **shared)
    shared |= {"encoder_in_channels": [16, 16, 32], "encoder_hidden_dim": 32, "decoder_in_channels": [32] * 3}
    shared |= {"num_denoising": 10, "anchor_image_size": [128, 128]}
    backbone = transformers.RTDetrResNetConfig(**stages, out_indices=[2, 3, 4])
    if kind == "d_fine":
        widths = {"stage_in_channels": [8, 8, 16, 16], "stage_mid_channels": [8] * 4, "stem_channels": [3, 8, 8]}
        widths |= dict.fromkeys(("stage_out_channels", "hidden_sizes"), stages["hidden_sizes"])
        depths = {"stage_num_blocks": [1] * 4, "stage_numb_of_layers": [1] * 4}
        backbone = transformers.HGNetV2Config(**widths, **depths, out_indices=[2, 3, 4])
    return transformers.CONFIG_MAPPING[kind](backbone_config=backbone, **shared)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """For each kind, a folder with a config and weights."""
    root = tmp_path_factory.mktemp("private-place")
    for kind in KINDS:
        torch.manual_seed(0)
        network = transformers.AutoModelForObjectDetection.from_config(tiny_config(kind))
        for name, tensor in network.state_dict().items():
            if "running_mean" in name:
                tensor.normal_(0, 0.1)
        network.save_pretrained(root / kind)
    return {kind: root / kind for kind in KINDS}


@pytest.fixture(params=["detr", "rt_detr", "d_fine", YOLO])
def name(request, folders):
    return f"hf/{folders[request.param]}" if request.param in folders else request.param


def test_it_passes_the_plugin_check(name):
    assert_passes_the_plugin_check(name)


def test_it_learns_to_find_the_objects_in_a_few_images(name):
    assert_finds_objects(name)


def test_it_resumes_exactly(name, buds, tmp_path):
    assert_resumes_exactly(name, buds, tmp_path, pretrained=name != YOLO)


def test_it_exports_and_its_page_shows_no_path(name, buds, tmp_path):
    trained(name, buds, tmp_path, epochs=1, lr=1e-3, pretrained=False)
    assert "private-place" not in (tmp_path / "README.md").read_text(encoding="utf-8")
    assert_exports(tmp_path)


@pytest.mark.parametrize("kind", KINDS)
def test_detections_are_those_of_transformers_own_pipeline(kind, folders):
    pixels = torch.randint(0, 256, (2, 3, 128, 128), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)
    processor = (transformers.DetrImageProcessor if kind == "detr" else transformers.RTDetrImageProcessor)()
    theirs = transformers.AutoModelForObjectDetection.from_pretrained(folders[kind]).eval()
    with torch.no_grad():
        outputs = theirs(**processor(list(pixels), do_resize=False, return_tensors="pt"))
        ours = built(f"hf/{folders[kind]}", 5, 128, pretrained=True).eval().predict(pixels / 255, Limits(0.0, 150))
    for found, wanted in zip(
        ours, processor.post_process_object_detection(outputs, 0.0, [(128, 128)] * 2), strict=True
    ):
        assert len(found.scores) == 30 * 5  # nothing is suppressed
        own_rows = torch.column_stack([found.boxes / 128, found.scores, found.labels])
        rows = torch.column_stack([wanted["boxes"] / 128, wanted["scores"], wanted["labels"]])
        assert (rows[:, None] - own_rows).abs().amax(2).amin(1).max() < 1e-4


def test_norms_are_frozen_only_under_pretrained_weights(folders):
    for pretrained in (True, False):
        network = built(f"hf/{folders['d_fine']}", pretrained=pretrained).train()
        backbone = network.network.model.backbone
        norms = [layer for layer in backbone.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
        assert {(norm.training, norm.weight.requires_grad) for norm in norms} == {(not pretrained, not pretrained)}
        assert all(parameter.requires_grad for parameter in backbone.parameters() if parameter.ndim > 1)


@pytest.mark.parametrize("size", [32, 70])
def test_images_may_be_of_any_size(size, folders):
    boxes, scores = built(f"hf/{folders['rt_detr']}", size=size).eval()(torch.rand(1, 3, size, size))
    assert (boxes.shape, scores.shape) == ((1, 30, 4), (1, 30, 2))


def test_a_folder_counts_by_its_content(folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = shutil.copytree(folders["detr"], tmp_path / "mine")
    first = code_of("hf/mine")
    write(folder / "README.md", "Notes")
    write(tmp_path / "config.json", "{}")
    assert code_of("hf/mine") == first
    weights = bytearray((folder / "model.safetensors").read_bytes())
    weights[-1] ^= 1
    (folder / "model.safetensors").write_bytes(weights)
    assert code_of("hf/mine") != first


def test_a_folder_without_weights_starts_from_random_ones(tmp_path):
    tiny_config("detr").save_pretrained(tmp_path)
    model = Registry().model(f"hf/{tmp_path}")
    assert (model.pretraining, model.recipe.rate_factors) == ("none", {})
    assert all(parameter.requires_grad for parameter in built(model.name, pretrained=True).parameters())


def test_pickles_remote_code_and_misfits_are_refused(folders, tmp_path):
    def refusal(folder):
        with pytest.raises(TeabenchError) as raised:
            built(f"hf/{folder}", pretrained=True)
        return str(raised.value)

    folder = shutil.copytree(folders["detr"], tmp_path / "mine")
    config = json.loads((folder / "config.json").read_text())
    write(folder / "config.json", json.dumps(config | {"decoder_layers": 3}))
    assert "do not fit" in refusal(folder)

    write(folder / "theirs.py", f"open({str(tmp_path / 'ran')!r}, 'w')")
    own_code = {"auto_map": {"AutoConfig": "theirs.Config", "AutoModelForObjectDetection": "theirs.Model"}}
    write(folder / "config.json", json.dumps(config | own_code | {"model_type": "theirs"}))
    assert "hf/ takes detr" in refusal(folder)
    write(folder / "config.json", json.dumps(config | own_code))
    built(f"hf/{folder}", pretrained=True)
    assert not (tmp_path / "ran").exists()

    (folder / "model.safetensors").unlink()
    torch.save({}, folder / "pytorch_model.bin")
    assert "only safetensors" in refusal(folder)
    (folder / "config.json").unlink()
    assert "config.json is missing" in refusal(folder)
    assert "neither a folder" in refusal(tmp_path / "absent")


def test_without_its_plugin_an_ultralytics_model_names_the_install_command(monkeypatch, buds, tmp_path):
    monkeypatch.setattr(teabench_yolo, "find_spec", lambda name: None)
    with pytest.raises(TeabenchError, match=r"pip install \./plugins/teabench-ultralytics"):
        teabench.run("bud", buds, models="ultralytics/yolo11n", out=tmp_path)
