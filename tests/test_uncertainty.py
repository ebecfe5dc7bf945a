"""Intervals, tests and ranks against textbook methods, and against simulations whose truth is known."""

import importlib.util
import math
import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from teabench import ClassificationOutcomes, Metric
from teabench.metrics.uncertainty import change, estimate, interval, ranks, remedy, wins
from teabench.report.verdicts import Comparison

_spec = importlib.util.spec_from_file_location("intervals", Path(__file__).parents[1] / "benchmarks" / "intervals.py")
benchmark = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(benchmark)

ACCURACY = benchmark.Accuracy.metric
MEAN = Metric(
    "mean",
    "classification",
    lambda outcomes: outcomes.values.mean(),
    pooled=False,
    without=lambda outcomes, blocks: np.array([outcomes.values[blocks != b].mean() for b in range(blocks.max() + 1)]),
)
"""The mean of a number for each image, so that inputs can be varied as finely as a test likes."""


def outcomes(correct, groups):
    wrong = tuple((~np.asarray(correct)).astype(int).tolist())
    return ClassificationOutcomes(classes=("a", "b"), groups=tuple(groups), truth=(0,) * len(wrong), predicted=wrong)


def scored(repeats, groups=None, folds=1, metric=ACCURACY):
    """The estimate from whether each repeat got each image right. Folds are runs of consecutive images."""
    groups = np.arange(len(repeats[0])) if groups is None else np.asarray(groups)
    parts = np.array_split(np.arange(len(groups)), folds)
    runs = [[outcomes(np.asarray(own)[part], groups[part].tolist()) for part in parts] for own in repeats]
    return estimate(metric, runs)


def right(count, of=100, repeats=1):
    return scored([np.arange(of) < count] * repeats)


def averaged(values, metric=MEAN):
    """The estimate from an array of repeats x folds x images."""
    groups = np.arange(values[0].size).reshape(values[0].shape)
    runs = [[SimpleNamespace(values=v, groups=g) for v, g in zip(own, groups, strict=True)] for own in values]
    return estimate(metric, runs)


def classifiers(rng, count, accuracy, images, per_group=1, seed_spread=0.0, seeds=3):
    """Equally good models. Images and groups are hard for all alike; each model and seed has its own luck."""
    groups = np.arange(images) // per_group
    hardness = rng.normal(0, 1, images) + rng.normal(0, 0.6, images)[groups]
    skill = stats.norm.ppf(accuracy) * np.sqrt(1 + 0.6**2 + 0.4**2 + 0.6**2 + seed_spread**2)
    for _ in range(count):
        own = hardness + rng.normal(0, 0.4, images)
        luck = rng.normal(0, seed_spread, (seeds, 1)) + rng.normal(0, 0.6, (seeds, images))
        yield scored(own + luck < skill, groups)


# Against textbook methods


@pytest.mark.parametrize("correct", [100, 99, 90, 50, 0])
def test_one_run_gives_wilsons_interval_even_at_the_ends(correct):
    wilson = stats.binomtest(correct, 100).proportion_ci(method="wilson")
    assert interval(right(correct)) == pytest.approx(wilson, abs=0.003)


def test_a_metric_without_bounds_gives_students_interval_and_paired_test():
    first, second = np.random.default_rng(0).normal(50, 20, (2, 1, 1, 150))
    assert interval(averaged(first)) == pytest.approx(stats.ttest_1samp(first.ravel(), 0).confidence_interval())
    paired, found = stats.ttest_rel(second.ravel(), first.ravel()), change(averaged(first), averaged(second))
    assert found.interval == pytest.approx(paired.confidence_interval(), rel=0.01)
    assert found.p == pytest.approx(paired.pvalue, rel=0.02)


@pytest.mark.parametrize("shape", [(3, 1, 50), (1, 5, 10)], ids=["seeds", "folds"])
def test_runs_that_differ_wholly_give_no_less_than_students_interval_over_runs(shape):
    rng = np.random.default_rng(1)
    values = rng.normal(0, 1, (*shape[:2], 1)) + rng.normal(0, 1e-3, shape)
    students = np.ptp(stats.ttest_1samp(values.mean(2).ravel(), 0).confidence_interval())
    assert students <= np.ptp(interval(averaged(values))) <= 1.5 * students


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize("images", [20, 100, 500])
def test_a_few_images_decide_as_in_the_exact_test(images, repeats):
    for won, lost in [(0, 0), (1, 0), (3, 0), (4, 0), (5, 1), (6, 0), (6, 2), (8, 1), (9, 3), (12, 2)]:
        place = np.arange(images)
        better, worse = scored([place >= lost] * repeats), scored([place < images - won] * repeats)
        exact = stats.binomtest(won, won + lost).pvalue if won else 1.0
        assert (change(worse, better).p < 0.05) == (exact < 0.05), (won, lost)


