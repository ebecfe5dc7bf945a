"""The GPU paths as far as a CPU can show them: with described cards, stand-in streams and fake CUDA tensors."""

import copy
import gc
import itertools
import json
import subprocess
import weakref
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

import teabench
from helpers import cli, write
from teabench import DenseDetector, Detections, Limits, Recipe, TeabenchError
from teabench.backend import devices, graphs, nvidia
from teabench.extensions.registry import Registry
from teabench.interface import networks
from teabench.tasks.detection.torch_task import _in_one_copy
from teabench.training.conformance import Conformance
from teabench.training.optimise import Optimiser
from teabench.workers import calls
from teabench.workers.process import Worker, WorkError

CPU, GPU = torch.device("cpu"), torch.device("cuda:0")
REGISTRY = Registry()
V100, H100 = ("Tesla V100", (7, 0)), ("NVIDIA H100", (9, 0))


@pytest.fixture
def machine(monkeypatch):
    """Describes the cards that torch sees, as names and capabilities. Gives the list of those that were tried."""

    def describe(*cards, unseen=()):
        tried = []

        def card(device=GPU):
            return cards[torch.device(device).index or 0]

        def kernel(name):
            tried.append(name)
            if card(name)[1] < (7, 5):
                raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore")

        listing = SimpleNamespace(stdout="".join(f"{name}, 535.104\n" for name in unseen))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(cards))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: card(device)[0])
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: card(device)[1])
        monkeypatch.setattr(nvidia, "_run_a_kernel", kernel)
        monkeypatch.setattr(subprocess, "run", lambda *args, **named: listing)
        return tried

    return describe


@pytest.mark.parametrize(("cuda", "cure"), [(None, "built without CUDA"), ("13.0", "Update the NVIDIA driver")])
def test_a_card_that_torch_cannot_see_gets_its_cure(machine, monkeypatch, cuda, cure):
    machine(unseen=["NVIDIA GeForce RTX 3060"])
    monkeypatch.setattr(torch.version, "cuda", cuda)
    found, (problem,) = devices.survey()
    assert found == ["cpu"]
    assert "RTX 3060 (driver 535.104)" in problem and cure in problem
    with pytest.raises(TeabenchError, match=cure):
        devices.survey("cuda")
    assert devices.survey("cpu").problems == []
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert devices.survey().problems == []


def test_a_card_without_kernels_is_passed_over_and_others_are_left_alone(machine):
    tried = machine(V100, H100)
    assert devices.survey("cpu") == (["cpu"], [])
    assert devices.survey("cuda:1") == (["cuda:1"], [])
    assert tried == ["cuda:1"]
    found, (problem,) = devices.survey()
    assert found == ["cuda:1"]
    assert "cuda:0 (Tesla V100)" in problem and "capability, 7.0" in problem
    with pytest.raises(TeabenchError, match="no kernels"):
        devices.survey("cuda:0")
    machine(V100)
    assert devices.find_devices() == ["cpu"]


@pytest.mark.parametrize(
    ("name", "capability", "precision"),
    [
        ("NVIDIA GeForce GTX 1080 Ti", (6, 1), "fp32"),
        ("NVIDIA GeForce GTX 1660 SUPER", (7, 5), "fp32"),
        ("NVIDIA T400 4GB", (7, 5), "fp32"),
        ("Quadro T2000", (7, 5), "fp32"),
        ("NVIDIA GeForce MX450", (7, 5), "fp32"),
        ("Tesla T4", (7, 5), "fp16"),
        ("NVIDIA GeForce RTX 2080 Ti", (7, 5), "fp16"),
        (*V100, "fp16"),
        (*H100, "bf16"),
    ],
)
def test_float16_needs_tensor_cores(machine, name, capability, precision):
    machine((name, capability))
    assert devices.fast_precision(GPU) == precision


def zero_headed(setup):
    head = nn.Linear(4, setup.num_classes)
    nn.init.zeros_(head.weight)
    return nn.Sequential(nn.Conv2d(3, 4, 8, 8), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), head)


def small_trial():
    trial = Conformance(teabench.Model("small", "cultivar", zero_headed), "classification")
    trial.start_on(CPU, "fp32")
    return trial


