"""How often intervals cover the truth, and equal models are ranked apart, with real learners on synthetic samples.

    python benchmarks/intervals.py [--trials 800] [--seed 0] [--out benchmarks/results/cpu]

An image is one vector of features (accuracy) or a few candidate boxes with a vector each (AP). Images of one
group share part of their features. Every model sees its own noisy view of the same images, as backbones do.
The truth of each trial is measured, by training again on the same photos and testing on new ones.
"""

import argparse
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit
from tabulate import tabulate

from teabench import ClassificationOutcomes, DetectionOutcomes
from teabench.metrics.uncertainty import Estimate, change, estimate, interval, wins
from teabench.tasks.classification.task import Classification
from teabench.tasks.detection.task import Detection

FEATURES = 8
WORLDS = 8
"""Each cell's trials are spread over this many degrees of difficulty, since coverage of a count is discrete."""
RETESTS = 32
"""New test sets behind each fold's truth. Their noise lowers the coverage measured by up to 0.4 points."""
POOL = 256

Scorer = Callable[[np.ndarray], np.ndarray]
"""Some trained networks: takes networks x examples x features, and gives each example a score."""


def linear(weights: np.ndarray) -> Scorer:
    return lambda features: (features @ weights.astype("f4")[..., None])[..., 0]


def centroid(features, signs, rng, seeds) -> Scorer:
    """The nearer of two centroids that lie opposite each other."""
    return linear(features.T @ signs)


def ridge(features, signs, rng, seeds) -> Scorer:
    return linear(np.linalg.solve(features.T @ features + len(signs) / 2 * np.eye(FEATURES), features.T @ signs))


def neighbour(features, signs, rng, seeds) -> Scorer:
    """The label of the nearest of up to 400 training examples, in 12 random features."""
    kept = rng.permuted(np.tile(np.arange(len(signs)), (seeds, 1)), axis=1)[:, :400]
    projection = rng.standard_normal((seeds, FEATURES, 12), "f4")
    known = (features[kept] @ projection).swapaxes(1, 2)
    closeness = np.concatenate([projection @ known, -np.square(known).sum(1, keepdims=True) / 2], 1)

    def score(new: np.ndarray) -> np.ndarray:
        with_one = np.concatenate([new, np.ones_like(new[..., :1])], -1)
        return np.array(
            [signs[kept[i % seeds]][(own @ closeness[i % seeds]).argmax(1)] for i, own in enumerate(with_one)]
        )

    return score


def sgd(features, signs, rng, seeds) -> Scorer:
    """Five steps of logistic regression, on random batches of eight."""
    weights = np.zeros((seeds, FEATURES))
    for batch in rng.integers(len(signs), size=(5, seeds, 8)):
        signed = features[batch] * signs[batch, None]
        weights += 0.1 * (signed * expit(-signed @ weights[..., None])).sum(1)
    return linear(weights)


KINDS = {centroid: "stable", ridge: "stable", neighbour: "unstable", sgd: "unstable"}


@dataclass(frozen=True)
class Sample:
    features: np.ndarray
    """Images x candidates x features."""
    true: np.ndarray
    """Whether each candidate is of the positive class, or is an object."""
    objects: np.ndarray
    """For each image, its true candidates and the objects that no candidate finds."""
    groups: np.ndarray

    def view(self, rng) -> np.ndarray:
        """The features as one model sees them."""
        return self.features + 0.4 * rng.standard_normal(self.features.shape, "f4")


class Accuracy:
    name, candidates, learners = "accuracy", 1, (centroid, ridge, neighbour, sgd)
    metric = next(metric for metric in Classification.metrics if metric.name == "oa")

    def labels(self, rng, groups):
        return (rng.random((groups[-1] + 1, 1)) < 0.5)[groups]

    def outcomes(self, scores, sample, tested):
        return ClassificationOutcomes.model_construct(
            classes=("no", "yes"),
            images=(),
            slices={},
            groups=tuple(sample.groups[tested].tolist()),
            truth=tuple(sample.true[tested, 0].astype(int).tolist()),
            predicted=tuple((scores > 0).astype(int).tolist()),
        )

    def mean_score(self, scores, true, objects):
        """Over many test sets at once, and without teabench's code."""
        return np.mean((scores > 0) == true)