def test_100_against_96_of_100_is_not_told_apart():
    found = change(right(96), right(100))
    assert found.interval[0] < 0 < found.interval[1]
    assert found.p == pytest.approx(0.125, abs=0.03)
    assert change(right(95), right(100)).p > 0.05
    assert not wins([right(100), right(96)])


def test_the_same_answers_leave_room_for_a_difference():
    unseen = stats.binomtest(0, 100).proportion_ci().high
    for correct in (100, 90):
        assert change(right(correct), right(correct)).interval == pytest.approx((-unseen, unseen), abs=0.01)


@pytest.mark.parametrize("count", range(2, 9))
def test_winning_every_group_decides_as_in_the_sign_test(count):
    groups = np.repeat(np.arange(count), 30)
    found = change(scored([groups < 0], groups), scored([groups >= 0], groups))
    assert (found.p < 0.05) == (stats.binomtest(count, count).pvalue < 0.05)


def test_copies_of_an_image_add_no_evidence():
    def copied(count, of):
        return scored([np.repeat(np.arange(of) < count, 4)], np.repeat(np.arange(of), 4))

    assert interval(copied(40, 50)) == pytest.approx(interval(right(40, 50)))
    assert interval(copied(50, 50)) == pytest.approx(interval(right(50, 50)))
    assert change(copied(96, 100), copied(100, 100)).p > 0.05


# Properties


@pytest.mark.parametrize("bounds", [(0, 1), (0, math.inf), None])
@pytest.mark.parametrize("shape", [(1, 1, 20), (3, 1, 20), (1, 4, 5), (2, 4, 5)])
def test_figures_are_continuous_where_a_variance_or_the_room_to_a_bound_vanishes(shape, bounds):
    rng, metric = np.random.default_rng(2), replace(MEAN, bounds=bounds)
    rival = np.broadcast_to(rng.random(shape[2]), shape)

    def figures(values):
        model = averaged(values, metric)
        found = change(averaged(rival, metric), model)
        return [*interval(model), *found.interval, found.p]

    for start in (np.zeros(shape), np.ones(shape), np.full(shape, 0.5), rival, rival / 2):
        for nudge in (rng.random(shape), rng.random((*shape[:2], 1))):
            assert figures(start + 1e-15 * (nudge - start)) == pytest.approx(figures(start), abs=2e-3)


@pytest.mark.parametrize(("shape", "furthest"), [((3, 1, 20), 0.6), ((1, 4, 5), 1.2)], ids=["seeds", "folds"])
def test_an_interval_widens_without_a_jump_as_runs_drift_apart(shape, furthest):
    rng = np.random.default_rng(3)
    noise, drift = rng.normal(0, 1, shape), rng.normal(0, 1, (*shape[:2], 1))
    noise -= noise.mean(2, keepdims=True)
    drift = (drift - drift.mean()) / drift.std()
    widths = [np.ptp(interval(averaged(noise + size * drift))) for size in np.linspace(0, furthest, 600)]
    assert widths[-1] > 2 * widths[0]
    assert all(0.999 < wider / narrower < 1.03 for narrower, wider in pairwise(widths))


def test_a_change_is_antisymmetric_and_its_interval_agrees_with_its_p():
    rng, told_apart = np.random.default_rng(4), []
    for _ in range(200):
        images, folds = rng.integers(10, 300), rng.choice([1, 5])
        first, second = (
            scored(rng.random((rng.integers(1, 4), images)) < rng.uniform(0.7, 1.05), folds=folds) for _ in range(2)
        )
        forth, back = change(first, second), change(second, first)
        assert (*back.interval, back.p) == pytest.approx((-forth.interval[1], -forth.interval[0], forth.p))
        assert (forth.p < 0.05) == (forth.interval[0] > 0 or forth.interval[1] < 0)
        assert 0 <= interval(first)[0] <= first.score <= interval(first)[1] <= 1
        told_apart.append(forth.p < 0.05)
    assert 0.2 < np.mean(told_apart) < 0.8