def test_tf32_is_off_and_only_the_training_step_searches_for_kernels(monkeypatch):
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    devices.select("cuda:0")
    assert not torch.backends.cudnn.allow_tf32
    trial, searching = small_trial(), []
    first = trial.step.network[0]
    first.register_forward_hook(lambda *_: searching.append(torch.backends.cudnn.benchmark))
    first.weight.register_hook(lambda _: searching.append(torch.backends.cudnn.benchmark))
    trial.step(trial.batch, 0)
    predictor, pixels = trial.predictor()
    predictor(pixels)
    assert searching == [True, True, False]


@pytest.mark.parametrize("skip_first", [False, True])
def test_sgd_equals_plain_sgd_even_if_loss_scaling_skips_its_first_step(monkeypatch, skip_first):
    torch.manual_seed(0)
    ours, inputs = nn.Linear(8, 8), torch.randn(4, 8)
    theirs = copy.deepcopy(ours)
    recipe = Recipe(optimizer="sgd", learning_rate=0.1, weight_decay=0, warmup=0, final_rate=1)
    optimiser = Optimiser(ours, recipe, 10, "fp16")
    plain = torch.optim.SGD(theirs.parameters(), 0.1, momentum=0.9, nesterov=True)
    monkeypatch.setattr(torch, "empty_like", lambda tensor: torch.full_like(tensor, 1e6))  # memory as it may be
    for number, factor in enumerate([torch.inf] * skip_first + [1.0, 1.0]):
        ours.zero_grad()
        optimiser.scaler.scale(factor * ours(inputs).square().mean()).backward()
        optimiser.step(number)
    for _ in range(2):
        plain.zero_grad()
        theirs(inputs).square().mean().backward()
        plain.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("overflowing", [0, 1])
def test_an_overflow_in_one_optimisers_gradients_spoils_no_weight_of_the_other(overflowing):
    network = nn.Sequential(nn.Conv2d(3, 8, 1), nn.Conv2d(8, 8, 1, bias=False))
    optimiser = Optimiser(network, Recipe(optimizer="muon", learning_rate=0.1), 10, "fp16")
    optimiser.scaler.scale(network(torch.rand(2, 3, 4, 4)).mean() / 1000).backward()
    network[overflowing].weight.grad[0] = torch.nan
    optimiser.step(0)
    assert all(parameter.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize("scale", [None, 2.0**127])
@pytest.mark.parametrize("backbone_factor", [1, 0.5])
def test_the_graph_check_sees_the_backbone_behind_a_zeroed_head_and_an_overflowing_scale(backbone_factor, scale):
    def capture(function, example):
        def replay(*batch):
            loss, gradients = function(*batch)
            return loss, (*(backbone_factor * gradient for gradient in gradients[:2]), *gradients[2:])

        function(*example)
        return replay

    trial = small_trial()
    step, before = trial.step, copy.deepcopy(trial.step.network.state_dict())
    if scale:
        step.optimiser.scaler = torch.amp.GradScaler("cpu", init_scale=scale)
    step.capture(trial.batch, trial.batch, capture)
    assert step.captured == (backbone_factor == 1)
    assert step.why_no_graph is None if step.captured else "differed" in step.why_no_graph
    assert step.optimiser.scaler.get_scale() == (scale or 1)
    torch.testing.assert_close(step.network.state_dict(), before, rtol=0, atol=0)


@pytest.fixture
def cuda(monkeypatch):
    """Streams from a pool of two, and a capture that, like torch's, does not switch back if ending it fails."""
    pool = itertools.cycle([mock.Mock(cuda_stream=number) for number in (1, 2)])
    state = SimpleNamespace(default=mock.Mock(), capturing=False, generator=mock.Mock())
    state.current = state.default

    @contextmanager
    def switch(stream):
        before, state.current = state.current, stream
        try:
            yield
        finally:
            state.current = before

    @contextmanager
    def capture(graph, stream):
        before, state.current, state.capturing = state.current, stream, True
        try:
            yield
        except RuntimeError:
            raise RuntimeError("operation failed due to a previous error during capture")  # noqa: B904
        finally:
            state.capturing = False
        state.current = before

    stand_ins = {
        "Stream": lambda: next(pool),
        "CUDAGraph": type("Recording", (), {}),
        "stream": switch,
        "graph": capture,
        "current_stream": lambda: state.current,
        "current_device": lambda: 0,
        "default_generators": [state.generator],
        "set_sync_debug_mode": lambda mode: None,
    }
    for name, value in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, value)
    monkeypatch.setattr(graphs, "_BY_STREAM", weakref.WeakValueDictionary())
    return state


