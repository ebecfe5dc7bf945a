"""What a detector of any family must do, tried on small data. The bundled and the separate plugins' tests share it."""

from dataclasses import replace

import pytest
import torch

import teabench
from helpers import planner, run, workers_in_process
from teabench.extensions.registry import Registry
from teabench.training import checkpoint, tuning
from teabench.training.conformance import Conformance
from teabench.training.job import CheckpointSaved
from test_registry_models import ap50_of, train_until_found

SMALL = {"suite": "bud", "image_size": 64, "batch_size": 4, "plugins": ()}


def built(name, classes=2, size=64, **setup):
    return Registry().model(name).build(teabench.Setup(classes, size, **setup))


def code_of(name):
    registry = Registry()
    return registry.code_of(registry.model(name))


def assert_passes_the_plugin_check(name):
    checks = teabench.check_plugin(name)
    assert len(checks) > 5
    assert [(check.name, check.advice) for check in checks if not check.passed] == []


def assert_finds_objects(name):
    """After training on four images, in those same images."""
    trial = Conformance(Registry().model(name), "detection")
    trial.shapes()
    assert ap50_of(trial) < 0.5
    train_until_found(trial, 0.5)
    assert ap50_of(trial) >= 0.5


def trained(name, data, out, **settings):
    with workers_in_process():
        done = run(data, out, models=[name], **SMALL | settings)
    assert not done.failures
    return done.results[0]


def assert_exports(out):
    """`export` itself holds ONNX Runtime's outputs against PyTorch's."""
    onnx = pytest.importorskip("onnx")
    with workers_in_process():
        path = teabench.export(out)
    assert [output.name for output in onnx.load(path).graph.output] == ["boxes", "scores"]


def assert_resumes_exactly(name, data, folder, pretrained=False):
    def fitted(out, notify):
        plans = planner(data, folder / out, models=[name], **SMALL, epochs=2, seeds=1, pretrained=pretrained)
        job, model = plans.job(name, plans.splits.of(None), 0), plans.inputs.registry.model(name)
        job.folder.mkdir(parents=True, exist_ok=True)
        job = replace(job, recipe=job.recipe.model_copy(update={"learning_rate": 1e-3}))
        return tuning.fit(job, model, torch.device("cpu"), notify)

    def interrupt(event):
        if isinstance(event, CheckpointSaved):
            raise KeyboardInterrupt

    events = []
    whole = fitted("whole", lambda event: None)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint, "_COST_SHARE", 1e9)
        fitted("broken", interrupt)
    resumed = fitted("broken", events.append)
    assert "continuing after epoch 1" in str(events)
    assert resumed.training.curve == whole.training.curve
    torch.testing.assert_close(resumed.learner.network.state_dict(), whole.learner.network.state_dict(), rtol=0, atol=0)
