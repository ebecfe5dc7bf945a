"""Showing how far training has come: live bars on a terminal, occasional lines in a log."""

import time
from collections.abc import Mapping, Sequence
from datetime import timedelta

from rich import progress

from teabench.console import console, printable, say
from teabench.training.job import EpochEnded, Event, Job, Message, Stepped

_LOG_SECONDS = 30


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class Progress:
    def __init__(self, jobs: Sequence[Job], seconds: Mapping[str, float]) -> None:
        """`seconds` estimates one run of each model, so that slow ones weigh more in the time remaining."""
        self._weights = {job.key: seconds.get(job.model, 1.0) for job in jobs}
        self._shares = dict.fromkeys(self._weights, 0.0)
        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.fields[note]}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=2,
            speed_estimate_period=600,
            disable=not (console.is_terminal or console.is_jupyter),
        )
        self._all = self._bars.add_task(f"All {len(jobs)} runs", total=sum(self._weights.values()), note="")
        self._running: dict[str, progress.TaskID] = {}
        self._logged = time.monotonic()

    def __enter__(self) -> "Progress":
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bars.stop()

    def _advance(self, job: Job, share: float) -> None:
        self._shares[job.key] = share
        self._bars.update(self._all, completed=sum(self._weights[key] * s for key, s in self._shares.items()))

    def event(self, job: Job, event: Event) -> None:
        if job.key not in self._running:
            self._running[job.key] = self._bars.add_task(printable(str(job.run)), total=job.steps, note="")
        bar = self._running[job.key]
        if isinstance(event, Stepped):
            self._bars.update(bar, completed=event.steps)
            self._advance(job, event.steps / job.steps)
        elif isinstance(event, Message):
            say(f"{job.run}: {event.text}")
        elif isinstance(event, EpochEnded):
            score = "" if event.epoch.val_score is None else f", validation {event.epoch.val_score:.1%}"
            note = f"epoch {event.number}/{job.epochs}, loss {event.epoch.loss:.3f}{score}"
            self._bars.update(bar, note=note)
            if self._bars.disable and time.monotonic() - self._logged > _LOG_SECONDS:
                left = next(task.time_remaining for task in self._bars.tasks if task.id == self._all)
                say(f"{job.run}: {note}" + (f"; about {duration(left)} left in all" if left else ""))
                self._logged = time.monotonic()

    def finished(self, job: Job) -> None:
        if job.key in self._running:
            self._bars.remove_task(self._running.pop(job.key))
        self._advance(job, 1.0)