def test_nothing_is_collected_during_a_capture(cuda):
    assert graphs.Graph(lambda: (cuda.capturing, gc.isenabled()), []).output == (True, False)
    assert gc.isenabled()


def test_a_recording_is_destroyed_only_with_the_last_graph_of_its_stream(cuda):
    first, other, third = (graphs.Graph(lambda: None, []) for _ in range(3))
    recordings = [weakref.ref(graph.graph) for graph in (first, other, third)]
    del first, other
    assert [recording() is None for recording in recordings] == [False, True, False]
    del third
    assert all(recording() is None for recording in recordings)


def test_a_failed_capture_restores_the_stream_and_says_why(cuda):
    def fail_in_capture(*_):
        if cuda.capturing:
            raise RuntimeError("operation not permitted when stream is capturing\nSee the manual")

    trial = small_trial()
    trial.step.network.register_forward_hook(fail_in_capture)
    trial.step.capture(trial.batch, trial.batch)
    assert cuda.current is cuda.default
    assert cuda.generator.graphsafe_set_state.called
    assert trial.step.why_no_graph == "RuntimeError: operation not permitted when stream is capturing"
    assert trial.step(trial.batch, 0).isfinite()


def test_a_dropped_step_needs_no_collector():
    trial = small_trial()
    step = weakref.ref(trial.step)
    with graphs.no_collection():
        del trial.step
        assert step() is None


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.names.append(func.overloadpacket.__name__)
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize("seed", range(8))
def test_one_top_k_for_a_batch_finds_the_candidates_of_a_plain_sort(seed):
    rng = np.random.default_rng(seed)
    shape, most, least = (3, int(rng.integers(1, 60)), int(rng.integers(1, 5))), int(rng.integers(1, 80)), rng.random()
    boxes = torch.from_numpy(rng.random((*shape[:2], 4), np.float32))
    scores = torch.from_numpy(rng.random(shape, np.float32))
    with Operations() as seen:
        together = list(networks._rank_then_filter(boxes, scores, least, most))
    assert seen.names.count("topk") == 1
    for shortlist in (together, networks._filter_then_rank(boxes, scores, least, most), _in_one_copy(together)):
        for image, found in enumerate(shortlist):
            every = [(s, n, k) for n, row in enumerate(scores[image].tolist()) for k, s in enumerate(row) if s >= least]
            best = sorted(every, reverse=True)[:most]
            assert found.scores.tolist() == [score for score, _, _ in best]
            assert found.boxes.tolist() == [boxes[image, n].tolist() for _, n, _ in best]
            assert found.labels.tolist() == [label for _, _, label in best]


@pytest.mark.parametrize("dense", [True, False])
def test_a_batch_of_detections_is_copied_from_the_device_once(dense):
    class OnDevice(DenseDetector):
        def forward(self, images):
            return images.new_empty(4, 50, 4), images.new_empty(4, 50, 3)

    class Listing(OnDevice):
        def predict(self, images, limits):
            return [Detections(b, s[:, 0], s[:, 1].long()) for b, s in zip(*self(images), strict=True)]

    copies = []

    def to_host(tensor):
        if not tensor.is_meta:
            return tensor
        copies.append(tensor.shape)
        return torch.ones(tensor.shape)

    task = Conformance(teabench.Model("any", "bud", OnDevice), "detection").task
    with mock.patch.object(torch.Tensor, "cpu", to_host):  # any other read of the meta device raises
        found = task.predict(OnDevice() if dense else Listing(), torch.empty(4, 3, 96, 96, device="meta"), Limits())
    assert len(found) == 4 and len(copies) == 1


STATIC = [name for name, model in REGISTRY.models.items() if REGISTRY.plugin_of(model) != "teabench_mmdet"]


