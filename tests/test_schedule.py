"""Reaching a score sooner: Muon, fewer validations, and models that fit themselves."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

import teabench
from helpers import planner, run
from teabench.training import tuning
from teabench.training.loop import is_validated
from teabench.training.muon import hidden_weights, orthogonalised
from teabench.training.optimise import Optimiser
from teabench_cultivar.probe import Probe

CPU = torch.device("cpu")
FROZEN = "frozen/test_resnet"


@pytest.mark.parametrize("shape", [(16, 144), (64, 16)])
def test_an_update_is_near_the_orthogonal_factor_of_its_gradient(shape):
    torch.manual_seed(0)
    gradients = torch.randn(3, *shape) * torch.linspace(0.2, 1, shape[1]) * torch.tensor([1e-4, 1, 1e3]).view(3, 1, 1)
    left, _, right = torch.linalg.svd(gradients, full_matrices=False)
    assert (
        nn.functional.cosine_similarity(orthogonalised(gradients).flatten(1), (left @ right).flatten(1)) > 0.97
    ).all()


def test_muon_trains_the_hidden_convolutions_and_adamw_all_the_rest():
    torch.manual_seed(0)
    first, hidden, depthwise = (
        nn.Conv2d(3, 8, 3, bias=False),
        nn.Conv2d(8, 16, 3, bias=False),
        nn.Conv2d(16, 16, 3, groups=16),
    )
    network = nn.Sequential(first, hidden, depthwise, nn.Conv2d(16, 16, 1))
    assert hidden_weights(network) == {hidden.weight}
    recipe = teabench.Recipe(optimizer="muon", learning_rate=0.1, warmup=0, weight_decay=0)
    optimiser, before = Optimiser(network, recipe, 10, "fp32"), [p.detach().clone() for p in network.parameters()]
    network(torch.randn(4, 3, 16, 16)).square().sum().backward()
    optimiser.step(0)
    for parameter, old in zip(network.parameters(), before, strict=True):
        size = (parameter - old).square().mean().sqrt().item()
        assert size == pytest.approx(0.02 if parameter is hidden.weight else 0.1, rel=0.01)
        assert ((parameter - old) * parameter.grad).sum() < 0


@pytest.mark.parametrize("epochs", [1, 2, 3, 6, 10, 101])
def test_the_last_epoch_is_validated_and_no_gap_is_long(epochs):
    validated = [number for number in range(1, epochs + 1) if is_validated(number, epochs)]
    assert validated[-1] == epochs
    assert np.diff([0, *validated]).max() <= 3


def test_only_validated_epochs_have_a_score_and_can_be_kept(photos, tmp_path):
    made = planner(photos, tmp_path, epochs=5)
    training = tuning.fit(made.plan().jobs[0], made.inputs.registry.model("tiny"), CPU, lambda event: None).training
    assert [epoch.val_score is not None for epoch in training.curve] == [True, False, False, True, True]
    assert training.curve[training.best_epoch - 1].val_score == training.best_score


@pytest.mark.parametrize("shown", [[0, 1, 2], [0, 2]])
def test_a_probe_is_scikit_learns_regression_on_its_features(shown, monkeypatch):
    monkeypatch.setattr("teabench_cultivar.probe._STRENGTHS", [100])
    torch.manual_seed(0)
    probe, labels = Probe("test_resnet", teabench.Setup(3, 32)).train(), torch.tensor(shown * 10)
    images = torch.rand(len(labels), 3, 32, 32) / 2 + nn.functional.one_hot(labels, 3)[..., None, None] / 4
    probe.fit([(images, labels)], [(images, labels)])
    features = probe.features(images).numpy()
    expected = (
        make_pipeline(StandardScaler(), LogisticRegression(alpha=100)).fit(features, labels).predict_proba(features)
    )
    assert np.abs(probe(images).softmax(1)[:, shown].detach().numpy() - expected).max() < 0.01


def test_frozen_features_are_computed_once_for_all_folds_and_the_row_is_like_any(photos, tmp_path, worker_calls):
    plugin = tmp_path / "counted.py"
    plugin.write_text(COUNTED)
    done = run(photos, tmp_path / "out", models=f"counted,{FROZEN}", plugins=[plugin], seeds=None, pretrained=False)
    assert not done.failures
    assert int((tmp_path / "count").read_text()) == 45
    assert all(result.recipe is None and result.metrics["oa"] > 0.8 and result.timings for result in done.results)
    assert "its own fit" in (done.out / "README.md").read_text(encoding="utf-8")
    assert teabench.load(done.out, model=FROZEN, device="cpu")(next((photos / "red").iterdir()))["label"] == "red"


COUNTED = """
import pathlib, teabench
from torch import nn

class Colour(nn.Module):
    def forward(self, images):
        return images.mean((2, 3))

def build(setup):
    return nn.Sequential(teabench.Frozen(Colour()), nn.Linear(3, setup.num_classes))

def fit(network, train, val):
    import torch
    colours, labels = map(torch.cat, zip(*((network[0](images), labels) for images, labels in train)))
    means = torch.stack([colours[labels == label].mean(0) for label in range(3)])
    network[1].weight.data, network[1].bias.data = 2 * means, -means.square().sum(1)
    pathlib.Path(__file__).with_name("count").write_text(str(len(network[0].outputs)))
    return 0.0

@teabench.hookimpl
def teabench_models():
    return [teabench.Model("counted", "cultivar", build, fit=fit)]
"""
