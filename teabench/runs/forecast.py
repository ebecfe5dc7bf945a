"""How long a plan will take, measured on this machine."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from teabench.console import say
from teabench.display.table import Cell, Table, plural
from teabench.runs.plan import Plan
from teabench.runs.progress import duration
from teabench.training.job import Job
from teabench.workers.calls import EstimateSeconds
from teabench.workers.process import Worker, WorkError

_LONG_PIXELS = 10**9
"""Training on more pixels than this is worth the seconds that an estimate costs."""


@dataclass(frozen=True)
class Forecast:
    plan: Plan
    seconds: Mapping[str, float]
    """For one run of each model."""
    devices: int

    @property
    def total_seconds(self) -> float:
        each = [self.seconds.get(job.model, 0.0) for job in self.plan.jobs]
        return max([sum(each) / self.devices, *each])

    @property
    def sentence(self) -> str:
        runs, devices = plural(len(self.plan.jobs), "run"), plural(self.devices, "device")
        return f"{runs} to train: about {duration(self.total_seconds)} on {devices} of this machine."

    def table(self) -> Table:
        todo = Counter(job.model for job in self.plan.jobs)
        done = Counter(job.model for job in self.plan.done + self.plan.shelved)
        rows: list[list[Cell]] = []
        for model in todo + done:
            each = self.seconds.get(model)
            times = [None, None] if each is None else [duration(each), duration(each * todo[model])]
            rows.append([model, done[model], todo[model], *times])
        note = f"{plural(len(self.plan.stale), 'earlier result')} would be set aside." if self.plan.stale else ""
        return Table("Plan", ["Model", "Runs done", "Runs to train", "Each", "In all"], rows, note)


def is_long(jobs: Sequence[Job]) -> bool:
    return sum(job.steps * job.protocol.batch_size * job.protocol.image_size**2 for job in jobs) > _LONG_PIXELS


def measure(plan: Plan, worker: Worker, devices: Sequence[str]) -> Forecast:
    say("Timing a few steps of each model for an estimate.")
    seconds = {}
    for model, job in {job.model: job for job in plan.jobs}.items():
        with suppress(WorkError):  # its own runs will report the failure
            seconds[model] = worker.call(EstimateSeconds(job, devices[0]))
    return Forecast(plan, seconds, len(devices))
