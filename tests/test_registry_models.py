"""Checks that every bundled model must pass."""

import copy

import pytest
import torch

from teabench import DenseDetector, Limits
from teabench.extensions.registry import Registry
from teabench.inference.onnx import to_onnx
from teabench.inference.predictor import Predictor
from teabench.tasks.detection.matching import Truth, match
from teabench.tasks.registry import TASKS
from teabench.timing.deploy import deployable_forms
from teabench.training.conformance import CLASSES, Conformance, NoStrayTensors

REGISTRY = Registry()
BUNDLED = [
    m
    for m in REGISTRY.models.values()
    if REGISTRY.plugin_of(m) in ("teabench_cultivar", "teabench_yolo", "teabench_mmdet")
]
BETWEEN = {model.name for model in BUNDLED if model.extends} & {model.extends for model in BUNDLED}
"""Middle steps of an ablation. The slowest checks are left to its two ends, which have all their parts."""


@pytest.fixture(scope="module", params=BUNDLED, ids=lambda model: model.name)
def trial(request):
    """The model, trained on four images. Tests leave its weights as they are."""
    if reason := request.param.unavailable():
        pytest.skip(reason)
    trial = Conformance(request.param, REGISTRY.suite(request.param.suite).task)
    trial.shapes()
    trial.gradients()
    if trial.model.name in BETWEEN:
        trial.step(trial.batch, 0)
    elif trial.model.suite == "cultivar":
        trial.before = loss_of(trial)
        trial.learning()
    else:
        train_until_found(trial)
    return trial


@pytest.fixture
def end(trial):
    if trial.model.name in BETWEEN:
        pytest.skip("a middle step of an ablation")
    return trial


@torch.no_grad()
def loss_of(trial):
    return trial.task.loss(copy.deepcopy(trial.step.network).train(), *trial.batch).item()


@torch.no_grad()
def ap50_of(trial):
    truths = [Truth(b[m].numpy(), c[m].numpy(), ~m[m].numpy()) for b, c, m in zip(*trial.batch[1:], strict=True)]
    found = trial.task.predict(trial.step.network.eval(), trial.batch[0], Limits())
    return TASKS["detection"].headline.value(match(found, truths, CLASSES))


def train_until_found(trial, ap50=0.9):
    for layer in trial.step.network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0  # every step sees the same batch, so there is nothing to average
    for step in range(250):
        trial.step.network.train()
        trial.step(trial.batch, step)
        if step % 10 == 9 and ap50_of(trial) >= ap50:
            return


def form_and_pixels(trial):
    pixels = (255 * trial.batch[0]).byte().permute(0, 2, 3, 1).contiguous()
    return Predictor(trial.task, trial.step.network.eval(), Limits(0.1)), pixels


def test_it_learns_a_few_images(end):
    if end.model.suite == "cultivar":
        assert loss_of(end) < end.before
    else:
        assert ap50_of(end) >= 0.9


def test_it_predicts_the_same_after_reloading(trial):
    trial.reloading()


def test_a_step_has_no_stray_tensor_and_no_read_back(trial):
    if not trial.task.has_static_forward(trial.step.network):
        assert "CUDA graph" in trial.device()
        return
    step = trial.make_step(torch.device("meta"))
    with NoStrayTensors():  # on the meta device, .item() and masked indexing raise too
        loss, gradients = step.eager(*(tensor.to("meta") for tensor in trial.batch))
    assert loss.is_meta
    assert all(gradient is not None and gradient.is_meta for gradient in gradients)


def test_its_deployed_form_is_folded_and_predicts_the_same(trial):
    scored, pixels = form_and_pixels(trial)
    has_norms = any(isinstance(layer, torch.nn.BatchNorm2d) for layer in scored.network.modules())
    full = next(form for form in deployable_forms(scored, pixels[:2]) if form.precision == "fp32")
    assert full.folded == has_norms
    assert not any(isinstance(layer, torch.nn.BatchNorm2d) for layer in full.network.modules())
    assert scored.agreement_with(full, pixels) == 1


def test_it_exports_to_onnx_and_predicts_the_same(end, tmp_path):
    pytest.importorskip("onnxruntime")
    scored, pixels = form_and_pixels(end)
    if end.model.suite == "bud" and not isinstance(scored.network, DenseDetector):
        with pytest.raises(Exception, match="cannot be exported"):
            to_onnx(scored, pixels, tmp_path / "m.onnx", {})
        return
    exported = to_onnx(scored, pixels[:2], tmp_path / "m.onnx", {})
    (tmp_path / "m.onnx").unlink()
    assert scored.agreement_with(exported, pixels) == 1
