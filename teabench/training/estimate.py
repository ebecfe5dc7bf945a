"""How long a job will take, from timing a few of its steps."""

import time
from itertools import pairwise

import torch

from teabench.backend.feed import Feed
from teabench.interface.model import Model
from teabench.training.job import Job
from teabench.training.learner import Learner
from teabench.training.loop import Trainer, is_validated
from teabench.training.tuning import RATES, SEARCH_SHARE


def _step_seconds(trainer: Trainer) -> float:
    trainer.capture()
    trainer.network.train()
    marks = [time.perf_counter()]
    for number in range(4 if trainer.device.type == "cpu" else 20):
        trainer.step(trainer.any_batch(number), 0).item()
        marks.append(time.perf_counter())
    return min(after - before for before, after in pairwise(marks))


def _photo_seconds(learner: Learner) -> float:
    job = learner.job
    count = max(1, job.protocol.batch_size // job.pack.resize.windows(job.val[0].width, job.val[0].height))
    feed = Feed(job.pack, job.val[:count], learner.device)
    for _ in range(2):
        start = time.perf_counter()
        learner.predictor(learner.precision).all_of(feed, count)
    return (time.perf_counter() - start) / len(feed.records)


def seconds(job: Job, model: Model, device: torch.device) -> float:
    """A model's own `fit` is taken to cost one pass over the photos, shared among the folds."""
    start = time.perf_counter()
    if job.recipe is None:
        learner, photos = Learner(job, model, device), len(job.train) + len(job.val) + len(job.test)
        return time.perf_counter() - start + photos * _photo_seconds(learner) / (job.protocol.folds or 1)
    trainer = Trainer(job, model, device, job.recipe.learning_rate or RATES[0])
    building = time.perf_counter() - start
    steps = job.steps * (1 if job.recipe.learning_rate else 1 + SEARCH_SHARE)
    validations = 1 + sum(is_validated(number + 1, job.epochs) for number in range(job.epochs))
    photos = validations * len(job.val) + len(job.test)
    return building + steps * _step_seconds(trainer) + photos * _photo_seconds(trainer)
