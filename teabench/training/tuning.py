"""Choosing a learning rate with equal effort for every model, and lowering one at which training collapses.

Both use a job's training and validation images only.
"""

import gc
from collections.abc import Callable
from dataclasses import dataclass

import torch

from teabench.interface.frozen import remembering
from teabench.interface.model import Model
from teabench.results.store import CHECKPOINT
from teabench.results.training import Epoch, Training, Trial, Tuning
from teabench.tasks.registry import TASKS
from teabench.tasks.task import Validation
from teabench.tasks.torch_task import NotFiniteError
from teabench.training.checkpoint import stored_tuning
from teabench.training.job import Job, Message, Notify
from teabench.training.learner import Learner
from teabench.training.loop import Trainer

RATES = (1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2)
_COARSE = range(1, len(RATES), 2)
TRIALS = len(_COARSE) + 2
SEARCH_SHARE = 0.4
"""Of a training's pixels, for all trials together. With their start and validation, that is under half its time."""
_RETRIES, _LOWER_BY = 2, 3
_LEAST_EPOCHS, _LEAST_FALL, _CHANCE_MARGIN = 3, 0.95, 1.25


@dataclass(frozen=True)
class Fitted:
    learner: Learner
    training: Training
    validation: Validation
    """Of the kept weights, in fp32."""


def _badness(trial: Trial) -> tuple[float, ...]:
    """A validation loss tells more than a score on few images does. Of equals, the lower rate is the safer."""
    if trial.end is None:
        return torch.inf, trial.learning_rate
    if trial.end.val_loss is not None:
        return trial.end.val_loss, trial.learning_rate
    return -round(trial.end.val_score or 0, 2), trial.end.loss, trial.learning_rate


def climb(attempt: Callable[[float], Epoch | None]) -> list[Trial]:
    """Five trials, best first: three that are a factor of ten apart, and then both neighbours of the best of them.

    Two close rates could both be too high for a model, and which of them fails less would then point the wrong way.
    """

    def trial(place: int) -> Trial:
        return Trial(learning_rate=RATES[place], end=attempt(RATES[place]))

    coarse = {place: trial(place) for place in _COARSE}
    best = min(coarse, key=lambda place: _badness(coarse[place]))
    return sorted([*coarse.values(), trial(best - 1), trial(best + 1)], key=_badness)


def _search(job: Job, model: Model, device: torch.device, notify: Notify) -> Tuning:
    size = TASKS[job.task].search_size(job.protocol.image_size)
    steps = max(1, int(job.steps * SEARCH_SHARE / TRIALS * (job.protocol.image_size / size) ** 2))

    def attempt(rate: float) -> Epoch | None:
        gc.collect()  # the previous trial's network
        try:
            return Trainer(job, model, device, rate, size, steps).trial()
        except NotFiniteError:
            return None

    trials = climb(attempt)
    best = trials[0].learning_rate
    notify(Message(f"the search chose a learning rate of {best:g}"))
    by_rate = sorted(trials, key=lambda trial: trial.learning_rate)
    return Tuning(stated=None, trials=tuple(by_rate), trial_steps=steps, trial_image_size=size, learning_rate=best)


def has_collapsed(training: Training, chance: float) -> bool:
    """Whether validation never left chance, and the training loss did not fall either.

    A training that is merely too short has a falling loss, and a lower rate would only make it worse.
    """
    curve = training.curve
    if len(curve) < _LEAST_EPOCHS or training.best_score > _CHANCE_MARGIN * chance:
        return False
    return curve[-1].loss > _LEAST_FALL * min(epoch.loss for epoch in curve[: len(curve) // 2])


def fit(job: Job, model: Model, device: torch.device, notify: Notify) -> Fitted:
    """Train a job's model at its stated rate or a searched one, and again at a lower one if that collapses.

    A model with its own `fit` is left to that.
    """
    if job.recipe is None:
        learner = Learner(job, model, device)
        with remembering(learner.network, job.code):
            return Fitted(learner, learner.fit_itself(), learner.validate("fp32"))
    checkpoint, stated = job.folder / CHECKPOINT, job.recipe.learning_rate
    tuning = stored_tuning(checkpoint, job.key)
    if tuning is None:
        tuning = Tuning(stated=stated, learning_rate=stated) if stated else _search(job, model, device, notify)
    while True:
        gc.collect()
        is_last = job.rate_is_fixed or len(tuning.collapsed) == _RETRIES
        try:
            trainer = Trainer(job, model, device, tuning.learning_rate)
            fitted = Fitted(trainer, trainer.fit(tuning, notify), trainer.validate("fp32"))
            if is_last or not has_collapsed(fitted.training, fitted.validation.chance):
                return fitted
        except NotFiniteError:
            if is_last:
                raise
        rate, lower = tuning.learning_rate, float(f"{tuning.learning_rate / _LOWER_BY:.2g}")
        notify(Message(f"collapsed at a learning rate of {rate:g}; starting again at {lower:g}"))
        tuning = tuning.model_copy(update={"collapsed": (*tuning.collapsed, rate), "learning_rate": lower})
        checkpoint.unlink(missing_ok=True)