@pytest.mark.skipif(not torch.backends.cuda.is_built(), reason="needs a CUDA build of torch, though no GPU")
@pytest.mark.parametrize("name", STATIC)
def test_the_forward_pass_and_loss_run_on_fake_cuda_tensors_under_cuda_autocast(name, monkeypatch):
    """This finds autocast's dtype rules and `is_cuda` branches, which the meta device misses."""
    model = REGISTRY.models[name]
    trial = Conformance(model, REGISTRY.suite(model.suite).task)
    with torch.device("meta"):
        network = model.build(teabench.Setup(trial.setup.num_classes, trial.setup.image_size))
    produced = []
    convolution = next(layer for layer in network.modules() if isinstance(layer, nn.Conv2d))
    convolution.register_forward_hook(lambda layer, inputs, output: produced.append((output.device, output.dtype)))
    with mock.patch.object(torch.cuda, "is_available", return_value=True):
        autocast = devices.autocast(GPU, "fp16")
    with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad(), autocast:

        def fake(tensor):
            return torch.empty(tensor.shape, dtype=tensor.dtype, device=GPU)

        for layer in network.modules():
            for held in (layer._parameters, layer._buffers):
                held.update({key: fake(tensor) for key, tensor in held.items() if tensor is not None})
        batch = [fake(tensor) for tensor in trial.batch]
        loss = trial.task.loss(network.train(), *batch)
        network.eval()(batch[0])
    assert (loss.device, loss.dtype, loss.shape) == (GPU, torch.float32, ())
    assert set(produced) == {(GPU, torch.float16)}


GREEDY = """
import gc
import os

import teabench


def build(setup):
    from torch import nn

    gc.collect()
    if os.environ.get("ROOM_FOR_ONE") and any(type(held) is nn.Flatten for held in gc.get_objects()):
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, setup.num_classes))


@teabench.hookimpl
def teabench_models():
    return [teabench.Model(name, "cultivar", build, teabench.Recipe(learning_rate=0.1)) for name in "ab"]
"""


@pytest.mark.usefixtures("real_workers")
def test_a_run_names_its_device_and_models_that_do_not_fit_together_are_timed_alone(
    photos, tmp_path, monkeypatch, capsys
):
    plugins, out = [write(tmp_path / "greedy.py", GREEDY)], tmp_path / "out"
    quick = {"seeds": 1, "epochs": 1, "image_size": 32, "figures": False, "precision": "fp32", "device": "cpu"}
    done = teabench.run("cultivar", photos, models="a,b", out=out, plugins=plugins, **quick)
    assert f"Device: cpu ({done.results[0].training.hardware}), in fp32." in capsys.readouterr().err
    monkeypatch.setenv("ROOM_FOR_ONE", "1")
    timings = teabench.time(out, device="cpu", seconds=0, plugins=plugins)
    assert timings["a"].sitting != timings["b"].sitting


def test_the_doctor_tries_each_task_and_reports_a_broken_plugin_and_an_absent_device(tmp_path):
    done = cli("doctor", "--json", "--device=cuda:99", "--plugin", write(tmp_path / "broken.py", "import nowhere"))
    found = json.loads(done.stdout)
    assert done.returncode == 1
    assert torch.__version__.startswith(found["versions"]["torch"])
    assert [device["name"] for device in found["devices"]] == ["cpu"]
    assert "teabench_yolo" in found["plugins"]
    assert {finding["subject"]: finding["passed"] for finding in found["findings"]} == {
        "plugin broken.py": False,
        "devices": False,
        "classification on cpu": True,
        "detection on cpu": True,
    }


@pytest.mark.parametrize(
    ("fails", "cure"),
    [
        (lambda call: True, "Install torch and torchvision again"),
        (lambda call: getattr(call, "device", "") == "cuda:0", "--device cpu"),
        (lambda call: getattr(call, "device", "") == "cuda:0" and not call.in_fp32, "--precision fp32"),
    ],
)
def test_the_doctor_names_the_cure(monkeypatch, fails, cure):
    def answer(worker, call):
        if fails(call):
            raise WorkError("It broke.")
        if isinstance(call, calls.Probe):
            precision = "fp32" if call.wanted == "cpu" else "fp16"
            return calls.Machine([calls.Device(call.wanted, "Any", precision)], 1, [])
        return {} if isinstance(call, calls.CudaVersions) else "fine"

    monkeypatch.setattr(Worker, "start", lambda worker: None)
    monkeypatch.setattr(Worker, "call", answer)
    failed = [finding for finding in teabench.doctor(device="cuda:0").findings if not finding.passed]
    assert failed and all(finding.detail.startswith("It broke. ") and cure in finding.detail for finding in failed)