def test_an_interval_moves_with_its_metrics_scale_and_direction():
    values = np.random.default_rng(5).random((2, 3, 10)) ** 4
    low, high = interval(averaged(values, replace(MEAN, bounds=(0, 1))))
    assert interval(averaged(1 - 2 * values, replace(MEAN, bounds=(-1, 1)))) == pytest.approx(
        (1 - 2 * high, 1 - 2 * low)
    )
    low, high = interval(averaged(values, replace(MEAN, bounds=(0, math.inf))))
    assert 0 < values.mean() - low < high - values.mean()
    assert interval(averaged(-values, replace(MEAN, bounds=(-math.inf, 0)))) == pytest.approx((-high, -low))


def test_a_real_difference_is_found_and_ranks_are_shared():
    draw = np.random.default_rng(2).random((3, 3, 400))
    models = [scored(seeds < accuracy) for seeds, accuracy in zip(draw, (0.9, 0.9, 0.7), strict=True)]
    models.sort(key=lambda model: -model.score)
    assert wins(models) == {(0, 2), (1, 2)}
    assert ranks(3, wins(models)) == [1, 1, 3]


def test_the_lower_score_wins_where_lower_is_better():
    errors = Metric("errors", "classification", lambda own: np.mean(own.predicted), higher_is_better=False, pooled=True)
    assert wins([scored([np.arange(100) < count], metric=errors) for count in (60, 95)]) == {(1, 0)}


def test_one_group_gives_no_interval_and_no_ranks():
    good, bad = scored([[True] * 9], [0] * 9), scored([[False] * 9], [0] * 9)
    assert interval(good) is None
    assert not wins([good, bad])
    assert remedy(bad, good).photos is None


def test_a_fold_in_which_the_metric_is_undefined_does_not_count():
    values = np.random.default_rng(6).normal(0, 1, (2, 4, 20))
    values[:, 3] = math.nan
    assert interval(averaged(values)) == pytest.approx(interval(averaged(values[:, :3])), abs=0.005)
    nowhere = averaged(values * math.nan)
    assert interval(nowhere) is None
    assert not wins([nowhere, averaged(values)])


def test_folds_of_one_group_each_are_judged_by_their_spread():
    values = np.random.default_rng(7).normal(0, 1, (1, 5, 1))
    assert np.ptp(interval(averaged(values))) >= np.ptp(stats.ttest_1samp(values.ravel(), 0).confidence_interval())


def test_pairing_does_not_depend_on_how_groups_are_numbered():
    rng = np.random.default_rng(10)
    first, second = rng.random((2, 1, 300)) < 0.8
    assert change(scored(first), scored(second, rng.permutation(300))) == change(scored(first), scored(second))


@pytest.mark.parametrize("pooled", [True, False])
def test_folds_tested_on_the_same_images_are_no_more_evidence_than_repeats(pooled):
    correct = np.random.default_rng(11).random((5, 80)) < np.linspace(0.2, 1.5, 80)
    folds = estimate(replace(ACCURACY, pooled=pooled), [[outcomes(own, range(80)) for own in correct]])
    assert interval(folds) == pytest.approx(interval(scored(correct)))


# Remedies, against doing what they say


def noisy_pair(rng, gap, repeats, images, photo_spread, luck):
    """Two models whose gap is exactly as given."""
    values = rng.normal(0, photo_spread, (2, 1, 1, images)) + rng.normal(0, luck, (2, repeats, 1, images))
    values -= values.mean((1, 2, 3), keepdims=True)
    return averaged(values[0]), averaged(values[1] + gap)


def test_the_photos_that_a_remedy_names_settle_the_gap():
    rng = np.random.default_rng(8)
    photos = remedy(*noisy_pair(rng, 0.08, 2, 200, photo_spread=1, luck=0)).photos
    assert photos == pytest.approx(2 * (1.96 / 0.08) ** 2, rel=0.2)
    assert change(*noisy_pair(rng, 0.08, 2, int(1.5 * photos), 1, 0)).p < 0.05
    assert change(*noisy_pair(rng, 0.08, 2, int(0.6 * photos), 1, 0)).p > 0.05


def test_the_runs_that_a_remedy_names_settle_the_gap():
    rng = np.random.default_rng(9)
    runs = np.median([remedy(*noisy_pair(rng, 0.08, 3, 200, 0.2, luck=1)).runs or math.inf for _ in range(15)])
    needed = 2 / (200 * (0.08 / 1.97) ** 2 - 2 * 0.2**2)
    assert runs == pytest.approx(needed, rel=0.3)