class AveragePrecision:
    name, candidates, learners = "AP", 4, (ridge, sgd)
    metric = next(metric for metric in Detection.metrics if metric.name == "ap50")

    def labels(self, rng, groups):
        return rng.random((len(groups), self.candidates)) < 0.4

    def outcomes(self, scores, sample, tested):
        return DetectionOutcomes.model_construct(
            classes=("bud",),
            slices={},
            groups=sample.groups[tested],
            objects=sample.objects[tested, None],
            detections=np.full(tested.sum(), self.candidates),
            labels=np.zeros(len(scores), int),
            scores=scores,
            matched=sample.true[tested].ravel(),
        )

    def mean_score(self, scores, true, objects):
        """Over many test sets at once, and without teabench's code."""
        hits = np.take_along_axis(true, np.argsort(-scores), 1).cumsum(1)
        precision = hits / np.arange(1, hits.shape[1] + 1)
        best = np.maximum.accumulate(precision[:, ::-1], 1)[:, ::-1]
        recalls = np.linspace(0, 1, 101)
        reached = [np.searchsorted(own / count, recalls) for own, count in zip(hits, objects, strict=True)]
        return np.take_along_axis(np.pad(best, ((0, 0), (0, 1))), np.array(reached), 1).mean()


@dataclass(frozen=True)
class Cell:
    task: Accuracy | AveragePrecision
    images: int
    """Tested in all. One split trains on 300 others."""
    per_group: int
    folds: int
    repeats: int
    separations: tuple[float, float] = (0.9, 1.5)
    """The range of distances from a class's mean to the boundary, in standard deviations."""


