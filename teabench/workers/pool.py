"""Running jobs on whatever executes them, one job to a slot at a time."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from teabench.errors import describe
from teabench.training.job import Job
from teabench.workers.process import Worker, WorkError

Slot = Callable[[Job], Iterator[tuple[str, Any]]]
"""Trains a job, giving its events and then ("done", Trained)."""


@contextmanager
def local_slots(first: Worker, devices: Sequence[str], threads: int) -> Iterator[list[Slot]]:
    """A worker for each device. With several, they share the processor's threads."""

    def slot(worker: Worker, device: str) -> Slot:
        return lambda job: worker.stream("train", job, device)

    with ExitStack() as stack:
        if len(devices) == 1:
            yield [slot(first, devices[0])]
        else:
            first.stop()
            yield [slot(stack.enter_context(Worker(max(1, threads // len(devices)))), device) for device in devices]


def execute(jobs: Sequence[Job], slots: Sequence[Slot]) -> Generator[tuple[Job, str, Any], None, None]:
    """Every job's events, in the caller's thread. A job ends with "done", or with "failed" and a WorkError."""
    waiting, events = deque(jobs), queue.SimpleQueue[tuple[Job, str, Any]]()

    def serve(slot: Slot) -> None:
        while True:
            try:
                job = waiting.popleft()
            except IndexError:
                return
            try:
                events.put((job, "start", None))
                for kind, value in slot(job):
                    events.put((job, kind, value))
            except Exception as error:
                events.put((job, "failed", error if isinstance(error, WorkError) else WorkError(describe(error))))

    for slot in slots:
        threading.Thread(target=serve, args=(slot,), daemon=True).start()
    try:
        left = len(jobs)
        while left:
            try:
                event = events.get(timeout=0.2)  # on Windows, only a wait with a timeout notices Ctrl-C
            except queue.Empty:
                continue
            left -= event[1] in ("done", "failed")
            yield event
    finally:
        waiting.clear()