def test_runs_cannot_settle_what_the_photos_leave_open():
    found = remedy(right(88, repeats=3), right(90, repeats=3))
    assert found.runs is None
    assert found.runs_known
    assert found.photos == pytest.approx(300, rel=0.2)  # the exact test needs six images won, at two in 100


def test_one_repeat_cannot_say_what_more_runs_would_do_and_no_gap_has_no_remedy():
    assert not remedy(right(88), right(90, repeats=3)).runs_known
    assert remedy(right(90, repeats=2), right(90, repeats=2)).photos is None


@pytest.mark.parametrize(
    ("correct", "repeats", "words"),
    [
        (90, 3, r"only more photos: about [23]\d0 test photos"),
        (90, 1, r"about [23]\d0 test photos; a second seed would show whether more seeds could do"),
        (88, 3, "no gap was seen"),
    ],
)
def test_a_comparison_words_its_remedy(correct, repeats, words):
    def row(count):
        return SimpleNamespace(title=str(count), estimate=lambda metric: right(count, repeats=repeats))

    comparison = Comparison(row(correct), row(88), ACCURACY)
    assert re.fullmatch(words, comparison.remedy)
    assert ("To settle" in comparison.summary) == (correct != 88)


# Simulations. Bands are 93 to 97% and at most 6%, with two Monte Carlo standard errors where trials are few.


@pytest.mark.parametrize(
    ("accuracies", "images", "per_group", "seed_spread"),
    [((0.8, 0.9), 100, 1, 0.15), ((0.75, 0.85), 240, 12, 0.15), ((0.96, 0.999), 200, 1, 0.1)],
)
def test_three_seeds_cover_the_truth_and_equal_models_tie(accuracies, images, per_group, seed_spread):
    rng, covered, apart = np.random.default_rng(0), [], []
    for truth in np.linspace(*accuracies, 1000):
        pair = list(classifiers(rng, 2, truth, images, per_group, seed_spread))
        covered += [benchmark.holds(interval(model), truth) for model in pair]
        apart.append(bool(wins(pair)))
    assert 0.93 <= np.mean(covered) <= 0.97 + 2 * math.sqrt(0.97 * 0.03 / 1000)
    assert np.mean(apart) <= 0.06


def test_seven_equal_models_rarely_give_any_difference():
    rng = np.random.default_rng(1)
    assert np.mean([bool(wins(list(classifiers(rng, 7, 0.9, 200, 1, 0.1)))) for _ in range(200)]) <= 0.06


@pytest.mark.parametrize(
    ("cell", "trials"),
    [
        (benchmark.Cell(benchmark.Accuracy(), images=200, per_group=5, folds=5, repeats=1), 400),
        (benchmark.Cell(benchmark.Accuracy(), images=300, per_group=1, folds=1, repeats=3), 400),
        (benchmark.Cell(benchmark.AveragePrecision(), images=300, per_group=10, folds=5, repeats=1), 240),
    ],
    ids=["accuracy-folds", "accuracy-seeds", "ap-folds"],
)
def test_real_learners_are_covered_and_equal_ones_tie(cell, trials):
    for kind, found in benchmark.simulate(cell, trials, seed=2).items():
        slack = 2 * math.sqrt(0.95 * 0.05 / len(found["single"]))
        assert 0.93 - slack <= np.mean(found["single"]) <= 0.97 + slack, kind
        assert 0.93 - slack <= np.mean(found["paired"]) <= 0.97 + slack, kind
        assert np.mean(found["apart"]) <= 0.06 + slack, kind


def test_five_folds_of_500_images_give_paired_intervals_within_two_and_a_half_points():
    rng, reaches = np.random.default_rng(3), []
    for _ in range(200):
        # Both models are 95% right, and differ on 5.7% of the images: 2.1 points by the plain paired test.
        fate = rng.choice(4, 500, p=[0.9215, 0.0285, 0.0285, 0.0215])
        first, second = scored([fate < 2], folds=5), scored([fate % 2 == 0], folds=5)
        reaches.append(np.ptp(change(first, second).interval) / 2)
    print(f"median {np.median(reaches):.4f}, within 2.5 points {np.mean(np.array(reaches) <= 0.025):.2f}")
    assert 0.02 < np.median(reaches) <= 0.025
