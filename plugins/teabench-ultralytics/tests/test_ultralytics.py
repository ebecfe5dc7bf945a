"""The adapter, held against Ultralytics itself. Run from teabench's repository, whose test helpers it uses."""

import copy
import os
import subprocess
import sys
import threading
from fractions import Fraction
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import torch
from torchvision.ops import box_convert

import teabench
from families import assert_exports, assert_passes_the_plugin_check, assert_resumes_exactly, built, code_of, trained
from helpers import bud_folder, write
from teabench import Targets, TeabenchError

sources = pytest.importorskip("teabench_ultralytics.sources")
library = pytest.importorskip("teabench_ultralytics.library")

CONFIG = """
nc: 80
backbone:
  - [-1, 1, Conv, [8, 3, 2]]
  - [-1, 1, Conv, [16, 3, 2]]
  - [-1, 1, Conv, [16, 3, 2]]
  - [-1, 1, C3k2, [16]]
  - [-1, 1, Conv, [32, 3, 2]]
head:
  - [[3, 4], 1, Detect, [nc]]
"""
END_TO_END = "end2end: true\nreg_max: 1\n"


@pytest.fixture(autouse=True)
def private_places(tmp_path, monkeypatch):
    monkeypatch.setenv("TEABENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("TEABENCH_WEIGHTS", raising=False)
    monkeypatch.setattr(sources, "RELEASE", (tmp_path / "no-release").as_uri())


@pytest.fixture(scope="module")
def buds(tmp_path_factory):
    return bud_folder(tmp_path_factory.mktemp("data") / "buds", count=40)


def checkpoint(path, config):
    """As Ultralytics' trainer writes one. Returns its network, whose norms have seen images."""
    torch.manual_seed(0)
    network = library.DetectionModel(str(config), verbose=False)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        network(torch.rand(4, 3, 128, 128))
    network.args = library.DEFAULT_CFG
    path.parent.mkdir(exist_ok=True)
    torch.save({"model": None, "ema": copy.deepcopy(network).half(), "train_args": {}}, path)
    return network.half().float()


@pytest.mark.parametrize("name", ["yolo11n", "yolo26n+nms-free"])
def test_it_passes_the_plugin_check(name):
    assert_passes_the_plugin_check(f"ultralytics/{name}")


@pytest.mark.parametrize("name", ["yolov8n", "yolo11n", "yolo26n", "yolo26n+nms-free", "yolov10n+nms-free"])
def test_from_published_weights_it_predicts_and_loses_what_ultralytics_does(name, tmp_path, monkeypatch):
    stem, nms_free = name.partition("+")[0], "+" in name
    theirs = checkpoint(tmp_path / f"{stem}.pt", f"{stem}.yaml").eval()
    monkeypatch.setenv("TEABENCH_WEIGHTS", str(tmp_path))
    ours, images = built(f"ultralytics/{name}", 80, pretrained=True).eval(), torch.rand(2, 3, 96, 128)
    with torch.no_grad():
        outputs = theirs(images)[1]
        wanted = theirs.model[-1]._inference(outputs.get("one2one" if nms_free else "one2many", outputs)).mT
        boxes, scores = ours(images)
    torch.testing.assert_close(boxes, box_convert(wanted[..., :4], "cxcywh", "xyxy"), atol=1e-3, rtol=0)
    torch.testing.assert_close(scores, wanted[..., 4:])
    assert (ours.nms_iou == 1) == nms_free

    if nms_free or "one2one" not in outputs:
        corners = torch.tensor([[[0.0, 0, 9, 9], [16, 24, 112, 72]], [[0, 0, 64, 96], [0, 0, 0, 0]]])
        targets = Targets(corners, torch.tensor([[0, 7], [3, 0]]), torch.tensor([[False, True], [True, False]]))
        batch = {"img": images, "batch_idx": torch.tensor([0, 1]), "cls": torch.tensor([7, 3])}
        batch["bboxes"] = torch.tensor([[0.5, 0.5, 0.75, 0.5], [0.25, 0.5, 0.5, 1.0]])
        torch.testing.assert_close(ours.train().loss(images, targets), theirs.train().loss(batch)[0].sum())


@pytest.mark.parametrize("name", ["yolov3-tiny", "yolov5n", "yolov8n-p6", "yolov9t", "yolo11s", "yolo12n"])
def test_a_name_gives_the_network_that_ultralytics_builds_and_takes_any_size(name):
    ours, theirs = built(f"ultralytics/{name}").eval(), library.DetectionModel(f"{name}.yaml", nc=2, verbose=False)
    assert [p.shape for p in ours.parameters()] == [p.shape for p in theirs.parameters()]
    boxes, scores = ours(torch.rand(1, 3, 70, 70))
    assert (boxes.shape[2], scores.shape[2]) == (4, 2)


def test_it_resumes_exactly(buds, tmp_path):
    config = write(tmp_path / "net.yaml", CONFIG + END_TO_END)
    assert_resumes_exactly(f"ultralytics/{config}+nms-free", buds, tmp_path)


def test_a_checkpoint_learns_and_exports_and_its_page_shows_no_path(buds, tmp_path):
    path, out = tmp_path / "private-place/best.pt", tmp_path / "out"
    checkpoint(path, write(tmp_path / "net.yaml", CONFIG))
    result = trained(f"ultralytics/{path}", buds, out, epochs=15, lr=0.01)
    assert result.metrics["ap50"] > 0.5
    assert "private-place" not in (out / "README.md").read_text(encoding="utf-8")
    assert_exports(out)


def test_weights_are_downloaded_once_and_trained_ones_load_without_them(tmp_path, monkeypatch):
    theirs = checkpoint(tmp_path / "served/yolo11n.pt", "yolo11n.yaml")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served"))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setattr(sources, "RELEASE", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    try:
        built("ultralytics/yolo11n", pretrained=True)
        with pytest.raises(TeabenchError, match="TEABENCH_WEIGHTS"):
            built("ultralytics/yolo11s", pretrained=True)
    finally:
        server.shutdown()
        server.server_close()
    first = built("ultralytics/yolo11n", pretrained=True).eval()
    assert torch.equal(first.network.model[0].conv.weight, theirs.model[0].conv.weight)

    monkeypatch.setenv("TEABENCH_CACHE", str(tmp_path / "empty"))
    fresh, images = built("ultralytics/yolo11n").eval(), torch.rand(1, 3, 64, 64)
    assert fresh.head.cv3[0][-1].in_channels != first.head.cv3[0][-1].in_channels
    fresh.load_state_dict(first.state_dict())
    torch.testing.assert_close(fresh(images), first(images))


def test_a_file_counts_by_its_content_and_other_files_do_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["ultralytics/net.yaml", "ultralytics/yolo11n"]
    write(tmp_path / "net.yaml", CONFIG)
    before = [*map(code_of, names)]
    for other in ("yolo11n.yaml", "yolo11n.pt", "data.yaml"):
        write(tmp_path / other, "a: 1")
    assert [*map(code_of, names)] == before
    write(tmp_path / "net.yaml", CONFIG.replace("[32,", "[48,"))
    assert code_of(names[0]) != before[0]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("yolo11", "no network named"),
        ("yolo11q", "no network named"),
        ("yolo11n-seg", "Only YOLO detectors"),
        ("yolo11n+nms-free", "no end-to-end head"),
        ("data.yaml", "not a model's config"),
        ("evaluating.yaml", "cannot build"),
        ("damaged.pt", "is damaged"),
        ("foreign.pt", "more than Ultralytics' own layers"),
        ("plain.pt", "not the checkpoint of a YOLO"),
    ],
)
def test_what_is_no_detector_is_refused(name, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "data.yaml", "names: [bud]")
    write(tmp_path / "evaluating.yaml", CONFIG + "activation: open('ran', 'w') and nn.ReLU()")
    write(tmp_path / "damaged.pt", "")
    torch.save({"model": Fraction(1, 2)}, "foreign.pt")
    torch.save({"weight": torch.zeros(1)}, "plain.pt")
    with pytest.raises(TeabenchError, match=words):
        built(f"ultralytics/{name}")
    assert not (tmp_path / "ran").exists()