class World:
    """One source of images. With one split, it also has one set of training images."""

    def __init__(self, cell: Cell, separation: float, rng: np.random.Generator) -> None:
        self.cell, self.separation, self.rng = cell, separation, rng
        new = self.draw(POOL * cell.images // cell.folds)
        self.pool = (
            new.view(rng).reshape(POOL, -1, FEATURES),
            new.true.reshape(POOL, -1),
            new.objects.reshape(POOL, -1).sum(1),
        )
        if cell.folds == 1:
            given = self.draw(300)
            self.given = given.view(rng), given.true
            self.of_recipe = {
                learner: np.mean([self.retest(self.train(learner, *self.given, POOL), slice(None)) for _ in range(2)])
                for learner in cell.task.learners
            }

    def draw(self, images: int) -> Sample:
        rng, groups = self.rng, np.arange(images) // self.cell.per_group
        true = self.cell.task.labels(rng, groups)
        noise = rng.standard_normal((*true.shape, FEATURES), "f4")
        if self.cell.per_group > 1:
            noise = 0.8 * noise + 0.6 * rng.standard_normal((groups[-1] + 1, 1, FEATURES), "f4")[groups]
        signal = np.where(true, 1, -1)[..., None] * self.separation / math.sqrt(FEATURES)
        return Sample((signal + 0.92 * noise).astype("f4"), true, true.sum(1) + rng.poisson(0.2, images), groups)

    def train(self, learner, features, true, seeds: int) -> Scorer:
        return learner(features.reshape(-1, FEATURES), np.where(true.ravel(), 1.0, -1.0), self.rng, seeds)

    def retest(self, networks: Scorer, chosen) -> float:
        """The mean score on the chosen test sets of the pool."""
        features, true, objects = (values[chosen] for values in self.pool)
        return self.cell.task.mean_score(networks(features), true, objects)

    def run(self, learner, sample: Sample, retests: np.ndarray | None) -> tuple[Estimate, float]:
        """A model's estimate and, given test sets of the pool for each fold, the truth that it estimates."""
        cell, features = self.cell, sample.view(self.rng)
        runs, truths = [[] for _ in range(cell.repeats)], []
        for fold in range(cell.folds):
            tested = sample.groups % cell.folds == fold
            training = (features[~tested], sample.true[~tested]) if cell.folds > 1 else self.given
            networks = self.train(learner, *training, cell.repeats)
            scores = networks(np.tile(features[tested].reshape(-1, FEATURES), (cell.repeats, 1, 1)))
            for repeat, own in zip(runs, scores, strict=True):
                repeat.append(cell.task.outcomes(own, sample, tested))
            if retests is None:
                truths.append(math.nan)
            elif cell.folds > 1:
                truths.append(self.retest(self.train(learner, *training, RETESTS), retests[fold]))
            elif cell.repeats > 1:
                truths.append(self.of_recipe[learner])
            else:  # a single run speaks only for the network that it trained
                truths.append(self.retest(networks, retests[fold]))
        return estimate(cell.task.metric, runs), float(np.mean(truths))


def holds(bounds: tuple[float, float], truth: float) -> bool:
    return bounds[0] <= truth <= bounds[1]


def observe(world: World, trials: int) -> Iterator[tuple[str, str, float]]:
    """For each trial and learner: its kind, and the name and value of each thing measured."""
    cell, learners = world.cell, world.cell.task.learners
    estimates = defaultdict(list)
    for _ in range(trials):
        sample = world.draw(cell.images)
        retests = world.rng.permutation(POOL).reshape(-1, RETESTS)
        models = [world.run(learner, sample, retests) for learner in learners]
        for place, learner in enumerate(learners):
            (model, truth), (other, other_truth) = models[place], models[place - 1]
            twin, _ = world.run(learner, sample, None)
            estimates[learner].append(model)
            yield KINDS[learner], "score", model.score
            yield KINDS[learner], "single", holds(interval(model), truth)
            yield KINDS[learner], "paired", holds(change(other, model).interval, truth - other_truth)
            yield KINDS[learner], "apart", bool(wins([model, twin]))
            yield KINDS[learner], "reach", np.ptp(change(twin, model).interval) / 2
    # A wider truth than is claimed: with folds the mean over samples, and with one split the mean over seeds.
    for learner, models in estimates.items():
        wider = np.mean([model.score for model in models]) if cell.folds > 1 else world.of_recipe[learner]
        for model in models:
            yield KINDS[learner], "wider", holds(interval(model), wider)


def simulate(cell: Cell, trials: int, seed: int) -> dict[str, dict[str, list[float]]]:
    """What was measured in every trial, by kind of learner and name."""
    rng = np.random.default_rng([seed, cell.task.candidates, cell.images, cell.per_group, cell.folds, cell.repeats])
    found = defaultdict(lambda: defaultdict(list))
    for separation in np.linspace(*cell.separations, WORLDS):
        for kind, name, value in observe(World(cell, separation, rng), trials // WORLDS):
            found[kind][name].append(value)
    return found


def cells() -> Iterator[Cell]:
    sizes = [(100, 1), (100, 5), (500, 1), (500, 10), (2000, 1), (2000, 20)]
    for task in (Accuracy(), AveragePrecision()):
        for folds, repeats in [(5, 1), (1, 3), (1, 1)]:
            for images, per_group in sizes:
                yield Cell(task, images, per_group, folds, repeats)
    yield Cell(Accuracy(), 500, 10, folds=5, repeats=3)
    for folds, repeats in [(5, 1), (1, 3), (1, 1)]:
        for images, per_group in [(100, 1), (500, 1), (500, 10)]:
            yield Cell(Accuracy(), images, per_group, folds, repeats, separations=(1.8, 2.6))


def rows(cell: Cell, trials: int, seed: int) -> Iterator[dict[str, object]]:
    for kind, found in simulate(cell, trials, seed).items():
        percent = {name: round(100 * float(np.mean(values)), 1) for name, values in found.items()}
        yield {
            "metric": cell.task.name,
            "folds": cell.folds,
            "repeats": cell.repeats,
            "images": cell.images,
            "per group": cell.per_group,
            "learners": kind,
            "mean score": percent["score"],
            "single covers": percent["single"],
            "paired covers": percent["paired"],
            "equals apart": percent["apart"],
            "wider truth covered": percent["wider"],
            "median paired reach": round(100 * float(np.median(found["reach"])), 1),
            "intervals": len(found["single"]),
            "standard error": round(100 * math.sqrt(0.95 * 0.05 / len(found["single"])), 1),
        }


def report(table: list[dict[str, object]], trials: int, seed: int, folder: Path | None) -> None:
    """Print the table and, given a folder, write it there as JSON. No figure depends on the hardware."""
    print(tabulate(table, "keys", "github"))
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        record = {"trials": trials, "seed": seed, "numpy": np.__version__, "rows": table}
        (folder / "intervals.json").write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=800, help="for each cell; halved for AP, and for 2,000 images")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path)
    options = parser.parse_args()
    table = []
    for cell in cells():
        halvings = isinstance(cell.task, AveragePrecision) + (cell.images > 1000)
        table.extend(rows(cell, options.trials // 2**halvings, options.seed))
    report(table, options.trials, options.seed, options.out)


if __name__ == "__main__":
    main()
