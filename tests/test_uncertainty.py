"""Intervals and ranks against simulations whose truth is known."""

import numpy as np
import pytest
from scipy.stats import binomtest, norm

from teabench import ClassificationOutcomes, DetectionOutcomes
from teabench.metrics import detection, uncertainty


def outcomes(correct, groups):
    wrong = (~np.asarray(correct)).astype(int).tolist()
    return ClassificationOutcomes.model_construct(
        classes=("a", "b"), groups=tuple(groups), truth=(0,) * len(wrong), predicted=tuple(wrong)
    )


def estimate(seeds, groups):
    return uncertainty.estimate([outcomes(correct, groups) for correct in seeds], [np.mean(c) for c in seeds])


def classifiers(rng, count, accuracy, images, per_group, seed_spread, seeds=3):
    """Equally good models. Images and groups are hard for all alike; each model and seed has its own luck."""
    groups = np.arange(images) // per_group
    hardness = rng.normal(0, 1, images) + rng.normal(0, 0.6, images)[groups]
    skill = norm.ppf(accuracy) * np.sqrt(1 + 0.6**2 + 0.4**2 + 0.6**2 + seed_spread**2)
    for _ in range(count):
        own = hardness + rng.normal(0, 0.4, images)
        luck = rng.normal(0, seed_spread, (seeds, 1)) + rng.normal(0, 0.6, (seeds, images))
        yield estimate(own + luck < skill, groups)


def detectors(rng, count, groups, per_group, seed_spread, seeds=3):
    group = np.arange(groups * per_group) // per_group
    objects = rng.poisson(8, len(group))
    image = np.repeat(np.arange(len(group)), objects)
    ease = rng.normal(1.8, 0.8, len(image)) + rng.normal(0, 0.4, groups)[group[image]]
    for _ in range(count):
        runs = []
        for _ in range(seeds):
            true = ease + rng.normal(0, seed_spread) + rng.normal(0, 0.5, len(image))
            alarms = np.repeat(np.arange(len(group)), rng.poisson(8, len(group)))
            where = np.concatenate([image[true > 0], alarms])
            scores = np.concatenate([true[true > 0], rng.normal(0.3, 0.7, len(alarms))])
            order = np.argsort(where, kind="stable")
            runs.append(
                DetectionOutcomes.model_construct(
                    classes=("bud",),
                    groups=group,
                    objects=objects[:, None],
                    detections=np.bincount(where, minlength=len(group)),
                    labels=np.zeros(len(where), int),
                    scores=scores[order],
                    matched=order < (true > 0).sum(),
                )
            )
        yield runs, [detection.SortedDetections(run).curve(0).mean() for run in runs]


def rates(pairs, truth):
    bounds = np.array([uncertainty.interval(model) for pair in pairs for model in pair])
    covered = np.mean((bounds[:, 0] <= truth) & (truth <= bounds[:, 1]))
    return covered, np.mean([bool(uncertainty.wins(pair)) for pair in pairs])


@pytest.mark.parametrize(
    ("accuracy", "images", "per_group", "seed_spread"),
    [(0.95, 100, 1, 0.1), (0.85, 100, 1, 0.15), (0.9, 928, 1, 0.1), (0.8, 240, 12, 0.15), (0.9, 200, 1, 0.0)],
)
def test_accuracy_intervals_cover_the_truth_and_equal_models_tie(accuracy, images, per_group, seed_spread):
    rng = np.random.default_rng(0)
    pairs = [list(classifiers(rng, 2, accuracy, images, per_group, seed_spread)) for _ in range(1500)]
    covered, apart = rates(pairs, accuracy)
    print(f"covered {covered:.3f}, ranked apart {apart:.3f}")
    assert 0.93 <= covered <= 0.97
    assert apart <= 0.06


def test_ap_intervals_cover_the_truth_and_equal_models_tie():
    rng = np.random.default_rng(0)
    trials = [list(detectors(rng, 2, groups=12, per_group=12, seed_spread=0.06)) for _ in range(600)]
    truth = np.mean([scores for _ in range(40) for _, scores in detectors(rng, 1, 200, 12, 0.06)])
    covered, apart = rates([[uncertainty.estimate(*model) for model in trial] for trial in trials], truth)
    print(f"covered {covered:.3f}, ranked apart {apart:.3f}")
    assert 0.93 <= covered <= 0.97
    assert apart <= 0.06


def test_seven_equal_models_rarely_give_any_difference():
    rng = np.random.default_rng(1)
    assert np.mean([bool(uncertainty.wins(list(classifiers(rng, 7, 0.9, 200, 1, 0.1)))) for _ in range(400)]) <= 0.06


def test_a_real_difference_is_found_and_ranks_are_shared():
    draw = np.random.default_rng(2).random((3, 3, 400))
    models = [estimate(seeds < accuracy, range(400)) for seeds, accuracy in zip(draw, (0.9, 0.9, 0.7), strict=True)]
    models.sort(key=lambda model: -model.score)
    assert uncertainty.wins(models) == {(0, 2), (1, 2)}
    assert uncertainty.ranks(3, uncertainty.wins(models)) == [1, 1, 3]


@pytest.mark.parametrize("correct", [100, 90, 0])
def test_one_seed_gives_wilsons_interval_even_at_the_ends(correct):
    wilson = binomtest(correct, 100).proportion_ci(method="wilson")
    assert uncertainty.interval(estimate([np.arange(100) < correct], range(100))) == pytest.approx(wilson, abs=0.003)


def test_copies_of_an_image_do_not_narrow_the_interval():
    correct = np.arange(50) < 40
    copied = estimate([np.repeat(correct, 4)], np.repeat(np.arange(50), 4))
    assert uncertainty.interval(copied) == pytest.approx(uncertainty.interval(estimate([correct], range(50))))


def test_one_group_gives_no_interval_and_no_ranks():
    good, bad = estimate([[True] * 9], [0] * 9), estimate([[False] * 9], [0] * 9)
    assert uncertainty.interval(good) is None
    assert not uncertainty.wins([good, bad])