def test_absent_files_and_weights_are_named_before_any_training(buds, tmp_path, monkeypatch):
    with pytest.raises(TeabenchError, match=r"absent\.pt is not a file"):
        teabench.run("bud", buds, models="ultralytics/absent.pt", out=tmp_path / "out")
    with pytest.raises(TeabenchError, match="--no-pretrained"):
        built("ultralytics/yolov8n-p2", pretrained=True)
    checkpoint(tmp_path / "yolo11n.pt", "yolov8n.yaml")
    monkeypatch.setenv("TEABENCH_WEIGHTS", str(tmp_path))
    with pytest.raises(TeabenchError, match="do not fit"):
        built("ultralytics/yolo11n", pretrained=True)


def test_a_shipped_config_starts_from_random_weights_unless_a_file_has_its_name(tmp_path, monkeypatch):
    def size(name, pretrained):
        return sum(parameter.numel() for parameter in built(name, pretrained=pretrained).parameters())

    monkeypatch.chdir(tmp_path)
    shipped = size("ultralytics/yolo11n.yaml", True)  # there are no weights to be had
    assert shipped == size("ultralytics/yolo11n", False)
    write(tmp_path / "yolo11n.yaml", CONFIG)
    assert size("ultralytics/yolo11n.yaml", True) < shipped / 10


def test_it_opens_no_connection_writes_no_file_and_leaves_the_process_as_it_was(tmp_path):
    script = """
import os, sys, torch, teabench
from teabench.extensions.registry import Registry
attempts = []
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        attempts.append(arguments)
        raise OSError
sys.addaudithook(refuse)
before = os.environ.get("OMP_NUM_THREADS"), torch.get_num_threads()
registry = Registry()
model = registry.model("ultralytics/../Jo's/yolov5s.pt")
registry.code_of(model)  # as a run does, before it builds
assert all(check.passed for check in teabench.check_plugin(model.name))
assert (os.environ.get("OMP_NUM_THREADS"), torch.get_num_threads()) == before
assert not attempts, attempts
"""
    checkpoint(tmp_path / "Jo's/yolov5s.pt", write(tmp_path / "net.yaml", CONFIG))
    (folder := tmp_path / "work").mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "YOLO_"))}
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert list(folder.iterdir()) == []
