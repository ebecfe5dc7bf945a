"""The search for a learning rate, the retry after a collapse, and what a recipe and a classifier may bring."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.metrics import log_loss
from torch import nn

import teabench
from helpers import planner, rendered, run, table
from teabench import Limits, TeabenchError
from teabench.data.images import Resize
from teabench.inference.predictor import Predictor
from teabench.results.training import Epoch
from teabench.tasks.classification.probabilities import tempered_loss
from teabench.tasks.registry import TASKS
from teabench.training import tuning
from teabench.training.loop import Trainer
from teabench.training.optimise import Optimiser
from teabench.training.step import Step

CPU = torch.device("cpu")


def fit(photos, tmp_path, build=None, recipe=None, **changes):
    made = planner(photos, tmp_path, epochs=10)
    model, job = made.inputs.registry.model("tiny"), made.plan().jobs[0]
    job = replace(job, recipe=recipe or teabench.Recipe(), **changes)
    return job, tuning.fit(job, replace(model, build=build or model.build), CPU, lambda event: None)


@pytest.mark.parametrize("best", tuning.RATES)
def test_five_trials_reach_the_best_of_seven_rates(best):
    def attempt(rate):
        loss = abs(math.log(rate / best))
        return None if rate > max(20 * best, 5e-4) else Epoch(loss=1, val_loss=loss, val_score=0, val_recall=0)

    trials = tuning.climb(attempt)
    assert (len(trials), trials[0].learning_rate) == (5, best)


def test_two_rates_that_are_both_too_high_do_not_lead_the_search_upwards():
    def attempt(rate):
        return Epoch(loss=1, val_loss=0.5 + rate if rate < 1e-4 else 1.6 - rate, val_score=0, val_recall=0)

    assert tuning.climb(attempt)[0].learning_rate == 1e-5


def test_a_trial_that_is_right_but_unsure_beats_one_that_is_surer_and_often_wrong():
    truth, rng = [0, 1, 2] * 30, np.random.default_rng(0)
    signal, noise = np.eye(3)[truth], rng.normal(size=(90, 3))
    unsure, surer = softmax(0.01 * (2 * signal + noise), 1), softmax(0.6 * (0.6 * signal + noise), 1)
    assert log_loss(truth, unsure) > log_loss(truth, surer)
    assert tempered_loss(unsure, truth) < tempered_loss(surer, truth) <= log_loss(truth, surer)
    best = min(log_loss(truth, softmax(scale * np.log(unsure), 1)) for scale in np.geomspace(50, 800, 40))
    assert tempered_loss(unsure, truth) == pytest.approx(best, abs=1e-3)


def test_a_trial_is_not_judged_by_the_statistics_of_pretraining(photos, tmp_path):
    made = planner(photos, tmp_path)
    job, model = made.plan().jobs[0], made.inputs.registry.model("tiny")
    ends = []
    for foreign_mean in (0, 20):
        trainer = Trainer(job, model, CPU, 1e-2, steps=20)
        trainer.network[1].running_var.fill_(2)
        trainer.network[1].running_mean.fill_(foreign_mean)
        ends.append(trainer.trial())
    assert ends[1].val_loss == pytest.approx(ends[0].val_loss, abs=0.02)


def test_a_search_takes_under_half_a_trainings_pixels_and_never_reads_a_test_image(photos, tmp_path, monkeypatch):
    pixels, take = [], Step.__call__
    monkeypatch.setattr(
        Step, "__call__", lambda self, batch, n: pixels.append(batch[0].numel()) or take(self, batch, n)
    )
    made = planner(photos, tmp_path, epochs=10, image_size=192)
    job = replace(made.plan().jobs[0], recipe=teabench.Recipe())
    tested = {record.digest for record in job.test}
    pack = replace(job.pack, slots={digest: slot for digest, slot in job.pack.slots.items() if digest not in tested})
    fitted = tuning.fit(replace(job, pack=pack), made.inputs.registry.model("tiny"), CPU, lambda event: None)
    found = fitted.training.tuning
    assert (found.stated, len(found.trials), found.trial_image_size) == (None, 5, 96)
    assert found.learning_rate == min(found.trials, key=lambda trial: trial.end.val_loss).learning_rate
    assert 0 < sum(pixels[: -job.steps]) <= sum(pixels[-job.steps :]) / 2


class Fragile(nn.Linear):
    """Dies for good once a weight has made a large jump, as a network of ReLUs does."""

    def __init__(self, setup):
        super().__init__(3, setup.num_classes)
        self.register_buffer("alive", torch.ones(()))
        self.register_buffer("before", self.weight.detach().clone())

    def forward(self, images):
        self.alive = self.alive * ((self.weight - self.before).abs().max() < 2)
        self.before = self.weight.detach().clone()
        return 5 * super().forward(images.mean((2, 3)) - 0.3) * self.alive


def test_a_collapsed_run_starts_again_lower_unless_the_user_fixed_the_rate(photos, tmp_path):
    high = teabench.Recipe(learning_rate=4.5, warmup=0, final_rate=1)
    _, fixed = fit(photos, tmp_path / "a", Fragile, high, rate_is_fixed=True)
    assert (fixed.training.tuning.collapsed, fixed.training.curve[-1].val_score) == ((), pytest.approx(1 / 3, abs=1e-4))
    _, retried = fit(photos, tmp_path / "b", Fragile, high)
    assert retried.training.tuning.collapsed[0] == 4.5
    assert retried.training.tuning.learning_rate < 4.5
    assert retried.validation.score > 0.6


def test_a_training_that_is_merely_short_is_not_retried(photos, tmp_path):
    training = fit(photos, tmp_path, recipe=teabench.Recipe(learning_rate=0.05))[1].training

    def curve(*losses):
        return training.model_copy(update={"curve": [Epoch(loss=x, val_score=0.2, val_recall=0) for x in losses]})

    assert not tuning.has_collapsed(curve(1.6, 1.5, 1.4, 1.3), chance=0.2)
    assert tuning.has_collapsed(curve(1.5, 1.6, 1.6, 1.6), chance=0.2)
    assert not tuning.has_collapsed(curve(1.5, 1.6, 1.6, 1.6), chance=0.1)


def test_tune_and_lr_reach_the_result_and_the_page_and_leave_other_rows_alone(photos, tmp_path):
    run(photos, tmp_path, tune=True)
    searched, fixed = run(photos, tmp_path, models="tiny-wide", lr=0.004).results
    assert (fixed.recipe.learning_rate, len(searched.training.tuning.trials)) == (0.004, 5)
    rates = {row[0]: row[2] for row in table(rendered(tmp_path), "Recipes")[1:]}
    assert rates == {"tiny": f"{searched.recipe.learning_rate:g} (searched)", "tiny-wide": "0.004"}
    commands = rendered(tmp_path).xpath("//pre")[-1].text_content()
    assert ("--tune" in commands.splitlines()[0], "--lr 0.004" in commands.splitlines()[1]) == (True, True)
    with pytest.raises(TeabenchError, match="Give one of them"):
        run(photos, tmp_path, lr=0.1, tune=True)


def test_groups_of_parameters_get_their_own_rates():
    network = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False))
    recipe = teabench.Recipe(optimizer="sgd", learning_rate=1, warmup=0, weight_decay=0, rate_factors={"0.*": 0.1})
    optimiser, before = Optimiser(network, recipe, 10, "fp32"), [p.item() for p in network.parameters()]
    for parameter in network.parameters():
        parameter.grad = torch.ones_like(parameter)
    optimiser.step(0)
    slow, fast = (old - parameter.item() for old, parameter in zip(before, network.parameters(), strict=True))
    assert slow == pytest.approx(fast / 10, rel=1e-4)
    with pytest.raises(TeabenchError, match=r"'backbone\.\*' matches no parameter.*0\.weight"):
        Optimiser(network, recipe.model_copy(update={"rate_factors": {"backbone.*": 0.1}}), 10, "fp32")


@pytest.mark.parametrize(("rate", "of_head"), [(0.001, 0.1), (0.5, 0.5)])
def test_a_layer_that_starts_at_zero_learns_at_no_less_than_the_head_rate(rate, of_head):
    body, head = nn.Linear(1, 1), nn.Linear(1, 1)
    for parameter in (body.bias, *head.parameters()):
        parameter.data.zero_()
    recipe = teabench.Recipe(optimizer="sgd", learning_rate=rate, head_rate=0.1, warmup=0, weight_decay=0)
    optimiser = Optimiser(nn.Sequential(body, head), recipe, 10, "fp32")
    for parameter in optimiser.parameters:
        parameter.grad = torch.ones_like(parameter)
    optimiser.step(0)
    moved = [-parameter.item() / (1 + recipe.momentum) for parameter in (body.bias, head.weight, head.bias)]
    assert moved == pytest.approx([rate, of_head, of_head])


def test_a_classifier_brings_its_own_loss(photos, tmp_path):
    class Contrary(teabench.Classifier):
        def __init__(self, setup):
            super().__init__()
            self.linear = nn.Linear(3, setup.num_classes)

        def forward(self, images):
            return 10 * self.linear(images.mean((2, 3)) - 0.3)

        def loss(self, images, labels):
            return nn.functional.cross_entropy(self(images), (labels + 1) % 3)

    _, fitted = fit(photos, tmp_path, Contrary, teabench.Recipe(learning_rate=0.1))
    assert fitted.training.curve[-1].val_score < 0.2


def test_agreement_rests_on_something_that_was_compared():
    task = TASKS["detection"].for_torch(["bud"], Resize(32, True))

    class Fixed(teabench.Detector):
        def __init__(self, *boxes):
            super().__init__()
            self.boxes = torch.tensor(boxes).reshape(-1, 4).float()

        def predict(self, images, limits):
            return [teabench.Detections(self.boxes, torch.full((len(self.boxes),), 0.02), torch.zeros(len(self.boxes)))]

    def agreement(first, second):
        ours, theirs = (Predictor(task, network, Limits(min_score=0.5)) for network in (first, second))
        return ours.agreement_with(theirs, torch.zeros(1, 32, 32, 3, dtype=torch.uint8))

    assert agreement(Fixed([0, 0, 9, 9]), Fixed([0, 0, 9, 9])) == 1
    assert agreement(Fixed([0, 0, 9, 9]), Fixed([20, 20, 29, 29])) == 0  # although neither is confident
    assert agreement(Fixed(), Fixed()) is None
